// SPDX-License-Identifier: MIT
#include "daemon/post.h"

#include "daemon/ids.h"
#include "daemon/inference.h"
#include "daemon/methods.h"

static struct inference_list posted = TAILQ_HEAD_INITIALIZER(posted);

static void drop(struct inference *inference)
{
	TAILQ_REMOVE(&posted, inference, link);
	inference->poster->held_count--;
	inference_abandon(inference);
}

static void stop_waiting(struct call *call)
{
	struct inference *inference = call->state;

	if (!inference)
		return;
	inference_unaim(inference);
	inference->call = NULL;
	call->state = NULL;
}

void post_forget(struct peer *poster)
{
	for_each_safely(inference, &posted) {
		struct call *call = inference->call;

		if (inference->poster != poster)
			continue;
		if (call) {
			stop_waiting(call);
			reply_status(
				call,
				refuse(INFER_CANCELLED,
				       "the connection that posted it has closed; keep that open"));
		}
		drop(inference);
	}
}

bool post_has_results(void)
{
	return !TAILQ_EMPTY(&posted);
}

/* A request that is at fault leaves the result for a better one. */
static void collect(struct inference *inference, struct call *call)
{
	int code = inference_redirect(inference);

	if (code)
		reply_status(call, code);
	else
		inference_send(inference, call);
	call_end(call, GRPC_OK);
	stop_waiting(call);
	if (!code && call->code == GRPC_OK)
		drop(inference);
}

static void on_finish(struct inference *inference)
{
	if (inference->call)
		collect(inference, inference->call);
}

static int add(struct peer *peer, const Nrt__InferRequest *request, uint64_t *cookie)
{
	struct inference *inference;

	if (peer->held_count == MAX_COOKIES)
		return refuse(QUEUE_FULL, "this connection has %d cookies; wait for some of them",
			      MAX_COOKIES);
	inference = inference_start(peer, request, on_finish);
	if (!inference)
		return refuse_for_memory();
	if (inference->finished) {
		int code = outcome_get(&inference->outcome);

		inference_abandon(inference);
		return code;
	}
	*cookie = inference->cookie = ids_next_serial();
	inference->poster = peer;
	peer->held_count++;
	TAILQ_INSERT_TAIL(&posted, inference, link);
	return 0;
}

static void post(struct call *call, const void *request)
{
	Nrt__InferPostResponse response = NRT__INFER_POST_RESPONSE__INIT;

	reply(call, &response, add(call->peer, request, &response.cookie));
}

static int find(uid_t uid, u64 cookie, struct inference **result)
{
	struct inference *inference;

	TAILQ_FOREACH(inference, &posted, link) {
		*result = inference;
		if (inference->cookie == cookie && inference->poster->uid == uid)
			return 0;
	}
	return refuse(
		INVALID_HANDLE,
		"this user has no cookie %llu; each gives its result once, and " MAYBE_RESTARTED
		", so post the inference again",
		cookie);
}

static int find_unclaimed(uid_t uid, u64 cookie, struct inference **inference)
{
	int code = find(uid, cookie, inference);

	if (!code && (*inference)->call)
		return refuse(INVALID, "another call is waiting for cookie %llu", cookie);
	return code;
}

static void ask(struct call *call, const Nrt__InferWaitRequest *request, bool waits)
{
	struct inference *inference;
	int code = find_unclaimed(call->peer->uid, request->cookie, &inference);

	if (!code && !inference->finished && !waits)
		code = refuse(INFER_PENDING, "the inference is under way; ask again");
	if (!code)
		code = inference_aim(inference, call->peer->uid, request->shm_ofmap,
				     request->n_shm_ofmap);
	if (code) {
		reply_status(call, code);
	} else if (inference->finished) {
		collect(inference, call);
	} else {
		call->state = inference;
		inference->call = call;
	}
}

static void infer_wait(struct call *call, const void *request)
{
	ask(call, request, true);
}

static void infer_poll(struct call *call, const void *request)
{
	ask(call, request, false);
}

static void check_completion(struct call *call, const void *message)
{
	Nrt__InferCheckCompletionResponse response = NRT__INFER_CHECK_COMPLETION_RESPONSE__INIT;
	const Nrt__InferCheckCompletionRequest *request = message;
	uint64_t finished[MAX_COOKIES];
	int code = 0;

	if (request->n_cookie > MAX_COOKIES)
		code = refuse(INVALID, "ask for at most %d cookies at once", MAX_COOKIES);
	for (size_t i = 0; i < request->n_cookie && !code; i++) {
		struct inference *inference;

		code = find(call->peer->uid, request->cookie[i], &inference);
		if (!code && inference->finished)
			finished[response.n_cookie++] = inference->cookie;
	}
	response.cookie = finished;
	reply(call, &response, code);
}

const struct method post_methods[] = {
	NMGR("infer_post", .request = post),
	NMGR("infer_wait", .request = infer_wait, .closed = stop_waiting, .while_draining = true),
	NMGR("infer_poll", .request = infer_poll, .while_draining = true),
	NMGR("infer_check_completion", .request = check_completion, .while_draining = true),
	{},
};
