// SPDX-License-Identifier: MIT
#include "daemon/opener.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/parcel.h"
#include "daemon/capabilities.h"
#include "daemon/health.h"
#include "daemon/status.h"

/* The daemon sees progress in these steps, so a file system that only trickles counts as hung. */
#define PIECE_SIZE (1 << 20)

/* A question as it travels. The peer's groups follow it, and then the path. */
struct request {
	enum opener_kind kind;
	bool to_write;
	struct peer peer;
};

struct response {
	int code;
	struct opener_answer answer;
	char details[4096];
};

static pid_t parent_pid;
static int parent_socket = -1;

/* An opener */

/* The kernel sends the signal, since this process may be stuck by then. */
static bool die_at_shutdown_of(int socket)
{
	return !fcntl(socket, F_SETOWN, getpid()) && !fcntl(socket, F_SETSIG, SIGKILL) &&
	       !fcntl(socket, F_SETFL, O_ASYNC) && !poll(&(struct pollfd){ socket, POLLIN }, 1, 0);
}

static void respond(int socket, int code, const struct opener_answer *answer)
{
	struct response response = { code, *answer };

	if (code)
		snprintf(response.details, sizeof(response.details), "%s", vn_error());
	vn_parcel_send(socket, &(struct iovec){ &response, sizeof(response) }, 1,
		       code ? -1 : answer->fd);
}

static bool copy_piece(int file, int pipe, size_t size)
{
	static char piece[PIECE_SIZE];

	for (size_t done = 0; done < size;) {
		ssize_t got = read(file, piece + done, size - done);

		if (got <= 0)
			return false;
		done += got;
	}
	for (size_t done = 0; done < size;) {
		ssize_t put = write(pipe, piece + done, size - done);

		if (put < 0)
			return false;
		done += put;
	}
	return true;
}

static int send_model(int socket, const struct opener_question *question)
{
	int file = peer_open(question->peer, question->path, PEER_READ), ends[2];
	struct stat status;

	if (file < 0) {
		vn_error_append("; give an absolute path, or send the model's bytes");
		return NERR(INVALID);
	}
	if (fstat(file, &status) || pipe(ends) || fcntl(ends[0], F_SETFL, O_NONBLOCK))
		return refuse(FAIL, "cannot read '%.512s': %s; send the model's bytes",
			      question->path, strerror(errno));
	fcntl(ends[1], F_SETPIPE_SZ, PIECE_SIZE);
	respond(socket, 0, &(struct opener_answer){ ends[0], status.st_size, 1 });
	for (off_t left = status.st_size; left > 0; left -= PIECE_SIZE)
		if (!copy_piece(file, ends[1], min_t(off_t, left, PIECE_SIZE)))
			break;
	return 0;
}

/*
 * Anything else could hang, or be any file that all may read, and those are not for clients
 * over TCP. Only memory has seals, whereas a remote file system may give its server's type.
 */
static bool is_in_memory(int fd, u64 *page_size)
{
	struct statfs system;

	if (fcntl(fd, F_GET_SEALS) < 0 || fstatfs(fd, &system))
		return false;
	*page_size = system.f_type == HUGETLBFS_MAGIC ? system.f_bsize : 1;
	return true;
}

static int send_object(int socket, const struct opener_question *question)
{
	const char *name = question->path, *leaf = name + (*name == '/');
	bool is_hugetlb = question->kind == OPEN_HUGETLB;
	struct opener_answer answer;
	char path[PATH_MAX];
	struct stat status;

	if (!is_hugetlb && strchr(leaf, '/'))
		return refuse(INVALID, "'%s' is no name for shm_open(); write /NAME", name);
	snprintf(path, sizeof(path), "/dev/shm/%s", leaf);
	answer.fd = peer_open(question->peer, is_hugetlb ? name : path,
			      PEER_READ | PEER_OR_ANYONE | PEER_NO_LINKS |
				      (question->to_write ? PEER_WRITE : 0));
	if (answer.fd < 0) {
		vn_error_append("; give it the mode 0666, or send the bytes inline");
		return NERR(INVALID);
	}
	if (!is_in_memory(answer.fd, &answer.page_size) || (is_hugetlb && answer.page_size == 1) ||
	    fstat(answer.fd, &status))
		return refuse(INVALID, "'%s' is not on a %s; make it there", name,
			      is_hugetlb ? "hugetlbfs" : "tmpfs");
	answer.size = status.st_size;
	respond(socket, 0, &answer);
	return 0;
}

