// SPDX-License-Identifier: MIT
/* Moving a tensor's bytes. */
#include <string.h>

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

static NRT_STATUS read_out(const struct rt_runtime *runtime, const struct nrt_tensor *tensor,
			   void *buffer, size_t offset, size_t size)
{
	void *data;
	NRT_STATUS status = locate(runtime, tensor, offset, size, &data);

	if (status)
		return status;
	return move(buffer, data, size);
}

NRT_STATUS nrt_tensor_read(const nrt_tensor_t *tensor, void *buffer, size_t offset, size_t size)
{
	return rt_report(rt_with(runtime, read_out(runtime, tensor, buffer, offset, size)));
}

static NRT_STATUS write_in(const struct rt_runtime *runtime, const struct nrt_tensor *tensor,
			   const void *buffer, size_t offset, size_t size)
{
	void *data;
	NRT_STATUS status = locate(runtime, tensor, offset, size, &data);

	if (status)
		return status;
	return move(data, buffer, size);
}

NRT_STATUS nrt_tensor_write(nrt_tensor_t *tensor, const void *buffer, size_t offset, size_t size)
{
	return rt_report(rt_with(runtime, write_in(runtime, tensor, buffer, offset, size)));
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
