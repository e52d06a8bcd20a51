/* SPDX-License-Identifier: MIT */
/* One inference, from its request to its response, whichever method asked for it. */
#ifndef VN_RTD_INFERENCE_H
#define VN_RTD_INFERENCE_H

#include "daemon/model.h"
#include "daemon/status.h"

struct slot {
	char *name;	 /* of an output, which outlives the model */
	struct shm *shm; /* that it is to be read from or written to */
	struct shm *aim; /* that is to take its place; the worker never looks at this */
	bool is_state;
	bool delivered; /* to @shm, and so it is left out of the response */
};

struct inference {
	struct task task;
	struct model *model; /* until it has finished */
	bool finished;
	bool abandoned; /* the worker reads this too */
	struct outcome outcome;
	struct drm_vneuron_completion completion;
	u64 began_ns;

	/* For whoever started it. */
	TAILQ_ENTRY(inference) link;
	void (*on_finish)(struct inference *inference);
	struct call *call;
	struct peer *poster;
	u64 cookie;

	/* The inputs, and then the outputs. Each ends with the states, which have a tensor if named. */
	unsigned int bucket;
	unsigned int input_count;
	unsigned int count;
	struct vneuron_tensor **tensors;
	struct slot *slots;
};

TAILQ_HEAD(inference_list, inference);

/* NULL for want of memory. One that is refused has finished at once, and gets no @on_finish. */
struct inference *inference_start(const struct peer *peer, const Nrt__InferRequest *request,
				  void (*on_finish)(struct inference *inference));
/* Names shared memory for more outputs, at any time. Returns a status code, as the next does. */
int inference_aim(struct inference *inference, uid_t uid, Nrt__InferIo *const *outputs,
		  size_t count);
/* Once it has finished: writes them there. */
int inference_redirect(struct inference *inference);
void inference_unaim(struct inference *inference);
void inference_send(const struct inference *inference, struct call *call);
/* Frees it, now or once its worker has let go. It gets no more @on_finish. */
void inference_abandon(struct inference *inference);

#endif
