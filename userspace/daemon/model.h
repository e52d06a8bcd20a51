/* SPDX-License-Identifier: MIT */
/* Loaded models: AWS's NNs. Each runs on the first core of its group. */
#ifndef VN_RTD_MODEL_H
#define VN_RTD_MODEL_H

#include "daemon/group.h"

#define MAX_MODELS 1024

enum model_state {
	MODEL_LOADING,
	MODEL_STANDBY,
	MODEL_READY,
	MODEL_FAILED,
};

struct model {
	TAILQ_ENTRY(model) link;
	unsigned int refs; /* the list's, and one for each task */
	u32 id;
	struct owner owner;
	struct group *group; /* NULL once it is removed; workers read this too */
	u32 group_id;	     /* even then */
	struct core *core;
	enum model_state state;
	struct vneuron_model *loaded;
	unsigned int queue_size;
	unsigned int unfinished;
};

TAILQ_HEAD(model_list, model);
extern struct model_list models;

/* These return a status code. Without a @group, the model gets one of its own. */
int model_create(const struct owner *owner, struct group *group, struct model **model);
int model_find(uid_t uid, u32 id, struct model **model);
int model_refuse_failed(const struct model *model);

void model_put(struct model *model);
/* It leaves at once, with its queue. What is running keeps the memory until it ends. */
void model_remove(struct model *model);
/* The models and groups within @scope, and any other model in such a group. */
void models_release(const struct owner *scope);

#endif
