// SPDX-License-Identifier: MIT
/* A session is a call that stays open, so it ends with its client however that ends. */
#include <stdlib.h>

#include "daemon/methods.h"
#include "daemon/model.h"
#include "daemon/shm.h"

struct session {
	TAILQ_ENTRY(session) link;
	struct owner owner;
};

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);

int owner_for(const struct peer *peer, u64 id, struct owner *owner)
{
	struct session *session;

	*owner = (struct owner){ peer->uid, id };
	if (!id)
		return 0;
	TAILQ_FOREACH(session, &sessions, link)
		if (session->owner.session == id && session->owner.uid == peer->uid)
			return 0;
	return refuse(INVALID_HANDLE, "this user has no session %llu; keep its stream open", id);
}

static Nrt__Version runtime_version(void)
{
	Nrt__Version version = NRT__VERSION__INIT;
	char *dot;

	version.full_version = VNEURON_VERSION;
	version.major_num = strtoul(VNEURON_VERSION, &dot, 10);
	version.minor_num = strtoul(dot + 1, NULL, 10);
	return version;
}

static void open_session(struct call *call)
{
	Nrt__SessionMonitorResponse response = NRT__SESSION_MONITOR_RESPONSE__INIT;
	struct session *session = malloc(sizeof(*session));
	Nrt__Version version = runtime_version();
	static u64 last_id;

	if (!session) {
		call_end(call, wire_out_of_memory());
		return;
	}
	session->owner = (struct owner){ call->peer->uid, ++last_id };
	TAILQ_INSERT_TAIL(&sessions, session, link);
	call->state = session;
	response.session_id = session->owner.session;
	response.runtime_version = &version;
	call_send(call, &response);
}

static void close_session(struct call *call)
{
	struct session *session = call->state;

	if (!session)
		return;
	call->state = NULL;
	TAILQ_REMOVE(&sessions, session, link);
	models_release(&session->owner);
	shm_release(&session->owner);
	free(session);
	call_end(call, GRPC_OK);
}

static void get_version(struct call *call, const void *request)
{
	Nrt__GetVersionResponse response = NRT__GET_VERSION_RESPONSE__INIT;
	Nrt__Version version = runtime_version();

	response.runtime_version = &version;
	reply(call, &response, 0);
}

const struct method session_methods[] = {
	{ &nrt__nmgr_session_manager__descriptor, "session_monitor", .opened = open_session,
	  .finished = close_session, .closed = close_session },
	NMGR("get_version", .request = get_version),
	{},
};
