// SPDX-License-Identifier: MIT
#include "daemon/errand.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/status.h"
#include "rpc/server.h"

#define PATIENCE_SECONDS 10
/*
 * A lane is one user's errands of one kind. Openers that cannot be killed stay in theirs, so
 * a hung mount costs few processes, and holds up no other user and no other kind.
 */
#define MAX_RUNNING_IN_LANE 32
#define MAX_WAITING_IN_LANE 4096

enum errand_state {
	ERRAND_WAITING,
	ERRAND_RUNNING, /* from when it has an opener until that has gone */
	ERRAND_OVER,
};

struct errand {
	TAILQ_ENTRY(errand) link;
	enum errand_state state;
	uid_t uid;
	struct opener_question question;
	errand_report *report; /* NULL once it has been ended */
	void *context;
	struct event *deadline;
	struct event *readable; /* on the opener's socket */
	bool answered;
	char path[];
};

/* Those that are not over, the oldest first. */
static TAILQ_HEAD(, errand) errands = TAILQ_HEAD_INITIALIZER(errands);

static bool is_in_lane(const struct errand *errand, uid_t uid, enum opener_kind kind)
{
	return errand->uid == uid && errand->question.kind == kind;
}

static unsigned int count_in_lane(uid_t uid, enum opener_kind kind)
{
	const struct errand *errand;
	unsigned int count = 0;

	TAILQ_FOREACH(errand, &errands, link)
		count += is_in_lane(errand, uid, kind);
	return count;
}

static void retire(struct errand *errand)
{
	if (errand->state == ERRAND_RUNNING) {
		int socket = event_get_fd(errand->readable);

		event_free(errand->readable);
		close(socket);
	}
	if (errand->state != ERRAND_OVER)
		TAILQ_REMOVE(&errands, errand, link);
	errand->state = ERRAND_OVER;
}

static void free_errand(struct errand *errand)
{
	retire(errand);
	event_free(errand->deadline);
	free(errand);
}

void errand_progressed(struct errand *errand)
{
	evtimer_add(errand->deadline, &(struct timeval){ .tv_sec = PATIENCE_SECONDS });
}

static void on_readable(int socket, short what, void *context);

static int launch(struct errand *errand)
{
	int socket, code = opener_ask(&errand->question, &socket);

	if (code)
		return code;
	errand->readable = event_new(event_get_base(errand->deadline), socket, EV_READ | EV_PERSIST,
				     on_readable, errand);
	if (!errand->readable) {
		close(socket);
		return refuse_for_memory();
	}
	errand->state = ERRAND_RUNNING;
	event_add(errand->readable, NULL);
	errand_progressed(errand);
	return 0;
}

static void launch_next(uid_t uid, enum opener_kind kind)
{
	for_each_safely(errand, &errands) {
		int code;

		if (errand->state != ERRAND_WAITING || !is_in_lane(errand, uid, kind))
			continue;
		code = launch(errand);
		if (!code)
			return;
		errand->report(errand->context, code, NULL);
	}
}

static void see_off(struct errand *errand)
{
	retire(errand);
	launch_next(errand->uid, errand->question.kind);
	if (!errand->report)
		free_errand(errand);
	else if (!errand->answered)
		errand->report(
			errand->context,
			refuse(RESOURCE,
			       "the daemon could run no process to open '%.512s'; raise its limit on tasks",
			       errand->path),
			NULL);
}

static void on_readable(int socket, short what, void *context)
{
	struct errand *errand = context;
	struct opener_answer answer;
	int code = opener_receive(socket, &answer);

	if (code == OPENER_GONE) {
		see_off(errand);
	} else if (errand->report) {
		errand->answered = true;
		errand->report(errand->context, code, &answer);
	} else if (!code) {
		close(answer.fd);
	}
}

static void on_deadline(int fd, short what, void *context)
{
	struct errand *errand = context;

	if (errand->state == ERRAND_WAITING)
		vn_error_set("'%.512s' has waited %d s behind %d other paths of this user",
			     errand->path, PATIENCE_SECONDS, MAX_RUNNING_IN_LANE);
	else
		vn_error_set("'%.512s' has stalled for %d s", errand->path, PATIENCE_SECONDS);
	vn_error_append("; look for a hung mount, or send the bytes themselves");
	errand->report(errand->context, NERR(TIMEOUT), NULL);
}

int errand_start(struct call *call, enum opener_kind kind, const char *path, bool to_write,
		 errand_report *report, void *context, struct errand **result)
{
	unsigned int ahead = count_in_lane(call->peer->uid, kind);
	size_t length = strlen(path);
	struct errand *errand;
	int code = 0;

	if (length >= PATH_MAX)
		return refuse(INVALID, "the path has %zu bytes; give one of at most %d", length,
			      PATH_MAX - 1);
	if (ahead == MAX_RUNNING_IN_LANE + MAX_WAITING_IN_LANE)
		return refuse(RESOURCE, "%u paths of this user are being opened; try again later",
			      ahead);
	errand = malloc(sizeof(*errand) + length + 1);
	if (!errand)
		return refuse_for_memory();
	*errand = (struct errand){
		.uid = call->peer->uid,
		.question = { kind, to_write, call->peer, errand->path },
		.report = report,
		.context = context,
		.deadline = evtimer_new(call->connection->server->events, on_deadline, errand),
	};
	memcpy(errand->path, path, length + 1);
	if (!errand->deadline) {
		free(errand);
		return refuse_for_memory();
	}
	TAILQ_INSERT_TAIL(&errands, errand, link);
	if (ahead < MAX_RUNNING_IN_LANE)
		code = launch(errand);
	else
		errand_progressed(errand);
	if (code)
		free_errand(errand);
	else
		*result = errand;
	return code;
}

void errand_end(struct errand *errand)
{
	if (!errand)
		return;
	if (errand->state != ERRAND_RUNNING) {
		free_errand(errand);
		return;
	}
	errand->report = NULL;
	evtimer_del(errand->deadline);
	shutdown(event_get_fd(errand->readable), SHUT_WR);
}

void errands_forget(void)
{
	for_each_safely(errand, &errands)
		free_errand(errand);
}
