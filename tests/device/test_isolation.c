// SPDX-License-Identifier: MIT
/* What one user can get of another's memory and time. The other is a child process. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "uapi.h"

#define SECRET 0xa5
#define GUESSES 16
#define THEIR_CORE 2

/* The last of the parent's, whose numbers the child knows. */
static struct buffer secret;

static void become_another_user(void)
{
	open_node();
	become_nobody();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(THEIR_CORE)));
}

static void keep_secrets(void)
{
	for (int i = 0; i < GUESSES - 1; i++) {
		secret = create_buffer(0, VNEURON_USE_TENSORS, BYTES);
		memset(secret.data, SECRET, BYTES);
	}
}

static void guess_at_live_memory(void)
{
	struct vn_mapping mapping;
	struct queue queue;
	u32 program;

	become_another_user();
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_BUFFERS, NULL, 0, 0), 0);
	ck_assert_int_eq(node->backend->map(node, secret.mmap_offset, BYTES, &mapping), -EINVAL);
	ck_assert_int_eq(vn_node_destroy(node, secret.handle), -ENOENT);
	ck_assert_int_eq(try_ioctl(QUEUE_CREATE, queue_create, 0, ENTRIES, BINDINGS), -EACCES);

	queue = create_queue(THEIR_CORE);
	program = load_program(THEIR_CORE, doubling_program());
	for (u32 handle = 0; handle < GUESSES; handle++) {
		bool own = handle == queue.input.handle || handle == queue.output.handle;

		prepare(&queue, program);
		binding_of(&queue, SLOT_INPUT)->buffer = handle;
		post(&queue);
		ck_assert_uint_eq(reap(&queue).status,
				  own ? VNEURON_STATUS_OK : VNEURON_STATUS_BAD_BINDING);
		ck_assert(!memchr_inv(queue.output.data, 0, BYTES));
	}
}

START_TEST(no_handle_or_offset_reaches_live_memory)
{
	keep_secrets();
	ck_assert_uint_lt(secret.handle, GUESSES);
	run_in_child(guess_at_live_memory);
	ck_assert(!memchr_inv(secret.data, SECRET, BYTES));
}
END_TEST

#define OLD_SIZE (256 * VNEURON_MEMORY_GRANULE)

static void leave_secrets(void)
{
	become_another_user();
	for (int i = 0; i < 4; i++)
		memset(create_buffer(THEIR_CORE, VNEURON_USE_TENSORS, OLD_SIZE).data, SECRET,
		       OLD_SIZE);
}

/* A mapping is whole pages, and so shows more than was asked for. */
START_TEST(old_memory_is_zero_to_the_end_of_the_page)
{
	const u32 uses[] = { VNEURON_USE_TENSORS, VNEURON_USE_CONSTANTS, VNEURON_USE_SCRATCH,
			     VNEURON_USE_HOST };
	struct queue queue;
	u8 *rest;

	kill_child(start_child(leave_secrets));
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(THEIR_CORE)));
	queue = create_queue(THEIR_CORE);
	rest = (u8 *)queue.submissions;
	ck_assert(!memchr_inv(rest, 0, (u8 *)queue.rings + VNEURON_MEMORY_GRANULE - rest));
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		ck_assert(!memchr_inv(create_buffer(THEIR_CORE, uses[i], OLD_SIZE - 100).data, 0,
				      OLD_SIZE));
}
END_TEST

/* Sums the input's first byte @depth times for each of @results, all written to one place. */
static struct program summing_program(u32 results, u32 depth)
{
	struct program program = doubling_program();

	program.instructions[0] = (struct vneuron_instruction){
		.opcode = VNEURON_OP_REDUCE,
		.function = VNEURON_FN_ADD,
		.rank = 2,
		.dim = { results, depth },
		.dst = { .slot = SLOT_OUTPUT, .dtype = VNEURON_DTYPE_INT32 },
		.src[0] = { .slot = SLOT_INPUT, .dtype = VNEURON_DTYPE_INT8 },
	};
	return program;
}

/*
 * The modest job is a sixteenth of the other's work, and takes more than 64 turns. It
 * would end last, were a tile of the greatest depth worth no more than one of them.
 */
START_TEST(the_deepest_tiles_do_not_starve_a_neighbour)
{
	struct queue greedy = create_queue(0), modest = create_queue(1);

	start(&greedy, load_program(0, summing_program(64, VNEURON_MAX_DEPTH)));
	assert_ok(execute(&modest, load_program(1, summing_program(VNEURON_MAX_DEPTH / 256, 1024)))
			  .status);
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(0)));
	ck_assert_uint_eq(reap(&greedy).status, VNEURON_STATUS_RESET);
}
END_TEST

