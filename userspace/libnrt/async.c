// SPDX-License-Identifier: MIT
/* Transfers and executions in the background. Each is the ordinary call, on handles of its own. */
#include <stdlib.h>

#include "libnrt/model.h"
#include "libnrt/tensor_set.h"
#include "libnrt/units.h"

/* Each side is a tensor, or else a buffer. */
struct transfer {
	struct rt_request request;
	struct nrt_tensor *source;
	struct nrt_tensor *target;
	void *buffer;
	size_t size;
};

struct execution {
	struct rt_request request;
	nrt_model_t *model;
	nrt_tensor_set_t *inputs;
	nrt_tensor_set_t *outputs;
};

static NRT_STATUS run_transfer(struct rt_request *request)
{
	const struct transfer *transfer = container_of(request, struct transfer, request);

	if (!transfer->source)
		return nrt_tensor_write(transfer->target, transfer->buffer, 0, transfer->size);
	if (!transfer->target)
		return nrt_tensor_read(transfer->source, transfer->buffer, 0, transfer->size);
	return nrt_tensor_copy(transfer->source, 0, transfer->target, 0, transfer->size);
}

static void release_transfer(struct rt_request *request)
{
	struct transfer *transfer = container_of(request, struct transfer, request);

	nrt_tensor_free(&transfer->source);
	nrt_tensor_free(&transfer->target);
	free(transfer);
}

static NRT_STATUS schedule_transfer(const struct rt_runtime *runtime, struct transfer given,
				    u64 source_offset, u64 target_offset, struct rt_order order)
{
	NRT_STATUS status = NRT_SUCCESS;
	struct transfer *transfer;

	if (!given.source + !given.target + !given.buffer > 1)
		return rt_null("a tensor or the buffer");
	transfer = malloc(sizeof(*transfer));
	if (!transfer)
		return rt_out_of_memory();
	*transfer = (struct transfer){ { run_transfer, release_transfer },
				       .buffer = given.buffer,
				       given.size };
	if (given.source)
		status = rt_tensor_hold(runtime, given.source, source_offset, given.size,
					&transfer->source);
	if (!status && given.target)
		status = rt_tensor_hold(runtime, given.target, target_offset, given.size,
					&transfer->target);
	order.core = (given.source ?: given.target)->core;
	if (!status)
		status = rt_schedule(runtime, order, &transfer->request);
	if (status)
		release_transfer(&transfer->request);
	return status;
}

NRT_STATUS nrta_tensor_write(nrt_tensor_t *tensor, const void *buffer, uint64_t offset,
			     uint64_t size, int queue, NRT_STATUS *result, nrta_seq_t *sequence)
{
	const struct transfer transfer = { .target = tensor,
					   .buffer = (void *)buffer,
					   .size = size };
	const struct rt_order order = { .unit = NRTA_XU_TENSOR_OP, queue, result, sequence };

	return rt_report(rt_with(runtime, schedule_transfer(runtime, transfer, 0, offset, order)));
}
RT_ALSO_VERSION_3(nrta_tensor_write);

NRT_STATUS nrta_tensor_read(void *buffer, nrt_tensor_t *tensor, uint64_t offset, uint64_t size,
			    int queue, NRT_STATUS *result, nrta_seq_t *sequence)
{
	const struct transfer transfer = { .source = tensor, .buffer = buffer, .size = size };
	const struct rt_order order = { .unit = NRTA_XU_TENSOR_OP, queue, result, sequence };

	return rt_report(rt_with(runtime, schedule_transfer(runtime, transfer, offset, 0, order)));
}
RT_ALSO_VERSION_3(nrta_tensor_read);

NRT_STATUS nrta_tensor_copy(nrt_tensor_t *source, uint64_t source_offset, nrt_tensor_t *target,
			    uint64_t target_offset, uint64_t size, int queue, NRT_STATUS *result,
			    nrta_seq_t *sequence)
{
	const struct transfer transfer = { .source = source, .target = target, .size = size };
	const struct rt_order order = { .unit = NRTA_XU_TENSOR_OP, queue, result, sequence };

	return rt_report(rt_with(runtime, schedule_transfer(runtime, transfer, source_offset,
							    target_offset, order)));
}
RT_ALSO_VERSION_3(nrta_tensor_copy);

static NRT_STATUS run_execution(struct rt_request *request)
{
	const struct execution *execution = container_of(request, struct execution, request);

	return nrt_execute(execution->model, execution->inputs, execution->outputs);
}

static void release_execution(struct rt_request *request)
{
	struct execution *execution = container_of(request, struct execution, request);

	rt_set_release(execution->inputs);
	rt_set_release(execution->outputs);
	free(execution);
}

static NRT_STATUS schedule_execution(const struct rt_runtime *runtime, const struct rt_model *model,
				     const nrt_tensor_set_t *inputs,
				     const nrt_tensor_set_t *outputs, struct rt_order order)
{
	struct execution *execution = malloc(sizeof(*execution));
	NRT_STATUS status;

	if (!execution)
		return rt_out_of_memory();
	*execution = (struct execution){ { run_execution, release_execution },
					 (nrt_model_t *)model->handle };
	order.core = model->first_core;
	status = rt_set_hold(runtime, inputs, &execution->inputs)	    ?:
			 rt_set_hold(runtime, outputs, &execution->outputs) ?:
			 rt_schedule(runtime, order, &execution->request);
	if (status)
		release_execution(&execution->request);
	return status;
}

NRT_STATUS nrta_execute_schedule(nrt_model_t *handle, const nrt_tensor_set_t *inputs,
				 nrt_tensor_set_t *outputs, int queue, NRT_STATUS *result,
				 nrta_seq_t *sequence)
{
	const struct rt_order order = { .unit = NRTA_XU_COMPUTE, queue, result, sequence };

	return rt_report(rt_with_model(model, handle,
				       rt_with(runtime, schedule_execution(runtime, model, inputs,
									   outputs, order))));
}
RT_ALSO_VERSION_3(nrta_execute_schedule);
