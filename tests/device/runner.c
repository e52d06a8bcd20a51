// SPDX-License-Identifier: MIT
#include "runner.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"

/* Only there to end a hang; the slowest test takes seconds on an emulated CPU. */
#define TEST_SECONDS 120

static char ledger[64];

const char *state_file(void)
{
	return ledger;
}

int run_suite(const char *name, TCase *const *cases, size_t count)
{
	char state[] = "/tmp/vneuron-suite.XXXXXX";
	Suite *suite = suite_create(name);
	SRunner *runner;
	bool passed;

	if (!mkdtemp(state)) {
		perror(state);
		return EXIT_FAILURE;
	}
	snprintf(ledger, sizeof(ledger), "%s/ledger", state);
	setenv("VNEURON_STATE_DIR", state, 1);
	setenv("VNEURON_PROFILE", PROFILE, 1);
	for (size_t i = 0; i < count; i++) {
		tcase_set_timeout(cases[i], TEST_SECONDS);
		suite_add_tcase(suite, cases[i]);
	}

	runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);

	unlink(ledger);
	rmdir(state);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Whether each of the pool's threads is asleep, or has run for long enough to be charged a tick. */
static bool threads_have_started(void)
{
	bool started = true;
	glob_t tasks;

	assert_ok(glob("/proc/self/task/*/stat", 0, NULL, &tasks));
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		char line[512], name[32], state, ticks[32];

		if (vn_file_read_line(tasks.gl_pathv[i], line, sizeof(line)) &&
		    sscanf(line, "%*s %31s %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %31s", name,
			   &state, ticks) == 3 &&
		    strstr(name, "(vneuron/") && state != 'S' && !strcmp(ticks, "0"))
			started = false;
	}
	globfree(&tasks);
	return started;
}

/* A thread allocates as it starts, and ASan would leave its allocator locked in the child. */
pid_t fork_child(void)
{
	await(threads_have_started());
	return fork();
}

static int reap(pid_t child)
{
	int status;

	ck_assert_int_eq(waitpid(child, &status, 0), child);
	return status;
}

void run_in_child(void (*function)(void))
{
	pid_t child = fork_child();

	if (!child) {
		function();
		_exit(0);
	}
	ck_assert_int_gt(child, 0);
	assert_ok(reap(child));
}

pid_t start_child(void (*function)(void))
{
	char byte = 0;
	int ready[2];
	pid_t child;

	assert_ok(pipe(ready));
	child = fork_child();
	if (!child) {
		function();
		if (write(ready[1], &byte, 1) == 1)
			pause();
		_exit(1);
	}
	ck_assert_int_gt(child, 0);
	close(ready[1]);
	ck_assert_msg(read(ready[0], &byte, 1) == 1, "the child failed");
	close(ready[0]);
	return child;
}

void kill_child(pid_t child)
{
	assert_ok(kill(child, SIGKILL));
	ck_assert_int_eq(WTERMSIG(reap(child)), SIGKILL);
}

const char *pid_text(pid_t pid)
{
	static char text[32];

	snprintf(text, sizeof(text), "PID %d (", pid);
	return text;
}

u64 free_hugepages(void)
{
	char line[32];
	u64 count = 0;

	if (vn_file_read_line("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", line,
			      sizeof(line)))
		ck_assert(vn_parse_number(line, UINT64_MAX, &count));
	return count;
}

void pause_briefly(void)
{
	usleep(1000);
}
