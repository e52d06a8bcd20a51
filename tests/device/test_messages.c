// SPDX-License-Identifier: MIT
/* libvneuron's refusals: the code, the cause and the remedy. */
#include <pwd.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "runtime.h"

static void hold_a_core_of_device_1(void)
{
	open_machine();
	assert_done(claim_core(CORES + 1));
}

START_TEST(a_busy_core_names_its_holder_and_the_claim_rolls_back)
{
	const unsigned int cores[] = { CORES - 1, CORES, CORES + 1 };
	pid_t child = start_child(hold_a_core_of_device_1);
	char holder[64];

	snprintf(holder, sizeof(holder), "PID %d (device-suite, user ", child);
	assert_fails(vneuron_claim(machine, cores, 3), -EBUSY, holder);
	assert_error_says("holds core 5; wait for a holder to end");
	assert_done(vneuron_claim(machine, cores, 2));
	kill_child(child);
}
END_TEST

/* The pattern has the two conversions %d and %s, for @pid and for this process's user. */
#define assert_error_names(pattern, pid)                                       \
	do {                                                                   \
		char filled[256];                                              \
		snprintf(filled, sizeof(filled), pattern, pid, user_name().s); \
		assert_error_matches(filled);                                  \
	} while (0)

static struct vn_text user_name(void)
{
	const struct passwd *user = getpwuid(geteuid());
	struct vn_text name;

	if (user)
		snprintf(name.s, sizeof(name.s), "%s", user->pw_name);
	else
		snprintf(name.s, sizeof(name.s), "%u", geteuid());
	return name;
}

static void assert_error_matches(const char *pattern)
{
	regex_t regex;

	assert_ok(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB));
	ck_assert_msg(!regexec(&regex, vneuron_error(), 0, NULL, 0), "'%s' does not match '%s'",
		      vneuron_error(), pattern);
	regfree(&regex);
}

START_TEST(each_holder_has_a_pid_a_command_a_user_and_an_age)
{
	const unsigned int cores[] = { 0, CORES + 1 };
	pid_t child = start_child(hold_a_core_of_device_1);

	ck_assert_int_eq(vneuron_claim(machine, cores, 2), -EBUSY);
	assert_error_names(
		": this very process, PID %d .device-suite, user %s, for [0-9]+ s. holds core 0",
		getpid());
	assert_error_names(", PID %d .device-suite, user %s, for [0-9]+ s. holds core 5", child);
	kill_child(child);
}
END_TEST

static void use_a_megabyte(void)
{
	open_machine();
	assert_done(claim_core(1));
	new_tensor(1, VNEURON_ON_DEVICE, 1 << 20);
}

START_TEST(a_full_device_says_who_uses_it_and_loaded_models_go_on)
{
	struct loaded loaded = load(0, doubling_program());
	pid_t child = start_child(use_a_megabyte);
	struct vneuron_tensor *tensor;

	assert_fails(vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, 8ULL << 30, &tensor),
		     -ENOSPC, "cannot allocate 8.0 GiB for a tensor: device 0 has");
	assert_error_names(
		"free of 8.0 GiB.*, PID %d .device-suite, user %s, for [0-9]+ s. uses 1.0 MiB",
		child);
	ck_assert(doubles(&loaded, 1));
	kill_child(child);
	unload(&loaded);
}
END_TEST

START_TEST(free_cores_are_taken_in_a_row)
{
	unsigned int first;

	assert_done(claim_core(2));
	assert_done(vneuron_claim_free(machine, 3, &first));
	ck_assert_uint_eq(first, 3);
	assert_fails(vneuron_claim_free(machine, 11, &first), -EBUSY, "no 11 cores in a row");
	assert_error_says("this very process");
	assert_fails(vneuron_claim_free(machine, 17, &first), -EINVAL, "sees 16 of an " PROFILE);
}
END_TEST

START_TEST(a_core_must_exist_and_be_claimed)
{
	struct vneuron_model *model;

	assert_fails(claim_core(16), -EINVAL, "no core 16: this process sees cores 0 to 15");
	assert_fails(vneuron_reset_device(machine, DEVICES), -EINVAL, "no device 4");
	assert_fails(try_load(1, doubling_program(), &model), -EACCES, "has not claimed core 1");
}
END_TEST

START_TEST(a_model_that_does_not_fit_says_what_is_free_and_leaves_nothing)
{
	struct program program = doubling_program();
	struct vneuron_model *model;

	program.slot_sizes[VNEFF_SLOT_SCRATCH] = 9ULL << 30;
	assert_fails(try_load(0, program, &model), -ENOSPC, "the model's activations");
	assert_error_says("GiB free of 8");
	assert_error_says("unload a model");
	assert_done(vneuron_release(machine, 0));
}
END_TEST

