// SPDX-License-Identifier: MIT
/*
 * A communicator is a world of two, whose rank 0 is the receiver. That listens on a port which
 * both can tell from the two cores' numbers, at its address on the way to the sender.
 */
#include "libnrt/sendrecv.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/address.h"
#include "libnrt/rank.h"
#include "libnrt/settings.h"
#include "libnrt/tensor.h"
#include "nrt/nrt_async_sendrecv.h"

#define MAX_COMMUNICATORS 64
#define MAX_PENDING 128
/* Above the ports that Linux hands out by itself, there is one for each pair of so many cores. */
#define FIRST_PORT 61440
#define PORTS_OF_A_CORE 64

enum { RECEIVER, SENDER };

/* A handle is a number that is never used twice, as a model's is. */
struct transfer {
	struct rt_request request;
	uintptr_t handle; /* 0 for a free place */
	struct communicator *communicator;
	struct nrt_tensor *tensor; /* NULL for the meeting */
	u64 number;		   /* in the queue, which has the last two until it is completed */
	NRT_STATUS status;
	u64 size;
};

struct communicator {
	int core;
	struct rt_rank rank;
	struct rt_queue *queue;
	struct transfer meeting; /* whose handle is the communicator's */
	struct transfer transfers[MAX_PENDING];
	TAILQ_ENTRY(communicator) link;
};

/* Guards the next three, and the transfers' handles. It is taken within rt_enter(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, communicator) communicators = TAILQ_HEAD_INITIALIZER(communicators);
static bool is_open[VN_MAX_LISTED_CORES];
static uintptr_t next_handle = 0x53520000;

#define locked(expression)                                      \
	rt_report(rt_with(runtime, ({                           \
				  NRT_STATUS locked_status;     \
                                                                \
				  pthread_mutex_lock(&lock);    \
				  locked_status = (expression); \
				  pthread_mutex_unlock(&lock);  \
				  locked_status;                \
			  })))

static NRT_STATUS check_open(int core)
{
	if (core < 0 || core >= VN_MAX_LISTED_CORES || !is_open[core])
		return vn_fail(NRT_FAILURE,
			       "core %d is not set up; call nrt_async_sendrecv_init() for it",
			       core);
	return NRT_SUCCESS;
}

static NRT_STATUS open_core(const struct rt_runtime *runtime, int core)
{
	for (unsigned int i = 0; i < runtime->cores.count; i++) {
		if ((int)runtime->cores.ids[i] != core)
			continue;
		if (is_open[core])
			return vn_fail(NRT_FAILURE, "core %d is set up already; close it first",
				       core);
		is_open[core] = true;
		return NRT_SUCCESS;
	}
	return vn_fail(NRT_FAILURE,
		       "this process does not hold the host's core %d; name one that it does",
		       core);
}

NRT_STATUS nrt_async_sendrecv_init(int core)
{
	return locked(open_core(runtime, core));
}

static void free_communicator(void *context)
{
	struct communicator *communicator = context;

	vneuron_world_free(communicator->rank.world);
	free(communicator);
}

static void retire(struct communicator *communicator, struct rt_queues *retired)
{
	TAILQ_REMOVE(&communicators, communicator, link);
	rt_queue_retire(communicator->queue, retired, free_communicator, communicator);
}

void rt_retire_communicators(struct rt_queues *retired)
{
	for_each_safely(communicator, &communicators)
		retire(communicator, retired);
	for (size_t core = 0; core < ARRAY_SIZE(is_open); core++)
		is_open[core] = false;
}

static NRT_STATUS close_core(int core)
{
	struct rt_queues retired = SLIST_HEAD_INITIALIZER();

	if (check_open(core))
		return NRT_FAILURE;
	for_each_safely(each, &communicators)
		if (each->core == core &&
		    rt_queue_completed(each->queue) < rt_queue_added(each->queue))
			return vn_fail(NRT_FAILURE,
				       "core %d has work under way; test it until it is done",
				       core);
	for_each_safely(each, &communicators)
		if (each->core == core)
			retire(each, &retired);
	rt_destroy_queues(&retired);
	is_open[core] = false;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_async_sendrecv_close(int core)
{
	return locked(close_core(core));
}

/* The sender may have less than the receiver has room for, so they compare sizes first. */
static NRT_STATUS move(struct transfer *transfer)
{
	const struct rt_rank *rank = &transfer->communicator->rank;
	void *data = vneuron_tensor_data(transfer->tensor->storage);
	u64 sizes[2];
	NRT_STATUS status = rt_rank_run(rank, (struct vneuron_collective){
						      VNEURON_ALL_GATHER, VNEURON_DTYPE_INT64, 1,
						      &transfer->size, sizes });

	if (status)
		return status;
	if (sizes[SENDER] > sizes[RECEIVER])
		return vn_fail(
			NRT_FAILURE,
			"%llu bytes were to be sent to room for %llu; receive as much as is sent",
			sizes[SENDER], sizes[RECEIVER]);
	transfer->size = min(transfer->size, sizes[SENDER]);
	return rt_rank_run(rank,
			   (struct vneuron_collective){
				   VNEURON_SEND_RECEIVE, VNEURON_DTYPE_UINT8, transfer->size, data,
				   data, .to = rank->number == SENDER ? RECEIVER : VNEURON_NO_RANK,
				   .from = rank->number == SENDER ? VNEURON_NO_RANK : SENDER });
}

