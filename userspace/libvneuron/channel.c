// SPDX-License-Identifier: MIT
#include "libvneuron/channel.h"

#include <stdlib.h>

#include "libvneuron/diagnose.h"

#define ENTRIES VN_CHANNEL_ENTRIES
#define BINDINGS 16384U

/**
 * struct vn_channel - a mapped queue
 * @node: its device
 * @handle: of the queue
 * @mapping: holds the four that follow
 * @rings: the counts
 * @submissions: ENTRIES of them
 * @completions: likewise
 * @bindings: BINDINGS of them, which we use as a third ring
 * @room_lock: held by the one thread that waits for room, so that a completion wakes
 *	no other. Taken before @lock.
 * @lock: guards the rest, and our half of the shared memory. Never held while waiting.
 * @posted: submissions so far
 * @reaped: of those, whose completion has gone to its ticket
 * @bindings_posted: bindings so far
 * @bindings_reaped: of those, free for reuse
 * @holds: see vn_channel_hold()
 * @tickets: by sequence; NULL where the waiter has given up
 */
struct vn_channel {
	struct vn_node *node;
	u32 handle;
	struct vn_mapping mapping;
	struct drm_vneuron_rings *rings;
	struct drm_vneuron_submission *submissions;
	const struct drm_vneuron_completion *completions;
	struct drm_vneuron_binding *bindings;

	pthread_mutex_t room_lock;
	pthread_mutex_t lock;
	u32 posted;
	u32 reaped;
	u32 bindings_posted;
	u32 bindings_reaped;
	u32 holds;
	struct vn_ticket *tickets[ENTRIES];
};

int vn_channel_create(const struct vn_core *core, struct vn_channel **result)
{
	struct drm_vneuron_queue_create args = {
		.core = core->local,
		.entries = ENTRIES,
		.bindings = BINDINGS,
	};
	struct vn_channel *channel = calloc(1, sizeof(*channel));
	struct vn_node *node = core->node;
	char *base;
	int err;

	if (!channel)
		return vn_out_of_memory();
	err = vn_command(node, QUEUE_CREATE, &args);
	if (err)
		goto err_free;
	err = node->backend->map(node, args.mmap_offset, args.mmap_size, &channel->mapping);
	if (err)
		goto err_destroy;

	base = channel->mapping.data;
	channel->node = node;
	channel->handle = args.handle;
	channel->rings = (void *)base;
	channel->submissions = (void *)(base + args.sq_offset);
	channel->completions = (void *)(base + args.cq_offset);
	channel->bindings = (void *)(base + args.bindings_offset);
	pthread_mutex_init(&channel->room_lock, NULL);
	pthread_mutex_init(&channel->lock, NULL);
	*result = channel;
	return 0;

err_destroy:
	vn_node_destroy(node, args.handle);
err_free:
	free(channel);
	return vn_diagnose_memory(err, core, args.mmap_size, "a queue and its threads");
}

void vn_channel_destroy(struct vn_channel *channel)
{
	if (!channel)
		return;
	vn_node_destroy(channel->node, channel->handle);
	channel->node->backend->unmap(&channel->mapping);
	pthread_mutex_destroy(&channel->lock);
	pthread_mutex_destroy(&channel->room_lock);
	free(channel);
}

/* Hands every new completion to its ticket. */
static void reap(struct vn_channel *channel)
{
	/* Pairs with the device's release store, which follows its writes to the outputs. */
	u32 tail = smp_load_acquire(&channel->rings->cq_tail);

	if (tail == channel->reaped)
		return;
	for (; channel->reaped != tail; channel->reaped++) {
		struct vn_ticket *ticket = channel->tickets[channel->reaped % ENTRIES];

		if (!ticket)
			continue;
		ticket->completion = channel->completions[channel->reaped % ENTRIES];
		ticket->done = true;
		channel->bindings_reaped = ticket->bindings_end;
	}
	/* Pairs with the device's acquire load, before it reuses the entries. */
	smp_store_release(&channel->rings->cq_head, tail);
}

/* Sleeps, with the lock dropped, until submission @sequence has been answered. */
static int wait_for(struct vn_channel *channel, u32 sequence, s64 deadline_ns)
{
	struct drm_vneuron_wait args = { channel->handle, sequence + 1, deadline_ns };
	int err;

	pthread_mutex_unlock(&channel->lock);
	err = vn_command(channel->node, WAIT, &args);
	pthread_mutex_lock(&channel->lock);
	reap(channel);
	/* The queue goes only with the device. */
	return err == -ECANCELED || err == -ENOENT ? -ENODEV : err;
}

static bool has_room(const struct vn_channel *channel, u32 binding_count)
{
	return channel->posted - channel->reaped < ENTRIES &&
	       channel->bindings_posted - channel->bindings_reaped + binding_count <= BINDINGS;
}

