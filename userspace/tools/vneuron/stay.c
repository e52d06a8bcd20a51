// SPDX-License-Identifier: MIT
#include "tools/vneuron/stay.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "common/parcel.h"
#include "model/questions.h"

#define LENDER 'B'
#define FINDINGS 'F'

/* A descriptor that came over the socket, by a name that the options would take. */
struct given_file {
	int fd;
	char path[sizeof("/dev/fd/2147483647")];
};

static const char *replace_file(struct given_file *file, int fd)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = fd;
	snprintf(file->path, sizeof(file->path), "/dev/fd/%d", fd);
	return file->path;
}

static int receive_request(int socket, struct next_part *next)
{
	static struct given_file output = { -1 }, lender = { -1 };
	/* Findings that are cut short here are still too many. */
	static char message[1 + VN_MAX_FINDINGS + 1];
	ssize_t size;
	int fd;

	*next = (struct next_part){};
	while ((size = vn_parcel_receive(socket, message, sizeof(message), &fd)) == 1 && fd >= 0 &&
	       message[0] == LENDER)
		next->lender = replace_file(&lender, fd);
	if (!size)
		_exit(EXIT_SUCCESS);
	if (size < 0)
		return vn_fail(vn_errno(), "cannot read the socket of --stay: %s", strerror(errno));
	if (fd < 0 || message[0] != FINDINGS)
		return vn_fail(
			-EINVAL,
			"a message for --stay is not B or F with a descriptor; see parts.md");
	next->findings = (struct vn_blob){ message + 1, size - 1 };
	next->output = replace_file(&output, fd);
	return 1;
}

static void follow_failure(pid_t child)
{
	int status = 0;

	waitpid(child, &status, 0);
	if (WIFSIGNALED(status))
		raise(WTERMSIG(status));
	if (status)
		_exit(WEXITSTATUS(status) ?: EXIT_FAILURE);
}

int stay_for_next_part(int socket, struct next_part *next)
{
	pid_t parent = getpid(), child;

	/* The caller may have had it ignored, which would lose the child's status. */
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		return vn_fail(vn_errno(), "cannot start a process: %s", strerror(errno));
	if (child) {
		follow_failure(child);
		return receive_request(socket, next);
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	return 0;
}
