// SPDX-License-Identifier: MIT
#include "common/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/new_syscalls.h"

/* The parent may have threads, so nothing but system calls will do here. */
static _Noreturn void keep_watch(const char *path, const int ends[2])
{
	char nothing;

	/* Out of the way of 'pkill vneuron'. */
	prctl(PR_SET_NAME, "vn-janitor");
	close(ends[1]);
	dup2(ends[0], STDIN_FILENO);
	/* The standard streams stay open, so whoever reads them to the end has waited for us. */
	syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
	if (!TEMP_FAILURE_RETRY(read(STDIN_FILENO, &nothing, 1)))
		unlink(path);
	_exit(0);
}

struct vn_janitor vn_janitor_start(const char *path)
{
	sigset_t all, usual;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return (struct vn_janitor){};
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	/* A fork that an application cannot see: no atfork handlers, no SIGCHLD, none of its wait(). */
	pid = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
	if (!pid)
		keep_watch(path, ends);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);

	close(ends[0]);
	if (pid < 0) {
		close(ends[1]);
		return (struct vn_janitor){};
	}
	/* timeout(1) and shells kill the whole group. */
	setpgid(pid, pid);
	return (struct vn_janitor){ pid, ends[1] };
}

void vn_janitor_dismiss(struct vn_janitor *janitor)
{
	if (!janitor->pid)
		return;
	kill(janitor->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, __WALL));
	close(janitor->lifeline);
	*janitor = (struct vn_janitor){};
}
