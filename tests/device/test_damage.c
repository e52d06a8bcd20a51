// SPDX-License-Identifier: MIT
/* The state file is deleted, replaced or cut short under a process that holds a core. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "faults.h"

static const char *state_folder(void)
{
	return getenv("VNEURON_STATE_DIR") ?: "";
}

static void delete_folder(void)
{
	assert_ok(unlink(state_file()));
	assert_ok(rmdir(state_folder()));
}

static void cut_to_nothing(void)
{
	assert_ok(truncate(state_file(), 0));
}

static void cut_to_a_page(void)
{
	assert_ok(truncate(state_file(), 4096));
}

static void fill_with_zeroes(void)
{
	struct stat status;

	assert_ok(stat(state_file(), &status));
	cut_to_nothing();
	assert_ok(truncate(state_file(), status.st_size));
}

static void move_away(void)
{
	assert_ok(chdir(state_folder()));
	assert_ok(rename("ledger", "moved"));
}

static const struct {
	void (*befall)(void);
	const char *message;
} mishaps[] = {
	{ delete_folder, "ledger was deleted while this process was using it" },
	{ cut_to_nothing, "ledger was truncated" },
	{ cut_to_a_page, "ledger was truncated" },
	{ fill_with_zeroes, "ledger was " },
	{ move_away, "ledger was replaced" },
};

static void work_on_core_0(void)
{
	open_machine();
	assert_done(claim_core(0));
	neighbour = load(0, doubling_program());
	ck_assert(doubles(&neighbour, 1));
}

START_TEST(a_newcomer_gets_the_core_and_the_holder_is_told)
{
	struct vneuron *old = machine;
	pid_t newcomer;

	victim = load(0, doubling_program());
	ck_assert(doubles(&victim, 1));
	mishaps[_i].befall();
	newcomer = start_child(work_on_core_0);
	assert_fails(run(&victim), -ENODEV, mishaps[_i].message);
	assert_fails(claim_core(CORES), -ENODEV, mishaps[_i].message);

	/* The advice works, even with the old machine still open. */
	open_machine();
	assert_fails(claim_core(0), -EBUSY, pid_text(newcomer));
	unload(&victim);
	vneuron_close(old);
	assert_done(claim_core(1));
	kill_child(newcomer);
	unlink("moved");
}
END_TEST

/* Here no look at the file comes first: the pool's threads run into the missing pages. */
START_TEST(a_truncation_ends_a_running_job_and_not_its_process)
{
	struct vneuron_job *job;

	victim = load(0, endless_program());
	job = submit_and_see_running(&victim);
	cut_to_nothing();
	assert_job_ends(job, -ENODEV, VNEURON_STATUS_DEVICE_LOST);
	assert_error_says("ledger was truncated");
	unload(&victim);
}
END_TEST

START_TEST(closing_after_a_truncation_raises_no_signal)
{
	sigset_t all;

	sigfillset(&all);
	assert_ok(sigprocmask(SIG_BLOCK, &all, NULL));
	cut_to_nothing();
	usleep(1000);
	close_machine();
}
END_TEST

static void reuse_the_descriptor(void)
{
	int null = open("/dev/null", O_RDONLY), taken = -1;
	struct stat status, ledger;
	struct vneuron *old;

	work_on_core_0();
	assert_ok(stat(state_file(), &ledger));
	for (int fd = 0; fd < 64; fd++)
		if (!fstat(fd, &status) && status.st_ino == ledger.st_ino)
			taken = dup2(null, fd);
	await(run(&neighbour));
	assert_error_says("ledger was closed by other code in this process");

	/* The next opening takes the same number, which the old one must then leave alone. */
	assert_ok(close(taken));
	old = machine;
	open_machine();
	assert_done(claim_core(1));
	unload(&neighbour);
	vneuron_close(old);
	usleep(1000);
	assert_done(vneuron_check_core(machine, 1));
}

START_TEST(a_process_that_closes_our_descriptor_is_told)
{
	close_machine();
	run_in_child(reuse_the_descriptor);
}
END_TEST

static void touch_a_truncated_file_of_our_own(void)
{
	volatile char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
				   memfd_create("empty", 0), 0);

	ck_assert_ptr_ne((void *)page, MAP_FAILED);
	*page = 1;
}

START_TEST(any_other_bus_error_is_still_fatal)
{
	signal(SIGBUS, SIG_DFL);
	open_machine();
	if (_i)
		raise(SIGBUS);
	else
		touch_a_truncated_file_of_our_own();
}
END_TEST

static void exit_with_42(int number)
{
	_exit(42);
}

START_TEST(the_program_s_own_handler_gets_its_own_bus_errors)
{
	signal(SIGBUS, exit_with_42);
	open_machine();
	touch_a_truncated_file_of_our_own();
}
END_TEST

TCase *damage_case(void)
{
	TCase *tests = runtime_case("damage");

	tcase_add_loop_test(tests, a_newcomer_gets_the_core_and_the_holder_is_told, 0,
			    ARRAY_SIZE(mishaps));
	tcase_add_test(tests, a_truncation_ends_a_running_job_and_not_its_process);
	tcase_add_test(tests, closing_after_a_truncation_raises_no_signal);
	tcase_add_test(tests, a_process_that_closes_our_descriptor_is_told);
	return tests;
}

TCase *bus_errors_case(void)
{
	TCase *tests = tcase_create("bus errors");

	tcase_add_loop_test_raise_signal(tests, any_other_bus_error_is_still_fatal, SIGBUS, 0, 2);
	tcase_add_exit_test(tests, the_program_s_own_handler_gets_its_own_bus_errors, 42);
	return tests;
}
