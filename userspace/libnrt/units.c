// SPDX-License-Identifier: MIT
#include "libnrt/units.h"

#include <fcntl.h>
#include <pthread.h>

#include "libnrt/settings.h"

#define MAX_QUEUES 2
#define COUNT_BITS 48
#define COMPUTE_DEPTH "NEURON_RT_XU_COMPUTE_MAX_QUEUED_REQUESTS"
#define MAX_COMPUTE_DEPTH 63

static const struct {
	const char *name;
	int queues;
	u32 depth;
} kinds[] = {
	[NRTA_XU_TENSOR_OP] = { "tensors", 2, 65536 },
	[NRTA_XU_COMPUTE] = { "executions", 1, 8 },
	[NRTA_XU_COLLECTIVES] = { "collectives", 1, 65536 },
};

/* Guards the making of @queues. Each starts with its first use, and lasts until nrt_close(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rt_queue *queues[VN_MAX_LISTED_CORES * NRTA_XU_TYPE_NUM * MAX_QUEUES];

static NRT_STATUS create(nrta_xu_t unit, struct rt_queue **queue)
{
	u32 depth = kinds[unit].depth;

	if (unit == NRTA_XU_COMPUTE && (rt_read_number(COMPUTE_DEPTH, "requests", &depth) ||
					!depth || depth > MAX_COMPUTE_DEPTH))
		return vn_fail(NRT_INVALID, "set " COMPUTE_DEPTH " to a count from 1 to %d",
			       MAX_COMPUTE_DEPTH);
	return rt_queue_create(depth, true, queue);
}

/* Gives the queue's sequence number before its first request too. */
static NRT_STATUS find(const struct rt_runtime *runtime, struct rt_order order,
		       struct rt_queue **queue, nrta_seq_t *origin)
{
	NRT_STATUS status = rt_check_core(runtime, order.core);
	u64 index;

	if (status)
		return status;
	if ((unsigned int)order.unit >= NRTA_XU_TYPE_NUM)
		return vn_fail(NRT_INVALID, "there is no unit %d; pass an nrta_xu_t", order.unit);
	if (order.queue < 0 || order.queue >= kinds[order.unit].queues)
		return vn_fail(NRT_INVALID, "a core has no queue %d for %s; pass 0%s", order.queue,
			       kinds[order.unit].name, kinds[order.unit].queues > 1 ? " or 1" : "");
	index = (order.core * NRTA_XU_TYPE_NUM + order.unit) * MAX_QUEUES + order.queue;
	*origin = index << COUNT_BITS;
	pthread_mutex_lock(&lock);
	status = queues[index] ? NRT_SUCCESS : create(order.unit, &queues[index]);
	*queue = queues[index];
	pthread_mutex_unlock(&lock);
	return status;
}

static NRT_STATUS find_issued(nrta_seq_t sequence, struct rt_queue **queue, u64 *number)
{
	u64 index = sequence >> COUNT_BITS;

	pthread_mutex_lock(&lock);
	*queue = index < ARRAY_SIZE(queues) ? queues[index] : NULL;
	pthread_mutex_unlock(&lock);
	*number = sequence % BIT_ULL(COUNT_BITS);
	if (!*queue || *number > rt_queue_added(*queue))
		return vn_fail(
			NRT_INVALID,
			"no request has the sequence number %#llx; pass one that was given out",
			(u64)sequence);
	return NRT_SUCCESS;
}

NRT_STATUS rt_schedule(const struct rt_runtime *runtime, struct rt_order order,
		       struct rt_request *request)
{
	struct rt_queue *queue;
	nrta_seq_t origin;
	NRT_STATUS status;
	u64 number;

	request->result = order.result;
	status = find(runtime, order, &queue, &origin);
	if (!status)
		status = rt_queue_add(queue, request, &number);
	if (!status && order.sequence)
		*order.sequence = origin + number;
	return status;
}

void rt_retire_units(struct rt_queues *retired)
{
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		if (queues[i])
			rt_queue_retire(queues[i], retired, NULL, NULL);
		queues[i] = NULL;
	}
}

static NRT_STATUS is_completed(nrta_seq_t sequence, bool *answer)
{
	struct rt_queue *queue;
	u64 number;
	NRT_STATUS status = answer ? find_issued(sequence, &queue, &number) :
				     rt_null("the place for the answer");

	if (!status)
		*answer = number <= rt_queue_completed(queue);
	return status;
}

NRT_STATUS nrta_is_completed(nrta_seq_t sequence, bool *answer)
{
	return rt_report(rt_with(runtime, is_completed(sequence, answer)));
}
RT_ALSO_VERSION_3(nrta_is_completed);

static NRT_STATUS get_sequence(const struct rt_runtime *runtime, struct rt_order order)
{
	struct rt_queue *queue;
	nrta_seq_t origin;
	NRT_STATUS status = order.sequence ? find(runtime, order, &queue, &origin) :
					     rt_null("the place for the answer");

	if (!status)
		*order.sequence = origin + rt_queue_completed(queue);
	return status;
}

NRT_STATUS nrta_get_sequence(uint32_t core, nrta_xu_t unit, int queue, nrta_seq_t *sequence)
{
	const struct rt_order order = { core, unit, queue, .sequence = sequence };

	return rt_report(rt_with(runtime, get_sequence(runtime, order)));
}
RT_ALSO_VERSION_3(nrta_get_sequence);

static NRT_STATUS check_eventfd(int eventfd)
{
	if (eventfd >= 0 && fcntl(eventfd, F_GETFD) < 0)
		return vn_fail(NRT_INVALID, "%d is not an open descriptor; pass an eventfd, or -1",
			       eventfd);
	return NRT_SUCCESS;
}

static NRT_STATUS notify_of_request(nrta_seq_t sequence, int eventfd)
{
	struct rt_queue *queue;
	u64 number;
	NRT_STATUS status = check_eventfd(eventfd) ?: find_issued(sequence, &queue, &number);

	if (!status && !number)
		status = vn_fail(NRT_INVALID,
				 "%#llx comes before a queue's first request; pass a request's",
				 (u64)sequence);
	if (!status)
		rt_queue_notify(queue, number, eventfd);
	return status;
}

NRT_STATUS nrta_event_register_seq_id_completion(nrta_seq_t sequence, int eventfd)
{
	return rt_report(rt_with(runtime, notify_of_request(sequence, eventfd)));
}
RT_ALSO_VERSION_3(nrta_event_register_seq_id_completion);

static NRT_STATUS notify_of_each(const struct rt_runtime *runtime, struct rt_order order,
				 int eventfd)
{
	struct rt_queue *queue;
	nrta_seq_t origin;
	NRT_STATUS status = check_eventfd(eventfd) ?: find(runtime, order, &queue, &origin);

	if (!status)
		rt_queue_notify(queue, 0, eventfd);
	return status;
}

NRT_STATUS nrta_event_register_xu_completion(int core, nrta_xu_t unit, int queue, int eventfd)
{
	const struct rt_order order = { core, unit, queue };

	return rt_report(rt_with(runtime, notify_of_each(runtime, order, eventfd)));
}
RT_ALSO_VERSION_3(nrta_event_register_xu_completion);
