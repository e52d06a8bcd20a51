// SPDX-License-Identifier: MIT
#include "faults.h"

struct loaded victim, neighbour;

static void restore_machine(void)
{
	close_machine();
	open_machine();
	for (unsigned int device = 0; device < DEVICES; device++)
		assert_done(vneuron_fault(machine, device, VNEURON_FAULT_RESTORE, NULL));
	close_machine();
}

TCase *restored_case(const char *name)
{
	TCase *tests = tcase_create(name);

	/* Before as well, since a test that fails skips its teardown. */
	tcase_add_checked_fixture(tests, restore_machine, restore_machine);
	return tests;
}

static void set_up(void)
{
	open_machine();
	assert_done(claim_core(0));
	assert_done(claim_core(1));
	victim = load(0, doubling_program());
	neighbour = load(1, doubling_program());
}

static void tear_down(void)
{
	ck_assert_msg(doubles(&neighbour, 7), "the neighbour suffered: %s", vneuron_error());
	unload(&victim);
	unload(&neighbour);
}

TCase *faults_case(const char *name)
{
	TCase *tests = restored_case(name);

	tcase_add_checked_fixture(tests, set_up, tear_down);
	return tests;
}

u32 add_rule(struct drm_vneuron_fault_rule rule)
{
	rule.cores = rule.cores ?: BIT(0);
	assert_done(vneuron_fault(machine, 0, VNEURON_FAULT_ADD, &rule));
	ck_assert_uint_ne(rule.id, 0);
	return rule.id;
}

int clear_rule(u32 id)
{
	return vneuron_fault(machine, 0, VNEURON_FAULT_CLEAR,
			     &(struct drm_vneuron_fault_rule){ .id = id });
}

struct drm_vneuron_fault_rule read_rule(u32 id)
{
	struct drm_vneuron_fault_rule rules[VNEURON_MAX_FAULT_RULES];
	int count = vneuron_query(machine, 0, VNEURON_QUERY_FAULTS, rules, sizeof(*rules),
				  ARRAY_SIZE(rules));

	for (int i = 0; i < count; i++)
		if (rules[i].id == id)
			return rules[i];
	ck_abort_msg("none of %d rules has the id %u", count, id);
}

int count_records(unsigned int device, enum vneuron_query_type type)
{
	return vneuron_query(machine, device, type, NULL, 0, 0);
}

struct drm_vneuron_counters read_counters(unsigned int core)
{
	struct drm_vneuron_counters all[CORES];

	ck_assert_int_eq(
		vneuron_query(machine, 0, VNEURON_QUERY_COUNTERS, all, sizeof(*all), CORES), CORES);
	return all[core];
}

struct drm_vneuron_device_info read_device(unsigned int device)
{
	struct drm_vneuron_device_info info;

	ck_assert_int_eq(
		vneuron_query(machine, device, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1), 1);
	return info;
}

void reload(struct program program)
{
	vneuron_model_unload(victim.model);
	assert_done(try_load(0, program, &victim.model));
}

struct vneuron_job *submit_and_see_running(struct loaded *loaded)
{
	const float *output = vneuron_tensor_data(loaded->y);
	struct vneuron_job *job;

	fill_ramp(vneuron_tensor_data(loaded->x), LENGTH, 11);
	memset(vneuron_tensor_data(loaded->y), 0, BYTES);
	job = submit(loaded);
	do {
		ck_assert_int_eq(vneuron_wait(job, NSEC_PER_MSEC, NULL), -EAGAIN);
	} while (!is_doubled_ramp(output, 11));
	return job;
}

void await_strike(struct vneuron_job *job, u32 rule)
{
	do {
		ck_assert_int_eq(vneuron_wait(job, NSEC_PER_MSEC, NULL), -EAGAIN);
	} while (!read_rule(rule).strikes);
}

void assert_job_ends(struct vneuron_job *job, int err, enum vneuron_status status)
{
	struct drm_vneuron_completion completion;

	ck_assert_int_eq(vneuron_wait(job, VNEURON_FOREVER, &completion), err);
	ck_assert_uint_eq(completion.status, status);
}
