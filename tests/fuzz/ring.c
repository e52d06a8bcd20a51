// SPDX-License-Identifier: MIT
/*
 * The ring consumer. An input is a script, in which a client writes to its rings and
 * destroys what they name, between any two pieces of the device's work. That work is
 * done here and not by the pool, so that a script always runs the same way.
 */
#include "chip/handle.h"
#include "chip/job.h"
#include "fuzz.h"
#include "lib/programs.h"
#include "lib/try_ioctl.h"

#define MAX_HANDLE 16
#define MAX_ACTIONS 400

static struct vn_node nodes[VN_MAX_NODES];
static struct vn_node *const node = &nodes[0];
/* On core 0, with a reference. */
static struct vn_queue *queue;
/* On core 1. It keeps the pool's threads from being started anew for every script. */
static u32 idle_queue;

static void destroy(u32 handle)
{
	if (handle != idle_queue)
		vn_node_destroy(node, handle);
}

static void create_queue(struct input *input)
{
	struct drm_vneuron_queue_create args = {
		.entries = 1U << take(input, u8) % 4,
		.bindings = 1U << take(input, u8) % 6,
	};

	if (vn_command(node, QUEUE_CREATE, &args))
		return;
	if (queue)
		vn_object_put(&queue->object);
	queue = to_vn_queue(vn_handle_get(node->client, args.handle, VN_QUEUE));
}

static void load_program(struct input *input)
{
	const struct program programs[] = { doubling_program(), endless_program(),
					    lookup_program() };
	const struct program *program = &programs[take(input, u8) % ARRAY_SIZE(programs)];

	must(!try_ioctl(PROGRAM_LOAD, program_load, (uintptr_t)program->instructions,
			(uintptr_t)program->slot_sizes, program->count, SLOTS,
			take(input, u8) % 2));
}

static void scribble(struct input *input)
{
	struct vn_object *object =
		vn_handle_get(node->client, take(input, u8) % MAX_HANDLE, VN_BUFFER) ?:
										       &queue->object;
	u64 at = take(input, u16) % object->size;

	take_into(input, (u8 *)object->memory.data + at,
		  min_t(u64, sizeof(u32), object->size - at));
	if (object != &queue->object)
		vn_object_put(object);
}

static void submit(struct input *input)
{
	struct vn_ring *ring = &queue->ring;
	struct drm_vneuron_submission entry = {
		.program = take(input, u8) % MAX_HANDLE,
		.first_binding = (s8)take(input, u8),
		.flags = take(input, u8),
	};

	for (u32 slot = SLOT_INPUT; slot <= SLOTS; slot++) {
		const struct drm_vneuron_binding binding = {
			.buffer = take(input, u8) % MAX_HANDLE,
			.offset = (s8)take(input, u8) * 4,
		};

		memcpy((void *)&ring->bindings[(entry.first_binding + slot) % ring->binding_count],
		       &binding, sizeof(binding));
	}
	memcpy((void *)&ring->submissions[ring->shared->sq_tail++ % ring->entries], &entry,
	       sizeof(entry));
}

/* Buffers are whole pages, in which ASan would not see an overrun. */
static void check_bindings(const struct vn_job *job)
{
	for (u32 slot = 0; slot < job->bound; slot++) {
		const struct vn_object *buffer = job->buffers[slot];
		u64 size = slot < job->program->slot_count ?
				   job->program->slot_sizes[slot] :
				   (job->program->step_count + 1) * sizeof(u64);
		u64 offset;

		if (!size)
			continue;
		must(buffer && (buffer->kind & VN_ANY_BUFFER));
		offset = job->slots[slot] - (u8 *)buffer->memory.data;
		must(offset <= buffer->size && size <= buffer->size - offset);
	}
}

static void work(void)
{
	static _Alignas(64) u8 scratch[VN_SCRATCH_SIZE];
	struct vn_worker worker = { .kernels = queue->pool->kernels, .scratch = scratch };
	struct vn_ring *ring = &queue->ring;
	u32 before = ring->completed;

	if (queue->turn.stopped)
		return;
	vn_job_work(queue, &worker, ktime_get_ns());
	if (queue->job.running && !queue->job.status)
		check_bindings(&queue->job);
	if (ring->completed != before)
		must(ring->completed == before + 1 && ring->shared->cq_tail == before + 1 &&
		     ring->completions[before % ring->entries].status <=
			     VNEURON_STATUS_DEVICE_LOST);
}

static void act(struct input *input)
{
	switch (take(input, u8) % 12) {
	case 0:
		create_queue(input);
		break;
	case 1:
		must(!try_ioctl(BUFFER_CREATE, buffer_create, 1 + take(input, u8) * 3));
		break;
	case 2:
		load_program(input);
		break;
	case 3:
		destroy(take(input, u8) % MAX_HANDLE);
		break;
	case 4:
		scribble(input);
		break;
	case 5:
		submit(input);
		break;
	case 6:
		queue->ring.shared->cq_head++;
		break;
	case 7:
		try_ioctl(RESET, reset, BIT(0));
		break;
	case 8:
		try_ioctl(FAULT, fault,
			  .rule = { .kind = take(input, u8) % VNEURON_FAULT_ALLOCATION,
				    .cores = BIT(0),
				    .delay_ms = take(input, u8) });
		break;
	default:
		work();
	}
}

static u64 memory_in_use(void)
{
	struct drm_vneuron_device_info info;

	must(vn_node_query(node, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1) == 1);
	return info.backing_used + info.memory_used;
}

static void open_device(void)
{
	struct drm_vneuron_queue_create args = { .core = 1, .entries = 1, .bindings = 1 };

	use_private_machine();
	must(vn_embedded_backend.open(nodes) == 1 && !try_ioctl(CLAIM, claim, BIT(0) | BIT(1)));
	must(!vn_command(node, QUEUE_CREATE, &args));
	idle_queue = args.handle;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	u64 idle;

	if (!idle_queue)
		open_device();
	idle = memory_in_use();
	create_queue(&input);
	for (u32 i = 0; i < MAX_ACTIONS && input.size; i++)
		act(&input);

	for (u32 handle = 0; handle < node->client->capacity; handle++)
		destroy(handle);
	vn_object_put(&queue->object);
	queue = NULL;
	must(memory_in_use() == idle);
	must(!try_ioctl(FAULT, fault, VNEURON_FAULT_CLEAR) && !try_ioctl(RESET, reset, BIT(0)));
	return 0;
}
