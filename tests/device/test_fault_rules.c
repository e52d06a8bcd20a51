// SPDX-License-Identifier: MIT
/* When a rule strikes, and the table of them. */
#include "faults.h"

START_TEST(now_strikes_once_on_each_core)
{
	u32 rule = inject(SLOW, .cores = BIT(0) | BIT(1) | BIT(3), .delay_ms = 1);

	for (int round = 0; round < 2; round++)
		ck_assert(doubles(&victim, 1) && doubles(&neighbour, 2));
	ck_assert_uint_eq(read_rule(rule).strikes, 2);
	ck_assert_uint_eq(read_rule(rule).armed, BIT(3));
	ck_assert_uint_eq(read_counters(1).faults[VNEURON_FAULT_SLOW], 1);
}
END_TEST

START_TEST(now_hangs_a_running_execution)
{
	struct vneuron_job *job;
	u32 rule;

	reload(endless_program());
	job = submit_and_see_running(&victim);
	rule = inject(HANG);
	await_strike(job, rule);
	assert_done(vneuron_reset_core(machine, 0));
	assert_job_ends(job, -ECANCELED, VNEURON_STATUS_RESET);
	reload(doubling_program());
	ck_assert(doubles(&victim, 1));
}
END_TEST

START_TEST(a_memory_error_on_a_device_is_counted_once_and_at_once)
{
	inject(UNCORRECTED_MEMORY, .cores = BIT(2) | BIT(3));
	ck_assert_uint_eq(read_counters(2).faults[VNEURON_FAULT_UNCORRECTED_MEMORY], 1);
	ck_assert_uint_eq(read_counters(3).faults[VNEURON_FAULT_UNCORRECTED_MEMORY], 0);
}
END_TEST

START_TEST(nth_counts_the_executions_of_its_cores_from_now)
{
	u32 rule;

	ck_assert(doubles(&victim, 1));
	rule = inject(DMA_ABORT, .trigger = VNEURON_TRIGGER_NTH, .nth = 3);
	for (int round = 0; round < 2; round++)
		ck_assert(doubles(&victim, 1) && doubles(&neighbour, 2));
	ck_assert_uint_eq(read_rule(rule).occasions, 2);
	ck_assert_int_eq(run(&victim), -ECOMM);
	ck_assert_uint_eq(read_rule(rule).strikes, 1);
	ck_assert_uint_eq(read_rule(rule).armed, 0);
}
END_TEST

/* A bit for each of 64 executions. */
static u64 strikes_of(u32 chance, u64 seed)
{
	u32 rule = inject(CORRECTED_MEMORY, .trigger = VNEURON_TRIGGER_CHANCE, .chance = chance,
			  .seed = seed);
	u64 pattern = 0;

	for (int i = 0; i < 64; i++) {
		ck_assert(doubles(&victim, 1));
		pattern |= (read_rule(rule).strikes - __builtin_popcountll(pattern)) << i;
	}
	assert_done(clear_rule(rule));
	return pattern;
}

START_TEST(a_seed_always_picks_the_same_executions)
{
	u64 pattern = strikes_of(VNEURON_CERTAIN / 4, 7);
	int count = __builtin_popcountll(pattern);

	ck_assert_msg(count >= 8 && count <= 24, "%d of 64 is not about a quarter", count);
	ck_assert_uint_eq(read_counters(0).faults[VNEURON_FAULT_CORRECTED_MEMORY], count);
	ck_assert_uint_eq(strikes_of(VNEURON_CERTAIN / 4, 7), pattern);
	ck_assert_uint_ne(strikes_of(VNEURON_CERTAIN / 4, 8), pattern);
	ck_assert_uint_eq(strikes_of(VNEURON_CERTAIN, 7), UINT64_MAX);
}
END_TEST

START_TEST(rules_are_listed_and_cleared)
{
	struct drm_vneuron_fault_rule elsewhere = { .kind = VNEURON_FAULT_HANG, .cores = BIT(0) };
	u32 first = inject(DMA_ABORT), second = inject(UNCORRECTED_MEMORY, .cores = BIT(2));

	assert_done(vneuron_fault(machine, 1, VNEURON_FAULT_ADD, &elsewhere));
	ck_assert(first != second && elsewhere.id != first && elsewhere.id != second);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_FAULTS), 2);

	assert_done(clear_rule(first));
	ck_assert(doubles(&victim, 1));
	assert_fails(clear_rule(first), -ENOENT, "see 'vneuron fault list'");
	ck_assert_int_eq(clear_rule(elsewhere.id), -ENOENT);
	ck_assert_uint_eq(read_rule(second).kind, VNEURON_FAULT_UNCORRECTED_MEMORY);
	assert_done(clear_rule(0));
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_FAULTS), 0);
	ck_assert_int_eq(count_records(1, VNEURON_QUERY_FAULTS), 1);
}
END_TEST