/* It closes nothing, as that could hang before the daemon has its answer. */
static _Noreturn void be_opener(int socket, const struct opener_question *question)
{
	int code;

	if (!die_at_shutdown_of(socket))
		_exit(1);
	if (question->kind == OPEN_MODEL)
		code = send_model(socket, question);
	else
		code = send_object(socket, question);
	if (code)
		respond(socket, code, &(struct opener_answer){});
	_exit(0);
}

/* Their parent, which is small and has one thread, so that it can fork where the daemon cannot */

static void detach(int daemon)
{
	prctl(PR_SET_NAME, "nrtd-opener");
	/* These may go to the whole group or unit. It ends when the daemon has. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	/* Or whoever reads the daemon's log to its end would wait for a stuck opener. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != daemon)
			close(fd);
}

static _Noreturn void be_parent(int daemon)
{
	static struct {
		struct request head;
		gid_t tail[NGROUPS_MAX + PATH_MAX / sizeof(gid_t)];
	} message;
	struct request *request = &message.head;
	int socket;

	detach(daemon);
	while (vn_parcel_receive(daemon, &message, sizeof(message), &socket) > 0) {
		const struct opener_question question = {
			request->kind, request->to_write, &request->peer,
			(const char *)(message.tail + request->peer.group_count)
		};

		request->peer.groups = message.tail;
		if (socket >= 0 && !fork()) {
			close(daemon);
			be_opener(socket, &question);
		}
		close(socket);
	}
	_exit(0);
}

/* The daemon */

int openers_start(bool without_capabilities)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return vn_fail(vn_errno(), "cannot make a socket: %s", strerror(errno));
	parent_socket = ends[0];
	parent_pid = fork();
	if (!parent_pid) {
		close(ends[0]);
		if (without_capabilities && drop_capabilities())
			_exit(1);
		be_parent(ends[1]);
	}
	close(ends[1]);
	if (parent_pid < 0)
		return vn_fail(vn_errno(), "cannot start a process: %s; raise the limit on tasks",
			       strerror(errno));
	return 0;
}

void openers_stop(void)
{
	if (parent_pid > 0 && !kill(parent_pid, SIGKILL))
		waitpid(parent_pid, NULL, 0);
	close(parent_socket);
}

static int cannot_ask(int err)
{
	if (err != -EPIPE && err != -ECONNRESET)
		return refuse(RESOURCE,
			      "the daemon can open no path now: %s; try again, or send the bytes",
			      strerror(-err));
	health_fail();
	return refuse(FAIL, "the daemon's process nrtd-opener has been killed; restart the daemon");
}

int opener_ask(const struct opener_question *question, int *socket)
{
	const struct peer *peer = question->peer;
	struct request request = { question->kind, question->to_write, *peer };
	const struct iovec parts[] = {
		{ &request, sizeof(request) },
		{ peer->groups, peer->group_count * sizeof(*peer->groups) },
		{ (char *)question->path, strlen(question->path) + 1 },
	};
	int ends[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return cannot_ask(vn_errno());
	err = vn_parcel_send(parent_socket, parts, ARRAY_SIZE(parts), ends[1]);
	close(ends[1]);
	if (err) {
		close(ends[0]);
		return cannot_ask(err);
	}
	*socket = ends[0];
	return 0;
}

int opener_receive(int socket, struct opener_answer *answer)
{
	struct response response;
	int fd;

	*answer = (struct opener_answer){ .fd = -1 };
	if (vn_parcel_receive(socket, &response, sizeof(response), &fd) <= 0)
		return OPENER_GONE;
	if (response.code)
		return vn_fail(response.code, "%s", response.details);
	*answer = response.answer;
	answer->fd = fd;
	return fd < 0 ? cannot_ask(-EMFILE) : 0;
}
