// SPDX-License-Identifier: MIT
/* Runs the command, and stands in for it towards whoever started us. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/vneuron/exec/exec.h"

#define REFRESH_MS 50
/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static __attribute__((noreturn)) void become(char **command, pid_t parent, const sigset_t *mask)
{
	/* SIGKILL cannot be passed on in any other way. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	signal(SIGXFSZ, SIG_DFL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);

	int err = vn_fail(errno, "cannot run %s: %m", command[0]);

	fprintf(stderr, "vneuron: %s\n", vn_error());
	_exit(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void pass_on(int signals, pid_t child)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		/* A terminal signals its whole foreground, but tells only a session's leader of a hangup. */
		bool has_it = info.ssi_code == SI_KERNEL &&
			      (number != SIGHUP || getsid(0) != getpid());

		if (number != SIGCHLD && !has_it && (pid_t)info.ssi_pid != child)
			kill(child, number);
		if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
			raise(SIGSTOP);
	}
}

/* A process that leaves the machine closes the ledger, and whatever runs next expects its counts. */
static int watch_for_leavers(struct vneuron *machine)
{
	int leavers = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	inotify_add_watch(leavers, vneuron_ledger_path(machine), IN_CLOSE_WRITE);
	return leavers;
}

static int await(pid_t child, int signals, struct forest *forest)
{
	struct pollfd events[] = { { signals, POLLIN },
				   { watch_for_leavers(forest_machine(forest)), POLLIN } };
	char ignored[4096];
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		poll(events, ARRAY_SIZE(events), REFRESH_MS);
		while (read(events[1].fd, ignored, sizeof(ignored)) > 0)
			;
		forest_refresh(forest);
		pass_on(signals, child);
	}
	return status;
}

int supervise(char **command, struct forest *forest)
{
	pid_t self = getpid(), child;
	sigset_t all, mask;
	int signals;

	signal(SIGCHLD, SIG_DFL);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);
	signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
	child = signals < 0 ? -1 : fork();
	if (child < 0)
		return vn_fail(vn_errno(), "cannot start %s: %m", command[0]);
	if (!child)
		become(command, self, &mask);
	return await(child, signals, forest);
}

void end_like(int status)
{
	sigset_t fatal;

	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	/* A core of ours would overwrite the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	/* Process 1 of a container survives that. */
	exit(128 + WTERMSIG(status));
}