static NRT_STATUS run(struct rt_request *request)
{
	struct transfer *transfer = container_of(request, struct transfer, request);
	NRT_STATUS status =
		transfer->tensor ?
			move(transfer) :
			rt_status(vneuron_world_join(transfer->communicator->rank.world));

	return rt_report_as("nrt_async_sendrecv",
			    !status || status == NRT_TIMEOUT ? status : NRT_FAILURE);
}

static void release(struct rt_request *request)
{
	nrt_tensor_free(&container_of(request, struct transfer, request)->tensor);
}

/* Takes over @tensor. */
static NRT_STATUS start(struct communicator *communicator, struct transfer *transfer,
			struct nrt_tensor *tensor, size_t size)
{
	*transfer = (struct transfer){ { run, release, &transfer->status },
				       next_handle++,
				       communicator,
				       tensor,
				       .size = size };
	return rt_queue_add(communicator->queue, &transfer->request, &transfer->number);
}

/* By @role, each with the port. Connecting a datagram socket sends nothing, and finds the route. */
static NRT_STATUS find_ends(const char *peer_ip, int role, int port, struct address *ends)
{
	struct address *own = &ends[role], *peer = &ends[!role];
	char text[INET6_ADDRSTRLEN + 16];
	int fd, err;

	snprintf(text, sizeof(text), "[%s]:%d", peer_ip, port);
	if (address_parse_tcp(peer, text))
		return vn_fail(NRT_FAILURE, "'%s' is no address; pass the peer's IP address",
			       peer_ip);
	*own = *peer;
	fd = socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	err = fd < 0 || connect(fd, &peer->any, peer->size) ||
	      getsockname(fd, &own->any, &own->size);
	if (err)
		vn_error_set("cannot reach %s: %m; pass an address to which this node has a route",
			     peer_ip);
	if (fd >= 0)
		close(fd);
	((struct sockaddr_in *)&own->any)->sin_port = htons(port);
	return err ? NRT_FAILURE : NRT_SUCCESS;
}

