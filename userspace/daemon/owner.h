/* SPDX-License-Identifier: MIT */
/* Whose a group, a model or a mapping is. */
#ifndef VN_RTD_OWNER_H
#define VN_RTD_OWNER_H

#include "rpc/peer.h"

struct owner {
	uid_t uid;
	u64 session; /* or 0, and then it stays until it is freed by name */
};

/* NULL for want of memory. */
struct owner *owner_open_session(const struct peer *peer);
void owner_close_session(struct owner *owner);

/* Checks that @session, unless it is 0, is open and this user's. Returns a status code. */
int owner_for(const struct peer *peer, u64 session, struct owner *owner);

/* To another user a handle is as good as absent. Root is nobody's other user. */
static inline bool may_touch(uid_t uid, const struct owner *owner)
{
	return uid == owner->uid || !uid;
}

/* Whether it is among the things of @scope's session, or with no session, of its user. */
static inline bool is_within(const struct owner *owner, const struct owner *scope)
{
	return scope->session ? owner->session == scope->session : may_touch(scope->uid, owner);
}

#endif
