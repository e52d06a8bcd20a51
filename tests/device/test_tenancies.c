// SPDX-License-Identifier: MIT
/* What tools can learn of a core's owner: labels, models and latencies. */
#include <string.h>

#include "uapi.h"

#define LAST_BUCKET (VNEURON_LATENCY_BUCKETS - 1)

static struct drm_vneuron_model_info models[VNEURON_MAX_LISTED_MODELS + 1];

static int list_models(void)
{
	return vn_node_query(node, VNEURON_QUERY_MODELS, models, sizeof(*models),
			     ARRAY_SIZE(models));
}

static int label_model(u32 program)
{
	return try_ioctl(LABEL, label, .model = { .program = program, .name = "model" });
}

static struct drm_vneuron_tenancy tenancy_of(u32 core)
{
	struct drm_vneuron_tenancy all[CORES];

	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_TENANCIES, all, sizeof(*all), CORES),
			 CORES);
	return all[core];
}

/* Of a histogram that holds one execution. */
static unsigned int only_bucket(const u32 *buckets)
{
	unsigned int found = 0, total = 0;

	for (unsigned int bucket = 0; bucket <= LAST_BUCKET; bucket++) {
		total += buckets[bucket];
		found += buckets[bucket] * bucket;
	}
	ck_assert_uint_eq(total, 1);
	return found;
}

START_TEST(texts_without_an_end_are_given_one)
{
	struct drm_vneuron_label args;
	struct drm_vneuron_client_label label;

	memset(&args, 'x', sizeof(args));
	args.model.program = load_program(0, doubling_program());
	assert_ok(vn_command(node, LABEL, &args));
	args.model.program = 0;
	assert_ok(vn_command(node, LABEL, &args));

	label = own_record().label;
	ck_assert_uint_eq(strnlen(label.tag, sizeof(label.tag)), sizeof(label.tag) - 1);
	ck_assert_uint_eq(strnlen(label.host, sizeof(label.host)), sizeof(label.host) - 1);
	ck_assert_uint_eq(strnlen(label.runtime_version, sizeof(label.runtime_version)),
			  sizeof(label.runtime_version) - 1);
	ck_assert_int_eq(list_models(), 1);
	ck_assert_uint_eq(strnlen(models->name, sizeof(models->name)), sizeof(models->name) - 1);
}
END_TEST

START_TEST(a_model_is_listed_from_its_label_to_its_end)
{
	u32 program = load_program(1, doubling_program());

	ck_assert_int_eq(list_models(), 0);
	assert_ok(try_ioctl(LABEL, label, .model = { .program = program, .core = 99 }));
	assert_ok(label_model(program));
	ck_assert_int_eq(list_models(), 1);
	ck_assert_uint_eq(models->core, 1);
	ck_assert_uint_eq(models->code_size, own_record().memory[1][VNEURON_USE_CODE]);
	ck_assert_str_eq(models->name, "model");
	assert_ok(vn_node_destroy(node, program));
	ck_assert_int_eq(list_models(), 0);
}
END_TEST

START_TEST(only_programs_take_a_label)
{
	ck_assert_int_eq(label_model(create_buffer(0, VNEURON_USE_TENSORS, 1).handle), -ENOENT);
	ck_assert_int_eq(label_model(UINT32_MAX), -ENOENT);
}
END_TEST

START_TEST(a_full_list_refuses_the_label_and_not_the_model)
{
	struct queue queue = create_queue(0);
	u32 program;

	for (int i = 0; i < VNEURON_MAX_LISTED_MODELS; i++)
		assert_ok(label_model(load_program(0, doubling_program())));
	program = load_program(0, doubling_program());
	ck_assert_int_eq(label_model(program), -ENOSPC);
	ck_assert_uint_eq(execute(&queue, program).status, VNEURON_STATUS_OK);
	assert_ok(label_model(load_program(1, doubling_program())));
	ck_assert_int_eq(list_models(), VNEURON_MAX_LISTED_MODELS + 1);
}
END_TEST

static void work_on_core_2(void)
{
	struct queue queue;
	u32 program;

	open_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(2)));
	queue = create_queue(2);
	program = load_program(2, doubling_program());
	assert_ok(label_model(program));
	execute(&queue, program);
}

START_TEST(the_next_owner_inherits_nothing)
{
	pid_t child = start_child(work_on_core_2);
	struct drm_vneuron_tenancy theirs = tenancy_of(2), ours, fresh = {};

	ck_assert_uint_eq(theirs.executions[VNEURON_STATUS_OK], 1);
	ck_assert_int_eq(list_models(), 1);
	kill_child(child);
	ck_assert_int_eq(list_models(), 0);

	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(2)));
	ours = tenancy_of(2);
	ck_assert_uint_gt(ours.claimed_ns, theirs.claimed_ns);
	fresh.claimed_ns = ours.claimed_ns;
	ck_assert_mem_eq(&ours, &fresh, sizeof(fresh));
	ck_assert_int_eq(list_models(), 0);
}
END_TEST

START_TEST(a_success_falls_into_the_bucket_of_its_time)
{
	struct queue queue = create_queue(0);
	u64 ns = execute(&queue, load_program(0, doubling_program())).device_ns;
	u64 failing_ns = execute(&queue, 0).device_ns;
	struct drm_vneuron_tenancy tenancy = tenancy_of(0);
	unsigned int bucket = only_bucket(tenancy.device_latencies);

	ck_assert(!bucket || vneuron_latency_floor(bucket) <= ns);
	ck_assert_uint_lt(ns, vneuron_latency_floor(bucket + 1));
	ck_assert_uint_eq(only_bucket(tenancy.total_latencies), bucket);
	ck_assert_uint_eq(tenancy.busy_ns, ns + failing_ns);
	ck_assert_uint_eq(tenancy.flops, LENGTH);
	ck_assert_uint_eq(tenancy.executions[VNEURON_STATUS_BAD_PROGRAM], 1);
	ck_assert_uint_eq(tenancy.running_since_ns, 0);
}
END_TEST

START_TEST(a_timed_submission_counts_from_the_time_it_gives)
{
	static const struct {
		u64 age_ns;
		unsigned int least;
	} cases[] = { { 1ULL << 33, 200 }, { -(1ULL << 50), LAST_BUCKET } };
	struct queue queue = create_queue(0);
	struct drm_vneuron_submission *entry = prepare(&queue, load_program(0, doubling_program()));

	entry->flags = VNEURON_SUBMIT_TIMED;
	entry->user_data = vn_clock_ns(CLOCK_MONOTONIC) - cases[_i].age_ns;
	post(&queue);
	assert_ok(wait_for(&queue, 1, VNEURON_WAIT_FOREVER));
	ck_assert_uint_ge(only_bucket(tenancy_of(0).total_latencies), cases[_i].least);
	ck_assert_uint_lt(only_bucket(tenancy_of(0).device_latencies), cases[_i].least);
}
END_TEST

TCase *tenancies_case(void)
{
	TCase *tests = uapi_case("tenancies");

	tcase_add_test(tests, texts_without_an_end_are_given_one);
	tcase_add_test(tests, a_model_is_listed_from_its_label_to_its_end);
	tcase_add_test(tests, only_programs_take_a_label);
	tcase_add_test(tests, a_full_list_refuses_the_label_and_not_the_model);
	tcase_add_test(tests, the_next_owner_inherits_nothing);
	tcase_add_test(tests, a_success_falls_into_the_bucket_of_its_time);
	tcase_add_loop_test(tests, a_timed_submission_counts_from_the_time_it_gives, 0, 2);
	return tests;
}
