// SPDX-License-Identifier: MIT
/* A core is held for exactly as long as its process lives, whatever that does with descriptors. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

static int orphan_pipe[2];

static void open_and_close_the_file(void)
{
	int fd = open(state_file(), O_RDONLY);

	ck_assert_int_ge(fd, 0);
	assert_ok(close(fd));
}

static void hold_core_1(void)
{
	open_machine();
	assert_done(claim_core(1));
}

static void hold_core_1_and_copy_the_file(void)
{
	hold_core_1();
	open_and_close_the_file();
}

START_TEST(closing_another_descriptor_frees_nothing)
{
	pid_t holder = start_child(hold_core_1_and_copy_the_file);

	assert_fails(claim_core(1), -EBUSY, pid_text(holder));
	kill_child(holder);
	assert_done(claim_core(1));
}
END_TEST

/* By the system call, so that no handler runs in the child, as none has just after any fork. */
static void hold_core_1_and_fork(void)
{
	pid_t orphan;

	hold_core_1();
	orphan = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	while (!orphan)
		pause();
	ck_assert_int_eq(write(orphan_pipe[1], &orphan, sizeof(orphan)), sizeof(orphan));
}

START_TEST(a_child_with_the_descriptor_holds_nothing)
{
	pid_t holder, orphan;
	siginfo_t ended;

	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 1));
	assert_ok(pipe(orphan_pipe));
	holder = start_child(hold_core_1_and_fork);
	ck_assert_int_eq(read(orphan_pipe[0], &orphan, sizeof(orphan)), sizeof(orphan));
	ck_assert_int_eq(claim_core(1), -EBUSY);

	/* It is reaped in the second round, and left a zombie in the first. */
	assert_ok(kill(holder, SIGKILL));
	assert_ok(waitid(P_PID, holder, &ended, WEXITED | (_i ? 0 : WNOWAIT)));
	assert_done(claim_core(1));
	kill_child(orphan);
}
END_TEST

static void be_refused_core_0(void)
{
	ck_assert_int_eq(getpid(), 1);
	open_machine();
	assert_fails(claim_core(0), -EBUSY, "another PID namespace");
}

static void ask_from_a_new_namespace(void)
{
	assert_ok(unshare(CLONE_NEWPID));
	run_in_child(be_refused_core_0);
	_exit(0);
}

START_TEST(a_holder_out_of_sight_is_not_taken_for_dead)
{
	run_in_child(ask_from_a_new_namespace);
	open_and_close_the_file();
	run_in_child(ask_from_a_new_namespace);
}
END_TEST

TCase *holders_case(void)
{
	TCase *tests = runtime_case("holders");

	tcase_set_tags(tests, "root");
	tcase_add_test(tests, closing_another_descriptor_frees_nothing);
	tcase_add_loop_test(tests, a_child_with_the_descriptor_holds_nothing, 0, 2);
	tcase_add_test(tests, a_holder_out_of_sight_is_not_taken_for_dead);
	return tests;
}