static NRT_STATUS make_world(const struct rt_runtime *runtime, struct communicator *communicator,
			     const char *peer_ip, int peer_core)
{
	int role = (int)communicator->rank.number, cores[2], port;
	struct address_text root;
	struct address ends[2];
	char job[sizeof(root) + 32];

	cores[role] = communicator->core;
	cores[!role] = peer_core;
	port = FIRST_PORT + cores[RECEIVER] % PORTS_OF_A_CORE * PORTS_OF_A_CORE +
	       cores[SENDER] % PORTS_OF_A_CORE;
	if (find_ends(peer_ip, role, port, ends))
		return NRT_FAILURE;
	root = address_text(&ends[RECEIVER]);
	snprintf(job, sizeof(job), "core %d of %s to core %d", cores[SENDER],
		 address_text(&ends[SENDER]).s, cores[RECEIVER]);
	return rt_status(vneuron_world_create(runtime->machine, communicator->core,
					      &(struct vneuron_rank){ role, 2, root.s, job,
								      rt_warn_of_waiting,
								      VNEURON_SHARE_PORT },
					      &communicator->rank.world));
}

static NRT_STATUS open_communicator(const struct rt_runtime *runtime, int role, const char *peer_ip,
				    int peer_core, int core, nrt_async_sendrecv_comm_t **handle)
{
	struct communicator *communicator;
	NRT_STATUS status;
	int count = 0;

	if (check_open(core))
		return NRT_FAILURE;
	if (!peer_ip || peer_core < 0 || !handle)
		return vn_fail(NRT_FAILURE,
			       "the peer or the place for the communicator is missing; pass both");
	TAILQ_FOREACH(communicator, &communicators, link)
		count += communicator->core == core;
	if (count == MAX_COMMUNICATORS)
		return vn_fail(NRT_RESOURCE, "core %d has its %d communicators; use another", core,
			       count);
	communicator = calloc(1, sizeof(*communicator));
	if (!communicator)
		return rt_out_of_memory();
	communicator->core = core;
	communicator->rank.number = role;
	status = rt_read_timeout(&communicator->rank.timeout_ms)	       ?:
			 make_world(runtime, communicator, peer_ip, peer_core) ?:
			 rt_queue_create(MAX_PENDING, false, &communicator->queue);
	if (status) {
		free_communicator(communicator);
		return status;
	}
	TAILQ_INSERT_TAIL(&communicators, communicator, link);
	status = start(communicator, &communicator->meeting, NULL, 0);
	*handle = (nrt_async_sendrecv_comm_t *)communicator->meeting.handle;
	return status;
}

NRT_STATUS nrt_async_sendrecv_connect(const char *peer_ip, int peer_core, int core,
				      nrt_async_sendrecv_comm_t **comm)
{
	return locked(open_communicator(runtime, SENDER, peer_ip, peer_core, core, comm));
}

NRT_STATUS nrt_async_sendrecv_accept(const char *peer_ip, int peer_core, int core,
				     nrt_async_sendrecv_comm_t **comm)
{
	return locked(open_communicator(runtime, RECEIVER, peer_ip, peer_core, core, comm));
}

static struct communicator *find_communicator(const nrt_async_sendrecv_comm_t *handle)
{
	for_each_safely(communicator, &communicators)
		if (communicator->meeting.handle == (uintptr_t)handle)
			return communicator;
	return vn_fail(NULL, "%p is no communicator; pass one that has not been closed",
		       (const void *)handle);
}

static NRT_STATUS test(const struct transfer *transfer, bool *done)
{
	if (!done)
		return vn_fail(NRT_FAILURE,
			       "the place for the answer is NULL; pass a valid pointer");
	*done = transfer->number <= rt_queue_completed(transfer->communicator->queue);
	if (*done && transfer->status)
		return vn_fail(transfer->status,
			       "it has failed; see the line that was logged then");
	return NRT_SUCCESS;
}

static NRT_STATUS test_communicator(const nrt_async_sendrecv_comm_t *handle, bool *done)
{
	const struct communicator *communicator = find_communicator(handle);

	return communicator ? test(&communicator->meeting, done) : NRT_INVALID_HANDLE;
}