START_TEST(invalid_rules_and_actions_are_refused)
{
	struct drm_vneuron_fault_rule rules[] = {
		{ .cores = 0 },
		{ .cores = BIT(CORES) },
		{ .cores = 1, .kind = VNEURON_FAULT_LINK + 1 },
		{ .cores = 1, .kind = VNEURON_FAULT_SLOW },
		{ .cores = 1, .delay_ms = 1 },
		{ .cores = 1, .nth = 1 },
		{ .cores = 1, .chance = 1 },
		{ .cores = 1, .seed = 1 },
		{ .cores = 1, .trigger = VNEURON_TRIGGER_NTH },
		{ .cores = 1, .trigger = VNEURON_TRIGGER_CHANCE },
		{ .cores = 1, .trigger = VNEURON_TRIGGER_CHANCE, .chance = VNEURON_CERTAIN + 1 },
		{ .cores = 1, .trigger = VNEURON_TRIGGER_CHANCE + 1 },
		{ .cores = 1, .id = 1 },
		{ .cores = 1, .armed = 1 },
		{ .cores = 1, .occasions = 1 },
		{ .cores = 1, .strikes = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		ck_assert_msg(vneuron_fault(machine, 0, VNEURON_FAULT_ADD, &rules[i]) == -EINVAL,
			      "rule %zu was not refused", i);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_FAULTS), 0);
	ck_assert_int_eq(vneuron_fault(machine, 0, VNEURON_FAULT_UNPLUG, &rules[1]), -EINVAL);
	ck_assert_int_eq(vneuron_fault(machine, 0, VNEURON_FAULT_RESTORE + 1, NULL), -EINVAL);
	assert_fails(vneuron_fault(machine, DEVICES, VNEURON_FAULT_PLUG, NULL), -EINVAL,
		     "no device 4");
}
END_TEST

START_TEST(a_full_table_makes_room_only_from_spent_rules)
{
	struct drm_vneuron_fault_rule extra = { .kind = VNEURON_FAULT_HANG, .cores = BIT(2) };
	u32 spent = inject(SLOW, .delay_ms = 1);

	for (int i = 1; i < VNEURON_MAX_FAULT_RULES; i++)
		add_rule(extra);
	assert_fails(vneuron_fault(machine, 0, VNEURON_FAULT_ADD, &extra), -ENOSPC, "clear some");
	ck_assert(doubles(&victim, 1));
	ck_assert_uint_ne(add_rule(extra), spent);
	ck_assert_int_eq(clear_rule(spent), -ENOENT);
	ck_assert_int_eq(count_records(0, VNEURON_QUERY_FAULTS), VNEURON_MAX_FAULT_RULES);
}
END_TEST

START_TEST(events_are_counted_against_ones_own_cores)
{
	struct vneuron_tensor *small = new_tensor(0, VNEURON_ON_HOST, 4);
	struct vneuron_model *model;

	assert_done(vneuron_report(machine, 1, VNEURON_EVENT_QUEUE_FULL));
	ck_assert_uint_eq(read_counters(1).events[VNEURON_EVENT_QUEUE_FULL], 1);
	ck_assert_int_eq(vneuron_report(machine, 2, VNEURON_EVENT_NAN), -EACCES);
	ck_assert_int_eq(vneuron_report(machine, 0, VNEURON_MAX_EVENTS), -EINVAL);

	ck_assert_int_eq(vneuron_run(victim.model, &small, &victim.y, NULL), -EINVAL);
	ck_assert_uint_eq(read_counters(0).events[VNEURON_EVENT_BAD_INPUT], 1);
	ck_assert_int_eq(vneuron_model_load(machine, 0, "junk", 4, &model), -EBADMSG);
	ck_assert_uint_eq(read_counters(0).events[VNEURON_EVENT_BAD_MODEL], 1);
	vneuron_tensor_free(small);
}
END_TEST

TCase *fault_rules_case(void)
{
	TCase *tests = faults_case("fault-rules");

	tcase_add_test(tests, now_strikes_once_on_each_core);
	tcase_add_test(tests, now_hangs_a_running_execution);
	tcase_add_test(tests, a_memory_error_on_a_device_is_counted_once_and_at_once);
	tcase_add_test(tests, nth_counts_the_executions_of_its_cores_from_now);
	tcase_add_test(tests, a_seed_always_picks_the_same_executions);
	tcase_add_test(tests, rules_are_listed_and_cleared);
	tcase_add_test(tests, invalid_rules_and_actions_are_refused);
	tcase_add_test(tests, a_full_table_makes_room_only_from_spent_rules);
	tcase_add_test(tests, events_are_counted_against_ones_own_cores);
	return tests;
}
