// SPDX-License-Identifier: MIT
/* Moving a tensor's bytes. */
#include <string.h>

#include "libnrt/events.h"
#include "libnrt/tensor.h"
#include "nrt/nrt_experimental.h"

static NRT_STATUS locate(const struct rt_runtime *runtime, const struct nrt_tensor *tensor,
			 size_t offset, size_t size, void **data)
{
	NRT_STATUS status = rt_tensor_check_range(tensor, runtime->epoch, offset, size);

	if (status)
		return status;
	status = rt_status(vneuron_tensor_check(tensor->storage));
	if (status)
		return vn_fail_at(status, "tensor '%s'", tensor->name);
	*data = (char *)vneuron_tensor_data(tensor->storage) + offset;
	return NRT_SUCCESS;
}

/* The caller's buffer may be the tensor's own memory, attached or from nrt_tensor_get_va(). */
static NRT_STATUS move(void *to, const void *from, size_t size)
{
	if (!to || !from)
		return rt_null("the buffer");
	memmove(to, from, size);
	return NRT_SUCCESS;
}

/* @direction is RT_EVENT_READ or RT_EVENT_WRITE. */
static NRT_STATUS transfer(const struct rt_runtime *runtime, enum rt_event_type direction,
			   const struct nrt_tensor *tensor, const nrt_tensor_batch_op_t *op)
{
	u64 start_ns = rt_event_start();
	void *data;
	NRT_STATUS status = locate(runtime, tensor, op->offset, op->size, &data);

	if (status)
		return status;
	status = direction == RT_EVENT_READ ? move(op->buffer, data, op->size) :
					      move(data, op->buffer, op->size);
	if (!status && start_ns)
		rt_event_end(&(struct rt_event){ direction, tensor->core, start_ns,
						 .size = op->size, .name = tensor->name });
	return status;
}

NRT_STATUS nrt_tensor_read(const nrt_tensor_t *tensor, void *buffer, size_t offset, size_t size)
{
	const nrt_tensor_batch_op_t op = { offset, size, buffer };

	return rt_report(rt_with(runtime, transfer(runtime, RT_EVENT_READ, tensor, &op)));
}

NRT_STATUS nrt_tensor_write(nrt_tensor_t *tensor, const void *buffer, size_t offset, size_t size)
{
	const nrt_tensor_batch_op_t op = { offset, size, (void *)buffer };

	return rt_report(rt_with(runtime, transfer(runtime, RT_EVENT_WRITE, tensor, &op)));
}

static NRT_STATUS check_batch(const struct rt_runtime *runtime, const nrt_tensor_batch_t *batch)
{
	if (batch->num_ops && !batch->ops)
		return rt_null("the array of operations");
	for (u32 i = 0; i < batch->num_ops; i++) {
		const nrt_tensor_batch_op_t *op = &batch->ops[i];
		NRT_STATUS status = op->buffer ?
					    rt_tensor_check_range(batch->tensor, runtime->epoch,
								  op->offset, op->size) :
					    rt_null("the buffer");

		if (status)
			return vn_fail_at(status, "operation %u", i);
	}
	return NRT_SUCCESS;
}

static NRT_STATUS transfer_batches(const struct rt_runtime *runtime, enum rt_event_type direction,
				   const nrt_tensor_batch_t *batches, u64 count)
{
	NRT_STATUS status = NRT_SUCCESS;

	if (count && !batches)
		return rt_null("the array of batches");
	/* So that a mistake in one leaves all of the tensors as they were. */
	for (u64 i = 0; i < count; i++) {
		status = check_batch(runtime, &batches[i]);
		if (status)
			return vn_fail_at(status, "batch %llu", i);
	}
	for (u64 i = 0; i < count && !status; i++)
		for (u32 j = 0; j < batches[i].num_ops && !status; j++)
			status = transfer(runtime, direction, batches[i].tensor,
					  &batches[i].ops[j]);
	return status;
}

/* Neither may read @unsafe: programs built for AWS's 2.34 do not pass it. */
NRT_STATUS nrt_tensor_read_batch(const nrt_tensor_batch_t *batches, uint64_t count, bool unsafe)
{
	return rt_report(
		rt_with(runtime, transfer_batches(runtime, RT_EVENT_READ, batches, count)));
}

NRT_STATUS nrt_tensor_write_batch(const nrt_tensor_batch_t *batches, uint64_t count, bool unsafe)
{
	return rt_report(
		rt_with(runtime, transfer_batches(runtime, RT_EVENT_WRITE, batches, count)));
}

NRT_STATUS nrt_memcpy_to_device(void *to, const void *from, size_t size)
{
	return rt_report(rt_with(runtime, move(to, from, size)));
}

/* The address of a lost tensor stays usable, which is kinder than NULL to those who do not look. */
void *nrt_tensor_get_va(const nrt_tensor_t *tensor)
{
	if (rt_report(rt_with(runtime, rt_tensor_check_range(tensor, runtime->epoch, 0, 0))))
		return NULL;
	return vneuron_tensor_data(tensor->storage);
}

static NRT_STATUS fill(const struct rt_runtime *runtime, struct nrt_tensor *tensor, size_t offset,
		       int value, size_t size)
{
	void *data;
	NRT_STATUS status = locate(runtime, tensor, offset, size, &data);

	if (!status)
		memset(data, value, size);
	return status;
}

NRT_STATUS nrt_tensor_memset(nrt_tensor_t *tensor, uint64_t offset, int value, size_t size)
{
	return rt_report(rt_with(runtime, fill(runtime, tensor, offset, value, size)));
}

static NRT_STATUS copy(const struct rt_runtime *runtime, const struct nrt_tensor *source,
		       size_t source_offset, struct nrt_tensor *target, size_t target_offset,
		       size_t size)
{
	void *from, *to;
	NRT_STATUS status = locate(runtime, source, source_offset, size, &from);

	if (!status)
		status = locate(runtime, target, target_offset, size, &to);
	if (status)
		return status;
	/* It would work here, and then fail on the hardware. */
	if (source->bank != RT_ON_HOST && target->bank != RT_ON_HOST &&
	    source->bank != target->bank)
		return vn_fail(NRT_INVALID,
			       "tensors '%s' and '%s' lie in different banks of device memory; "
			       "allocate them on one core, or copy through the host",
			       source->name, target->name);
	return move(to, from, size);
}

NRT_STATUS nrt_tensor_copy(const nrt_tensor_t *source, size_t source_offset, nrt_tensor_t *target,
			   size_t target_offset, size_t size)
{
	return rt_report(rt_with(runtime, copy(runtime, source, source_offset, target,
					       target_offset, size)));
}
