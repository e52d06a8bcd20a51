/* SPDX-License-Identifier: MIT */
/*
 * AWS's status codes. What serves a request returns 0 or one of them, and leaves the
 * details in vn_error().
 */
#ifndef VN_RTD_STATUS_H
#define VN_RTD_STATUS_H

#include "common/error.h"
#include "protocol/neuron_rtd.pb-c.h"
#include "rpc/scratch.h"

#define NERR(name) NRT__NERR__NERR_##name
#define refuse(name, ...) vn_fail(NERR(name), __VA_ARGS__)
#define refuse_for_memory() refuse(RESOURCE, "out of host memory")

/* For a table of methods: NMGR("load", .request = ...) */
#define NMGR(...)                                      \
	{                                              \
		&nrt__nmgr_v1__descriptor, __VA_ARGS__ \
	}

/* Of an h_eg or h_nn, which a request may lack. */
#define id_of(handle) ((handle) ? (handle)->id : 0)

/* Of a libvneuron call, whose message it takes over. */
int status_of(int result);

/* Sends @response with @code as its status, if it has a field for one. */
void send_with_status(struct call *call, void *response, int code);
/* The same, and ends the call. */
void reply(struct call *call, void *response, int code);
/* The same, for a response with parts in @scratch, which it frees. */
void scratch_reply(struct scratch *scratch, struct call *call, void *response, int code);
/* With a response that has nothing else. */
void reply_status(struct call *call, int code);

/* Carries a message from a worker to the event loop. */
struct outcome {
	int code;
	char *details;
};

void outcome_set(struct outcome *outcome, int code);
/* Makes its details this thread's message. */
int outcome_get(const struct outcome *outcome);

#endif
