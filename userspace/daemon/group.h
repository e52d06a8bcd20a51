/* SPDX-License-Identifier: MIT */
/* Runs of cores that a client has taken: AWS's EGs. */
#ifndef VN_RTD_GROUP_H
#define VN_RTD_GROUP_H

#include "daemon/devices.h"
#include "daemon/owner.h"

struct group {
	TAILQ_ENTRY(group) link;
	u32 id;
	struct owner owner;
	struct core *cores;
	unsigned int core_count;
	unsigned int model_count;
	bool implicit; /* it was made for one model, and goes with it */
};

/* These two return a status code. A @core_count of 0 takes the longest free run. */
int group_create(const struct owner *owner, unsigned int core_count, struct group **group);
int group_find(uid_t uid, u32 id, struct group **group);
/* Only of groups without models. */
void group_destroy(struct group *group);
void groups_release(const struct owner *scope);

#endif
