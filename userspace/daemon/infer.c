// SPDX-License-Identifier: MIT
/* infer and infer_stream, which answer on the call that asked. */
#include <stdlib.h>

#include "daemon/inference.h"
#include "daemon/methods.h"
#include "rpc/server.h"

/* Responses that wait behind an unfinished one, or for a client that does not read. */
#define MAX_BACKLOG (2 * MAX_QUEUE_SIZE)
#define MAX_UNREAD_BYTES (2 * (size_t)WIRE_MAX_MESSAGE)
/* Of the budget, for each but the first in a pipeline: enough for the longest refusal. */
#define BACKLOG_CHARGE (5 << 10)

struct pipeline {
	struct inference_list inferences;
	unsigned int length;
	bool complete; /* no more will be added */
};

static void drop(struct pipeline *pipeline, struct inference *inference)
{
	TAILQ_REMOVE(&pipeline->inferences, inference, link);
	if (--pipeline->length)
		budget_give(BACKLOG_CHARGE);
	inference_abandon(inference);
}

/* In order, since nothing in a response says which request it is for. */
static void send_finished(struct call *call)
{
	struct pipeline *pipeline = call->state;

	for_each_safely(inference, &pipeline->inferences) {
		if (!inference->finished)
			return;
		inference_send(inference, call);
		drop(pipeline, inference);
	}
	if (pipeline->complete)
		call_end(call, GRPC_OK);
}

static void on_finish(struct inference *inference)
{
	send_finished(inference->call);
}

static void opened(struct call *call)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	call->state = pipeline;
	if (pipeline)
		TAILQ_INIT(&pipeline->inferences);
	else
		call_end(call, wire_out_of_memory());
}

static void add(struct call *call, const void *request)
{
	struct pipeline *pipeline = call->state;
	struct inference *inference;

	if (pipeline->length == MAX_BACKLOG ||
	    evbuffer_get_length(call->out.bytes) > MAX_UNREAD_BYTES) {
		call_end(call,
			 vn_fail(GRPC_RESOURCE_EXHAUSTED,
				 "too many responses are waiting; read them before sending more"));
		return;
	}
	inference = inference_start(call->peer, request, on_finish);
	if (!inference) {
		call_end(call, wire_out_of_memory());
		return;
	}
	inference->call = call;
	if (pipeline->length && !budget_take(BACKLOG_CHARGE)) {
		call_end(call, GRPC_RESOURCE_EXHAUSTED);
		inference_abandon(inference);
		return;
	}
	TAILQ_INSERT_TAIL(&pipeline->inferences, inference, link);
	pipeline->length++;
	send_finished(call);
}

static void add_last(struct call *call, const void *request)
{
	((struct pipeline *)call->state)->complete = true;
	add(call, request);
}

/* During a drain, the requests so far are answered, and the call is then dismissed. */
static void add_unless_draining(struct call *call, const void *request)
{
	if (!call->connection->server->draining)
		add(call, request);
}

static void finished(struct call *call)
{
	if (call->connection->server->draining)
		return;
	((struct pipeline *)call->state)->complete = true;
	send_finished(call);
}

static void closed(struct call *call)
{
	struct pipeline *pipeline = call->state;

	if (!pipeline)
		return;
	for_each_safely(inference, &pipeline->inferences)
		drop(pipeline, inference);
	free(pipeline);
}

const struct method infer_methods[] = {
	NMGR("infer", opened, add_last, .closed = closed),
	{ &nrt__nmgr_stream__descriptor, "infer_stream", opened, add_unless_draining, finished,
	  closed },
	{},
};