NRT_STATUS nrt_async_sendrecv_test_comm(nrt_async_sendrecv_comm_t *comm, bool *done)
{
	return locked(test_communicator(comm, done));
}

/* With a handle of 0, a free place. */
static struct transfer *find_transfer(struct communicator *communicator, uintptr_t handle)
{
	for (size_t i = 0; i < MAX_PENDING; i++)
		if (communicator->transfers[i].handle == handle)
			return &communicator->transfers[i];
	return NULL;
}

static NRT_STATUS request_transfer(const struct rt_runtime *runtime, u32 role,
				   struct nrt_tensor *tensor, size_t offset, size_t length,
				   const nrt_async_sendrecv_comm_t *comm,
				   nrt_async_sendrecv_request_t **handle)
{
	struct communicator *communicator = find_communicator(comm);
	struct transfer *transfer;
	NRT_STATUS status;
	bool has_met;

	if (!communicator)
		return NRT_INVALID_HANDLE;
	if (communicator->rank.number != role || !handle)
		return vn_fail(
			NRT_FAILURE,
			"the communicator is for the other direction, or the request has no place; "
			"connect to send, and accept to receive");
	if (test(&communicator->meeting, &has_met) || !has_met)
		return vn_fail(NRT_FAILURE,
			       "the two ends have not met; test the communicator until it is done");
	transfer = find_transfer(communicator, 0);
	if (!transfer)
		return vn_fail(NRT_RESOURCE,
			       "the communicator has its %d requests; test one until it is done",
			       MAX_PENDING);
	if (rt_tensor_hold(runtime, tensor, offset, length, &tensor))
		return NRT_FAILURE;
	status = start(communicator, transfer, tensor, length);
	*handle = (nrt_async_sendrecv_request_t *)transfer->handle;
	return status;
}

NRT_STATUS nrt_async_sendrecv_send_tensor(nrt_tensor_t *tensor, size_t offset, size_t length,
					  nrt_async_sendrecv_comm_t *comm,
					  nrt_async_sendrecv_request_t **request)
{
	return locked(request_transfer(runtime, SENDER, tensor, offset, length, comm, request));
}

NRT_STATUS nrt_async_sendrecv_recv_tensor(nrt_tensor_t *tensor, size_t offset, size_t length,
					  nrt_async_sendrecv_comm_t *comm,
					  nrt_async_sendrecv_request_t **request)
{
	return locked(request_transfer(runtime, RECEIVER, tensor, offset, length, comm, request));
}

static NRT_STATUS test_transfer(const nrt_async_sendrecv_request_t *handle, bool *done,
				size_t *size)
{
	for_each_safely(communicator, &communicators) {
		struct transfer *transfer = handle ?
						    find_transfer(communicator, (uintptr_t)handle) :
						    NULL;
		NRT_STATUS status;

		if (!transfer)
			continue;
		status = test(transfer, done);
		if (done && *done)
			transfer->handle = 0;
		if (done && *done && size)
			*size = status ? 0 : transfer->size;
		return status;
	}
	return vn_fail(NRT_INVALID_HANDLE,
		       "%p is no request; pass one that has not been found done",
		       (const void *)handle);
}

NRT_STATUS nrt_async_sendrecv_test_request(nrt_async_sendrecv_request_t *request, bool *done,
					   size_t *size)
{
	return locked(test_transfer(request, done, size));
}

NRT_STATUS nrt_async_sendrecv_flush(int core)
{
	return locked(check_open(core));
}

NRT_STATUS nrt_async_sendrecv_get_max_num_communicators_per_lnc(int *count)
{
	return rt_report(rt_copy_out(count, sizeof(*count), NULL, &(int){ MAX_COMMUNICATORS },
				     sizeof(*count)));
}

NRT_STATUS nrt_async_sendrecv_get_max_num_pending_request(int *count)
{
	return rt_report(
		rt_copy_out(count, sizeof(*count), NULL, &(int){ MAX_PENDING }, sizeof(*count)));
}
