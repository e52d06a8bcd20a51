// SPDX-License-Identifier: MIT
/*
 * The command takes this process over, so that its signals and its status need no go-between.
 * A keeper stays behind, to hold the nodes open and the counters fresh until the command ends.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/new_syscalls.h"
#include "common/text.h"
#include "tools/vneuron/exec/exec.h"

#define REFRESH_MS 50

/* A process that leaves the machine closes the ledger, and whatever runs next expects its counts. */
static int watch_for_leavers(struct vneuron *machine)
{
	int leavers = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	inotify_add_watch(leavers, vneuron_ledger_path(machine), IN_CLOSE_WRITE);
	return leavers;
}

static void refresh_until_end(struct forest *forest, int command)
{
	struct pollfd events[] = { { command, POLLIN },
				   { watch_for_leavers(forest_machine(forest)), POLLIN } };
	char ignored[4096];

	while (poll(events, ARRAY_SIZE(events), REFRESH_MS) < 1 || !events[0].revents) {
		while (read(events[1].fd, ignored, sizeof(ignored)) > 0)
			;
		forest_refresh(forest);
	}
}

/* Or a pipe or a lock that the command closes would stay open. Ours all close on exec. */
static void drop_callers_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	u64 fd;

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (vn_parse_number(entry->d_name, INT_MAX, &fd) && !fcntl((int)fd, F_GETFD))
			dup2(null, (int)fd);
	if (listing)
		closedir(listing);
}

/* It is an orphan in a session of its own, so the command's wait() and job control miss it. */
static _Noreturn void keep(struct forest *forest, int command, int ready)
{
	if (fork())
		_exit(0);
	setsid();
	prctl(PR_SET_NAME, "vn-keeper");
	if (forest_reopen(forest)) {
		fprintf(stderr, "vneuron: %s\n", vn_error());
		_exit(0);
	}
	drop_callers_descriptors();
	if (write(ready, "", 1) == 1)
		refresh_until_end(forest, command);
	_exit(0);
}

int start_keeper(struct forest *forest)
{
	int self = (int)syscall(SYS_pidfd_open, getpid(), 0), ready[2];
	pid_t child = self < 0 || pipe2(ready, O_CLOEXEC) ? -1 : fork();
	char nothing;

	if (child < 0)
		return vn_fail(vn_errno(), "cannot start a process to keep the counters: %m");
	if (!child)
		keep(forest, self, ready[1]);
	close(ready[1]);
	waitpid(child, NULL, 0);
	if (read(ready[0], &nothing, 1) != 1)
		return vn_fail(-ECHILD, "the process that keeps the counters did not start");
	return 0;
}