/* Each of its many tiles takes a good part of a second, and only then writes the output. */
static struct program brooding_program(void)
{
	struct program program = doubling_program();

	program.instructions[0] = (struct vneuron_instruction){
		.opcode = VNEURON_OP_REDUCE,
		.function = VNEURON_FN_MUL,
		.rank = 3,
		.dim = { 1024, 2 * LENGTH, VNEURON_MAX_DEPTH },
		.dst = { .slot = SLOT_OUTPUT, .dtype = VNEURON_DTYPE_INT32, .stride = { 0, 1 } },
		.src[0] = { .slot = SLOT_INPUT, .dtype = VNEURON_DTYPE_INT8, .stride = { 0, 1 } },
	};
	program.slot_sizes[SLOT_OUTPUT] = 2 * BYTES;
	return program;
}

/* The output starts with a 1, until a tile ends. */
static void occupy_every_thread(struct queue *greedy)
{
	greedy->output = create_buffer(0, VNEURON_USE_TENSORS, 2 * BYTES);
	*(float *)greedy->output.data = 1;
	start(greedy, load_program(0, brooding_program()));
	usleep(10000);
}

START_TEST(a_neighbour_runs_times_out_and_is_reset_within_one_tile)
{
	struct queue greedy = create_queue(0), modest = create_queue(1);
	u32 endless = load_program(1, endless_program());

	occupy_every_thread(&greedy);
	assert_queue_works(&modest, 1);
	prepare(&modest, endless)->timeout_ms = 1;
	post(&modest);
	ring_if_asleep(&modest);
	ck_assert_uint_eq(reap(&modest).status, VNEURON_STATUS_TIMEOUT);
	start(&modest, endless);
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(0) | BIT(1)));
	ck_assert_uint_eq(reap(&modest).status, VNEURON_STATUS_RESET);
	ck_assert_uint_eq(reap(&greedy).status, VNEURON_STATUS_RESET);
	ck_assert_float_eq(*(float *)greedy.output.data, 1);
}
END_TEST

static u64 virtual_pages(void)
{
	char line[128];

	ck_assert(vn_file_read_line("/proc/self/statm", line, sizeof(line)));
	return strtoull(line, NULL, 10);
}

/* Embedded, a thread that nobody joins keeps its stack, of a megabyte or more. */
START_TEST(a_deputy_goes_with_its_queue)
{
	struct queue greedy = create_queue(0);
	u64 before = 0, growths = 0;

	occupy_every_thread(&greedy);
	for (int round = 0; round < 8; round++) {
		struct queue modest = create_queue(1);

		assert_queue_works(&modest, 1);
		assert_ok(try_ioctl(DESTROY, destroy, modest.handle));
		growths += virtual_pages() > before + 256;
		before = virtual_pages();
	}
	ck_assert_uint_le(growths, 3);
}
END_TEST

static void occupy_two_cores(void)
{
	become_another_user();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(THEIR_CORE + 1)));
	for (u32 core = THEIR_CORE; core < CORES; core++) {
		struct queue queue = create_queue(core);

		prepare(&queue, load_program(core, endless_program()))->timeout_ms = UINT32_MAX;
		post(&queue);
		ring_if_asleep(&queue);
		await(smp_load_acquire(&queue.rings->sq_head));
	}
}

START_TEST(endless_jobs_do_not_starve_another_user)
{
	pid_t hog = start_child(occupy_two_cores);
	struct queue queue = create_queue(0);

	for (int i = 0; i < 20; i++)
		assert_queue_works(&queue, 0);
	ck_assert_uint_eq(device_info().claimed_cores, ALL_CORES);
	kill_child(hog);
}
END_TEST

TCase *isolation_case(void)
{
	TCase *tests = uapi_case("isolation");

	tcase_set_tags(tests, "root");
	tcase_add_test(tests, no_handle_or_offset_reaches_live_memory);
	tcase_add_test(tests, old_memory_is_zero_to_the_end_of_the_page);
	tcase_add_test(tests, the_deepest_tiles_do_not_starve_a_neighbour);
	tcase_add_test(tests, a_neighbour_runs_times_out_and_is_reset_within_one_tile);
	tcase_add_test(tests, a_deputy_goes_with_its_queue);
	tcase_add_test(tests, endless_jobs_do_not_starve_another_user);
	return tests;
}