START_TEST(a_refused_model_names_the_instruction_or_the_versions)
{
	struct program program = lookup_program();
	struct vneuron_model *model;

	program.instructions[1].dst.offset = sizeof(s32);
	assert_fails(try_load(0, program, &model), -EBADMSG,
		     "instruction 1 (second) reaches outside its memory");
	program.instructions[1].opcode = 60;
	assert_fails(try_load(0, program, &model), -EPROTONOSUPPORT,
		     "made by test, has instructions that driver " VNEURON_VERSION " lacks");
}
END_TEST

START_TEST(a_wrong_or_missing_tensor_is_named)
{
	struct vneuron_tensor *small = new_tensor(0, VNEURON_ON_HOST, 4), *none = NULL;
	struct loaded loaded = load(0, doubling_program());

	assert_fails(vneuron_run(loaded.model, &small, &loaded.y, NULL), -EINVAL,
		     "input 'x' has 4 bytes, and the model needs 256");
	assert_fails(vneuron_run(loaded.model, &loaded.x, &none, NULL), -EINVAL,
		     "output 'y' is missing");
	vneuron_tensor_free(small);
	unload(&loaded);
}
END_TEST

START_TEST(a_bad_index_names_its_instruction)
{
	struct loaded loaded = load(0, lookup_program());

	*(s32 *)vneuron_tensor_data(loaded.x) = -LENGTH - 1;
	assert_fails(run(&loaded), -ERANGE, "out of range in second");
	unload(&loaded);
}
END_TEST

START_TEST(a_timeout_names_its_limit)
{
	struct loaded loaded = load(0, endless_program());

	vneuron_model_set_timeout(loaded.model, 20);
	assert_fails(run(&loaded), -ETIMEDOUT, "timed out after 0.02 s on core 0");
	unload(&loaded);
}
END_TEST

START_TEST(a_full_queue_asks_for_a_wait)
{
	struct loaded loaded = load(0, endless_program());
	struct vneuron_job *jobs[1024], *extra;

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = submit(&loaded);
	assert_fails(vneuron_submit(loaded.model, &loaded.x, &loaded.y, &extra), -EAGAIN,
		     "the queue of core 0 is full");
	assert_done(vneuron_reset_core(machine, 0));
	ck_assert_int_eq(run(&loaded), -ECANCELED);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		ck_assert_int_eq(vneuron_wait(jobs[i], 0, NULL), -ECANCELED);
	unload(&loaded);
}
END_TEST

static const struct {
	const char *name;
	const char *remedy;
} settings[] = {
	{ "VNEURON_BACKEND", "auto, kernel or embedded" },
	{ "VNEURON_HUGEPAGES", "auto, require or off" },
	{ "VNEURON_PROFILE", "one of inf1.xlarge, " },
	{ "VNEURON_THREADS", "a number from 1" },
	{ "VNEURON_ISA", "set it to plain" },
};

START_TEST(a_bad_setting_lists_the_good_ones)
{
	close_machine();
	setenv("VNEURON_BACKEND", "embedded", 1);
	setenv(settings[_i].name, "bogus", 1);
	assert_fails(vneuron_open(&machine), -EINVAL, settings[_i].name);
	assert_error_says(settings[_i].remedy);
}
END_TEST

TCase *messages_case(void)
{
	TCase *tests = runtime_case("messages");

	tcase_add_loop_test(tests, a_bad_setting_lists_the_good_ones, 0, ARRAY_SIZE(settings));
	tcase_add_test(tests, a_busy_core_names_its_holder_and_the_claim_rolls_back);
	tcase_add_test(tests, each_holder_has_a_pid_a_command_a_user_and_an_age);
	tcase_add_test(tests, a_full_device_says_who_uses_it_and_loaded_models_go_on);
	tcase_add_test(tests, free_cores_are_taken_in_a_row);
	tcase_add_test(tests, a_core_must_exist_and_be_claimed);
	tcase_add_test(tests, a_model_that_does_not_fit_says_what_is_free_and_leaves_nothing);
	tcase_add_test(tests, a_refused_model_names_the_instruction_or_the_versions);
	tcase_add_test(tests, a_wrong_or_missing_tensor_is_named);
	tcase_add_test(tests, a_bad_index_names_its_instruction);
	tcase_add_test(tests, a_timeout_names_its_limit);
	tcase_add_test(tests, a_full_queue_asks_for_a_wait);
	return tests;
}
