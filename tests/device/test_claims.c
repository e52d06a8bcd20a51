// SPDX-License-Identifier: MIT
/* Who holds a core, within a process and between processes. */
#include <pthread.h>

#include "uapi.h"

#define HANDOVERS 2000

static int claim(u32 cores)
{
	return try_ioctl(CLAIM, claim, .cores = cores);
}

static int release(u32 cores)
{
	return try_ioctl(CLAIM, claim, .cores = cores, .flags = VNEURON_CLAIM_RELEASE);
}

START_TEST(a_claim_takes_all_or_nothing)
{
	ck_assert_int_eq(claim(BIT(1) | BIT(2)), -EBUSY);
	ck_assert_uint_eq(device_info().claimed_cores, BIT(0) | BIT(1));
	assert_ok(claim(BIT(2) | BIT(3)));
	ck_assert_uint_eq(device_info().claimed_cores, ALL_CORES);
}
END_TEST

START_TEST(only_an_empty_core_of_ones_own_is_released)
{
	u32 program = load_program(1, doubling_program());

	ck_assert_int_eq(release(BIT(0) | BIT(2)), -EACCES);
	ck_assert_int_eq(release(BIT(0) | BIT(1)), -EBUSY);
	assert_ok(vn_node_destroy(node, program));
	assert_ok(release(BIT(0) | BIT(1)));
	ck_assert_uint_eq(device_info().claimed_cores, 0);
}
END_TEST

START_TEST(objects_need_a_claimed_core)
{
	struct program program = doubling_program();
	struct drm_vneuron_program_load load = load_request(2, &program);

	ck_assert_int_eq(try_ioctl(BUFFER_CREATE, buffer_create, .size = 1, .core = 2), -EACCES);
	ck_assert_int_eq(try_ioctl(QUEUE_CREATE, queue_create, 2, ENTRIES, BINDINGS), -EACCES);
	ck_assert_int_eq(vn_command(node, PROGRAM_LOAD, &load), -EACCES);
}
END_TEST

static void keep_core_2_busy(void)
{
	struct queue queue;

	open_node();
	ck_assert_int_eq(claim(BIT(0)), -EBUSY);
	assert_ok(claim(BIT(2)));
	queue = create_queue(2);
	start(&queue, load_program(2, endless_program()));
}

START_TEST(another_process_is_seen_and_respected)
{
	pid_t child = start_child(keep_core_2_busy);
	struct drm_vneuron_client_info clients[2], *other;

	ck_assert_int_eq(claim(BIT(2)), -EBUSY);
	ck_assert_int_eq(release(BIT(2)), -EACCES);
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_CLIENTS, clients, sizeof(*clients), 2),
			 2);
	other = &clients[clients[0].flags & VNEURON_CLIENT_SELF ? 1 : 0];
	ck_assert_uint_eq(other->pid, child);
	ck_assert_uint_eq(other->cores, BIT(2));
	ck_assert_uint_eq(other->memory[2][VNEURON_USE_TENSORS], VNEURON_MEMORY_GRANULE);
	ck_assert_uint_eq(device_info().memory_used, 2 * VNEURON_MEMORY_GRANULE);
	kill_child(child);
}
END_TEST

START_TEST(sigkill_during_a_job_gives_everything_back)
{
	struct queue queue;

	kill_child(start_child(keep_core_2_busy));
	assert_ok(claim(BIT(2)));
	ck_assert_uint_eq(device_info().memory_used, 0);
	ck_assert_uint_eq(device_info().backing_used, 0);
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_CLIENTS, NULL, 0, 0), 1);
	queue = create_queue(2);
	assert_queue_works(&queue, 2);
}
END_TEST

START_TEST(exit_gives_the_cores_back)
{
	run_in_child(keep_core_2_busy);
	assert_ok(claim(BIT(2)));
}
END_TEST

struct relay {
	struct vn_node runners[2];
	bool over;
};

static void *pass_core_2_around(void *context)
{
	struct drm_vneuron_claim take = { BIT(2) }, give = { BIT(2), VNEURON_CLAIM_RELEASE };
	struct relay *relay = context;

	for (u32 i = 0; i < HANDOVERS; i++) {
		assert_ok(vn_command(&relay->runners[i % 2], CLAIM, &take));
		assert_ok(vn_command(&relay->runners[i % 2], CLAIM, &give));
	}
	WRITE_ONCE(relay->over, true);
	return NULL;
}

static void watch_a_relay(void)
{
	static struct drm_vneuron_client_info clients[16];
	struct relay relay = {};
	pthread_t thread;

	/* The clients between the runners give the core time to change hands in one query. */
	for (u32 i = 1; i < ARRAY_SIZE(clients); i++) {
		open_node();
		relay.runners[i > 1] = *node;
	}
	assert_ok(pthread_create(&thread, NULL, pass_core_2_around, &relay));
	do {
		u32 owners = 0;

		ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_CLIENTS, clients,
					       sizeof(*clients), ARRAY_SIZE(clients)),
				 ARRAY_SIZE(clients));
		for (u32 i = 0; i < ARRAY_SIZE(clients); i++)
			owners += clients[i].cores == BIT(2);
		ck_assert_uint_le(owners, 1);
	} while (!READ_ONCE(relay.over));
	assert_ok(pthread_join(thread, NULL));
}

START_TEST(a_core_that_changes_hands_never_shows_two_owners)
{
	run_in_child(watch_a_relay);
}
END_TEST

TCase *claims_case(void)
{
	TCase *tests = uapi_case("claims");

	tcase_add_test(tests, a_claim_takes_all_or_nothing);
	tcase_add_test(tests, only_an_empty_core_of_ones_own_is_released);
	tcase_add_test(tests, objects_need_a_claimed_core);
	tcase_add_test(tests, another_process_is_seen_and_respected);
	tcase_add_test(tests, sigkill_during_a_job_gives_everything_back);
	tcase_add_test(tests, exit_gives_the_cores_back);
	tcase_add_test(tests, a_core_that_changes_hands_never_shows_two_owners);
	return tests;
}
