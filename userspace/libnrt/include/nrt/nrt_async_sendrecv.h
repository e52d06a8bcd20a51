/* SPDX-License-Identifier: MIT */
/*
 * Sending tensors from one core to another, on any node and with no job around them. Here a core
 * has its number on the whole host, whichever are visible. No call waits.
 */
#ifndef VNEURON_NRT_ASYNC_SENDRECV_H
#define VNEURON_NRT_ASYNC_SENDRECV_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nrt_async_sendrecv_comm nrt_async_sendrecv_comm_t;
typedef struct nrt_async_sendrecv_request nrt_async_sendrecv_request_t;

NRT_STATUS nrt_async_sendrecv_init(int core);
/* Ends the core's communicators. It fails while any has work under way. */
NRT_STATUS nrt_async_sendrecv_close(int core);

/* The sender's end of a communicator, and the receiver's. */
NRT_STATUS nrt_async_sendrecv_connect(const char *peer_ip, int peer_core, int core,
				      nrt_async_sendrecv_comm_t **comm);
NRT_STATUS nrt_async_sendrecv_accept(const char *peer_ip, int peer_core, int core,
				     nrt_async_sendrecv_comm_t **comm);
/* Whether the two ends have met, which they must before a transfer. */
NRT_STATUS nrt_async_sendrecv_test_comm(nrt_async_sendrecv_comm_t *comm, bool *done);

/* Transfers pair up in order. The receiver may offer more room than is sent. */
NRT_STATUS nrt_async_sendrecv_send_tensor(nrt_tensor_t *tensor, size_t offset, size_t length,
					  nrt_async_sendrecv_comm_t *comm,
					  nrt_async_sendrecv_request_t **request);
NRT_STATUS nrt_async_sendrecv_recv_tensor(nrt_tensor_t *tensor, size_t offset, size_t length,
					  nrt_async_sendrecv_comm_t *comm,
					  nrt_async_sendrecv_request_t **request);
/* Once it is done or has failed, the request is no more. @size may be NULL. */
NRT_STATUS nrt_async_sendrecv_test_request(nrt_async_sendrecv_request_t *request, bool *done,
					   size_t *size);
/* What a request has received is in memory already. */
NRT_STATUS nrt_async_sendrecv_flush(int core);

NRT_STATUS nrt_async_sendrecv_get_max_num_communicators_per_lnc(int *count);
/* Of one communicator. */
NRT_STATUS nrt_async_sendrecv_get_max_num_pending_request(int *count);

#ifdef __cplusplus
}
#endif

#endif