static int wait_for_room(struct vn_channel *channel, u32 binding_count)
{
	int err = 0;

	pthread_mutex_unlock(&channel->lock);
	pthread_mutex_lock(&channel->room_lock);
	pthread_mutex_lock(&channel->lock);
	while (!err && !has_room(channel, binding_count))
		err = wait_for(channel, channel->reaped, VNEURON_WAIT_FOREVER);
	pthread_mutex_unlock(&channel->room_lock);
	return err;
}

static int make_room(struct vn_channel *channel, const struct vn_request *request)
{
	if (!has_room(channel, request->binding_count))
		reap(channel);
	if (has_room(channel, request->binding_count))
		return 0;
	return request->synchronous ? wait_for_room(channel, request->binding_count) : -EAGAIN;
}

static void post(struct vn_channel *channel, const struct vn_request *request, u64 now_ns,
		 struct vn_ticket *ticket)
{
	channel->submissions[channel->posted % ENTRIES] = (struct drm_vneuron_submission){
		.program = request->program,
		.first_binding = channel->bindings_posted,
		.timeout_ms = request->timeout_ms,
		.user_data = now_ns,
		.flags = request->flags | VNEURON_SUBMIT_TIMED |
			 (ticket->cancelled ? VNEURON_SUBMIT_CANCELLED : 0),
	};
	for (u32 slot = 0; slot < request->binding_count; slot++)
		channel->bindings[channel->bindings_posted++ % BINDINGS] = request->bindings[slot];

	ticket->sequence = channel->posted;
	ticket->bindings_end = channel->bindings_posted;
	ticket->done = false;
	channel->tickets[channel->posted % ENTRIES] = ticket;
	/* Pairs with the device's acquire load; it publishes the inputs too. */
	smp_store_release(&channel->rings->sq_tail, ++channel->posted);
}

int vn_channel_post(struct vn_channel *channel, const struct vn_request *request,
		    struct vn_ticket *ticket)
{
	struct drm_vneuron_doorbell doorbell = { .queue = channel->handle };
	struct vn_node *node = channel->node;
	u64 now_ns = vn_clock_ns(CLOCK_MONOTONIC);
	int err = node->backend->inspect ? node->backend->inspect(node, now_ns) : 0;

	if (err)
		return err;
	pthread_mutex_lock(&channel->lock);
	err = make_room(channel, request);
	/* Only now, since that may have dropped the lock. */
	if (!err && channel->holds && !request->from_holder)
		err = -EBUSY;
	if (!err)
		post(channel, request, now_ns, ticket);
	pthread_mutex_unlock(&channel->lock);
	if (err || request->synchronous)
		return err;

	/* Pairs with the device's barrier between setting the flag and its last look at sq_tail. */
	smp_mb();
	/* If this fails, the device is gone, and the wait will say so. */
	if (READ_ONCE(channel->rings->flags) & VNEURON_RING_NEED_DOORBELL)
		vn_command(node, DOORBELL, &doorbell);
	return 0;
}

int vn_channel_await(struct vn_channel *channel, struct vn_ticket *ticket, s64 deadline_ns)
{
	int err = 0;

	pthread_mutex_lock(&channel->lock);
	reap(channel);
	while (!ticket->done && !err)
		err = wait_for(channel, ticket->sequence, deadline_ns);
	if (ticket->done)
		err = 0;
	else if (err != -ETIME)
		channel->tickets[ticket->sequence % ENTRIES] = NULL;
	pthread_mutex_unlock(&channel->lock);
	return err;
}

void vn_channel_cancel(struct vn_channel *channel, struct vn_ticket *ticket)
{
	struct drm_vneuron_submission *entry;

	pthread_mutex_lock(&channel->lock);
	entry = &channel->submissions[ticket->sequence % ENTRIES];
	WRITE_ONCE(ticket->cancelled, true);
	if (!ticket->done && channel->tickets[ticket->sequence % ENTRIES] == ticket)
		WRITE_ONCE(entry->flags, entry->flags | VNEURON_SUBMIT_CANCELLED);
	pthread_mutex_unlock(&channel->lock);
}

void vn_channel_hold(struct vn_channel *channel)
{
	pthread_mutex_lock(&channel->lock);
	channel->holds++;
	pthread_mutex_unlock(&channel->lock);
}

void vn_channel_release(struct vn_channel *channel)
{
	pthread_mutex_lock(&channel->lock);
	channel->holds--;
	pthread_mutex_unlock(&channel->lock);
}

int vn_channel_drain(struct vn_channel *channel)
{
	int err = 0;

	pthread_mutex_lock(&channel->lock);
	reap(channel);
	while (!err && channel->reaped != channel->posted)
		err = wait_for(channel, channel->posted - 1, VNEURON_WAIT_FOREVER);
	pthread_mutex_unlock(&channel->lock);
	return err;
}
