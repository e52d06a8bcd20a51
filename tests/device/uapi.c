// SPDX-License-Identifier: MIT
#include "uapi.h"

#include <string.h>
#include <unistd.h>

#include "common/error.h"

#define NOBODY 65534

struct vn_node *node;

static struct vn_node nodes[VN_MAX_NODES];
static struct vn_mapping mappings[32];
static size_t mapping_count;

void open_node(void)
{
	int count = vn_backend_choose()->open(nodes);

	ck_assert_msg(count >= 0, "%s", vn_error());
	ck_assert_msg(count == DEVICES, "found %d devices; load with profile=" PROFILE, count);
	node = &nodes[0];
	mapping_count = 0;
}

static void set_up(void)
{
	open_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(0) | BIT(1)));
}

static void tear_down(void)
{
	unmap_all();
	for (int i = 0; i < DEVICES; i++)
		nodes[i].backend->close(&nodes[i]);
}

TCase *uapi_case(const char *name)
{
	TCase *tests = tcase_create(name);

	tcase_add_checked_fixture(tests, set_up, tear_down);
	return tests;
}

struct drm_vneuron_device_info device_info(void)
{
	struct drm_vneuron_device_info info;

	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1), 1);
	return info;
}

struct drm_vneuron_client_info own_record(void)
{
	struct drm_vneuron_client_info clients[8];
	int count = vn_node_query(node, VNEURON_QUERY_CLIENTS, clients, sizeof(*clients),
				  ARRAY_SIZE(clients));

	for (int i = 0; i < min_t(int, count, ARRAY_SIZE(clients)); i++)
		if (clients[i].flags & VNEURON_CLIENT_SELF)
			return clients[i];
	ck_abort_msg("none of %d clients is this one", count);
}

struct drm_vneuron_counters counters_of(u32 core)
{
	struct drm_vneuron_counters all[CORES];

	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_COUNTERS, all, sizeof(*all), CORES),
			 CORES);
	return all[core];
}

static void *map(u64 offset, size_t size)
{
	ck_assert_uint_lt(mapping_count, ARRAY_SIZE(mappings));
	assert_ok(node->backend->map(node, offset, size, &mappings[mapping_count]));
	return mappings[mapping_count++].data;
}

void unmap_all(void)
{
	while (mapping_count)
		node->backend->unmap(&mappings[--mapping_count]);
}

struct buffer create_buffer(u32 core, u32 use, u64 size)
{
	struct drm_vneuron_buffer_create args = { .size = size, .core = core, .use = use };

	assert_ok(vn_command(node, BUFFER_CREATE, &args));
	return (struct buffer){ args.handle, args.mmap_offset, map(args.mmap_offset, size) };
}

struct drm_vneuron_program_load load_request(u32 core, const struct program *program)
{
	return (struct drm_vneuron_program_load){
		.instructions = (uintptr_t)program->instructions,
		.slot_sizes = (uintptr_t)program->slot_sizes,
		.instruction_count = program->count,
		.slot_count = SLOTS,
		.core = core,
	};
}

u32 load_program(u32 core, struct program program)
{
	struct drm_vneuron_program_load args = load_request(core, &program);

	assert_ok(vn_command(node, PROGRAM_LOAD, &args));
	return args.handle;
}

struct queue create_queue(u32 core)
{
	struct drm_vneuron_queue_create args = { core, ENTRIES, BINDINGS };
	char *base;

	assert_ok(vn_command(node, QUEUE_CREATE, &args));
	base = map(args.mmap_offset, args.mmap_size);
	return (struct queue){
		.handle = args.handle,
		.rings = (void *)base,
		.submissions = (void *)(base + args.sq_offset),
		.completions = (void *)(base + args.cq_offset),
		.bindings = (void *)(base + args.bindings_offset),
		.input = create_buffer(core, VNEURON_USE_TENSORS, BYTES),
		.output = create_buffer(core, VNEURON_USE_HOST, BYTES),
	};
}

/* Off by one, so that the bindings of some jobs straddle the end of the table. */
static u32 first_binding(const struct queue *queue)
{
	return queue->rings->sq_tail * SLOTS + 1;
}

struct drm_vneuron_binding *binding_of(struct queue *queue, u32 slot)
{
	return &queue->bindings[(first_binding(queue) + slot) % BINDINGS];
}

struct drm_vneuron_submission *prepare(struct queue *queue, u32 program)
{
	u32 sequence = queue->rings->sq_tail;
	struct drm_vneuron_submission *entry = &queue->submissions[sequence % ENTRIES];

	*entry = (struct drm_vneuron_submission){ sequence, program, first_binding(queue) };
	*binding_of(queue, SLOT_INPUT) = (struct drm_vneuron_binding){ queue->input.handle };
	*binding_of(queue, SLOT_OUTPUT) = (struct drm_vneuron_binding){ queue->output.handle };
	return entry;
}

void post(struct queue *queue)
{
	smp_store_release(&queue->rings->sq_tail, queue->rings->sq_tail + 1);
}

void ring_if_asleep(struct queue *queue)
{
	smp_mb();
	if (READ_ONCE(queue->rings->flags) & VNEURON_RING_NEED_DOORBELL)
		assert_ok(try_ioctl(DOORBELL, doorbell, .queue = queue->handle));
}

void start(struct queue *queue, u32 program)
{
	prepare(queue, program);
	post(queue);
	ring_if_asleep(queue);
	await(smp_load_acquire(&queue->rings->sq_head) == queue->rings->sq_tail);
}

int wait_for(struct queue *queue, u32 cq_tail, s64 deadline_ns)
{
	return try_ioctl(WAIT, wait, queue->handle, cq_tail, deadline_ns);
}

struct drm_vneuron_completion reap(struct queue *queue)
{
	struct drm_vneuron_completion completion;
	u32 head = queue->rings->cq_head;

	assert_ok(wait_for(queue, head + 1, VNEURON_WAIT_FOREVER));
	completion = queue->completions[head % ENTRIES];
	smp_store_release(&queue->rings->cq_head, head + 1);
	ck_assert_uint_eq(completion.user_data, head);
	return completion;
}

struct drm_vneuron_completion execute(struct queue *queue, u32 program)
{
	prepare(queue, program);
	post(queue);
	return reap(queue);
}

void assert_queue_works(struct queue *queue, u32 core)
{
	fill_ramp(queue->input.data, LENGTH, 3);
	memset(queue->output.data, 0, BYTES);
	assert_ok(execute(queue, load_program(core, doubling_program())).status);
	ck_assert(is_doubled_ramp(queue->output.data, 3));
}

void become_nobody(void)
{
	assert_ok(setresuid(NOBODY, NOBODY, NOBODY));
}
