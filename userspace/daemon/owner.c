// SPDX-License-Identifier: MIT
#include "daemon/owner.h"

#include <stdlib.h>

#include "daemon/ids.h"
#include "daemon/status.h"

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
	return refuse(INVALID_HANDLE,
		      "this user has no session %llu; " MAYBE_RESTARTED
		      ", so open another, and keep its stream open",
		      id);
}

struct owner *owner_open_session(const struct peer *peer)
{
	struct session *session = malloc(sizeof(*session));

	if (!session)
		return NULL;
	session->owner = (struct owner){ peer->uid, ids_next_serial() };
	TAILQ_INSERT_TAIL(&sessions, session, link);
	return &session->owner;
}

void owner_close_session(struct owner *owner)
{
	struct session *session = container_of(owner, struct session, owner);

	TAILQ_REMOVE(&sessions, session, link);
	free(session);
}
