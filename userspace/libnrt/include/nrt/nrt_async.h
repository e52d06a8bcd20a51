/* SPDX-License-Identifier: MIT */
/*
 * Requests that run in the background. Each core has queues of three kinds. A queue runs its
 * requests in order, and nothing orders two queues.
 */
#ifndef VNEURON_NRT_ASYNC_H
#define VNEURON_NRT_ASYNC_H

#include "nrt.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nrta_xu {
	NRTA_XU_TENSOR_OP = 0,	 /* two queues */
	NRTA_XU_COMPUTE = 1,	 /* one */
	NRTA_XU_COLLECTIVES = 2, /* one */
	NRTA_XU_TYPE_NUM = 3
} nrta_xu_t;

/* Its top 16 bits name a queue, and the rest count that queue's requests from 1. */
typedef uint64_t nrta_seq_t;

/*
 * These five return whether the request was taken; NRT_QUEUE_FULL asks to try again. How it ended
 * is in *result, unless that is NULL, by the time that it shows as completed. Until then, a buffer
 * and @result must stay, while tensors and sets may be freed.
 */
NRT_STATUS nrta_tensor_write(nrt_tensor_t *tensor, const void *buffer, uint64_t offset,
			     uint64_t size, int queue, NRT_STATUS *result, nrta_seq_t *sequence);
NRT_STATUS nrta_tensor_read(void *buffer, nrt_tensor_t *tensor, uint64_t offset, uint64_t size,
			    int queue, NRT_STATUS *result, nrta_seq_t *sequence);
NRT_STATUS nrta_tensor_copy(nrt_tensor_t *source, uint64_t source_offset, nrt_tensor_t *target,
			    uint64_t target_offset, uint64_t size, int queue, NRT_STATUS *result,
			    nrta_seq_t *sequence);
NRT_STATUS nrta_execute_schedule(nrt_model_t *model, const nrt_tensor_set_t *inputs,
				 nrt_tensor_set_t *outputs, int queue, NRT_STATUS *result,
				 nrta_seq_t *sequence);
/* It takes over *context, and leaves NULL there. */
NRT_STATUS nrta_cc_schedule(nrt_cc_context_t **context, int queue, NRT_STATUS *result,
			    nrta_seq_t *sequence);

/*
 * A collective for each pair of an input and an output. Or else an all-gather has an output for
 * each rank of the group, or a reduce-scatter an input. nrt_cc_global_comm_init() comes first.
 */
NRT_STATUS nrta_cc_prepare(nrt_cc_comm_t *group, nrt_tensor_list_t *inputs,
			   nrt_tensor_list_t *outputs, nrt_dtype_t dtype, nrt_op_type_t reduction,
			   nrt_cc_op_type_t collective, nrt_cc_context_t **context);

NRT_STATUS nrta_is_completed(nrta_seq_t sequence, bool *is_completed);
/* The last that a queue has completed. */
NRT_STATUS nrta_get_sequence(uint32_t core, nrta_xu_t unit, int queue, nrta_seq_t *sequence);
/*
 * Adds 1 to an eventfd once a request has completed, or for each of a queue that completes. It
 * replaces the one before, and a negative one stands for none.
 */
NRT_STATUS nrta_event_register_seq_id_completion(nrta_seq_t sequence, int eventfd);
NRT_STATUS nrta_event_register_xu_completion(int core, nrta_xu_t unit, int queue, int eventfd);

#ifdef __cplusplus
}
#endif

#endif
