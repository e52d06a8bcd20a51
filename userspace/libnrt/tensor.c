// SPDX-License-Identifier: MIT
#include "libnrt/tensor.h"

#include <stdlib.h>
#include <string.h>

void rt_tensor_put(struct nrt_tensor *tensor)
{
	if (refcount_dec_and_test(&tensor->refs))
		free(tensor);
}

NRT_STATUS rt_tensor_check(const struct nrt_tensor *tensor, u64 epoch)
{
	if (!tensor->storage)
		return vn_fail(NRT_INVALID, "tensor '%s' has been freed; allocate another",
			       tensor->name);
	if (tensor->epoch != epoch)
		return vn_fail(
			NRT_INVALID,
			"tensor '%s' dates from before nrt_close(); free it and allocate another",
			tensor->name);
	return NRT_SUCCESS;
}

static NRT_STATUS check_place(const struct rt_runtime *runtime, nrt_tensor_placement_t placement,
			      int core)
{
	int lowest = placement == NRT_TENSOR_PLACEMENT_DEVICE ? 0 : -1;

	if ((unsigned int)placement > NRT_TENSOR_PLACEMENT_VIRTUAL)
		return vn_fail(
			NRT_INVALID,
			"%d is no placement; use NRT_TENSOR_PLACEMENT_DEVICE, _HOST or _VIRTUAL",
			placement);
	if (core < lowest || core >= (int)runtime->core_count)
		return vn_fail(
			NRT_INVALID,
			"there is no core %d; pass one of this process's, 0 to %u, or -1 for "
			"host memory",
			core, runtime->core_count - 1);
	return NRT_SUCCESS;
}

static NRT_STATUS allocate(const struct rt_runtime *runtime, nrt_tensor_placement_t placement,
			   int core, size_t size, const char *name, struct nrt_tensor **result)
{
	bool on_device = placement == NRT_TENSOR_PLACEMENT_DEVICE;
	NRT_STATUS status = check_place(runtime, placement, core);
	struct nrt_tensor *tensor;

	if (status)
		return status;
	if (!result)
		return rt_null("the place for the tensor");
	tensor = calloc(1, sizeof(*tensor) + strlen(name) + 1);
	if (!tensor)
		return rt_out_of_memory();
	refcount_set(&tensor->refs, 1);
	tensor->epoch = runtime->epoch;
	memcpy(tensor->name, name, strlen(name) + 1);

	status = rt_status(vneuron_tensor_alloc(runtime->machine,
						runtime->first_core + max(core, 0),
						on_device ? VNEURON_ON_DEVICE : VNEURON_ON_HOST,
						size, &tensor->storage));
	if (status) {
		free(tensor);
		return vn_fail_at(status, "tensor '%s'", name);
	}
	*result = tensor;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_tensor_allocate(nrt_tensor_placement_t placement, int core, size_t size,
			       const char *name, nrt_tensor_t **tensor)
{
	const struct rt_runtime *runtime;
	NRT_STATUS status = rt_enter(&runtime);

	if (!status) {
		status = allocate(runtime, placement, core, size, name ?: "(unnamed)", tensor);
		rt_leave();
	}
	return rt_report(status);
}

void nrt_tensor_free(nrt_tensor_t **tensor)
{
	if (!tensor || !*tensor)
		return;
	vneuron_tensor_free((*tensor)->storage);
	(*tensor)->storage = NULL;
	rt_tensor_put(*tensor);
	*tensor = NULL;
}

static NRT_STATUS locate(const struct rt_runtime *runtime, const struct nrt_tensor *tensor,
			 const void *buffer, size_t offset, size_t size, void **data)
{
	NRT_STATUS status;
	size_t limit;

	if (!tensor || !buffer)
		return rt_null(tensor ? "the buffer" : "the tensor");
	status = rt_tensor_check(tensor, runtime->epoch);
	if (status)
		return status;
	limit = vneuron_tensor_size(tensor->storage);
	if (offset > limit || size > limit - offset)
		return vn_fail(NRT_INVALID,
			       "%zu bytes at offset %zu do not fit in tensor '%s'; stay within its "
			       "%zu bytes",
			       size, offset, tensor->name, limit);
	*data = (char *)vneuron_tensor_data(tensor->storage) + offset;
	return NRT_SUCCESS;
}

/* A close takes the device's mappings away, so it must wait for the copy. */
static NRT_STATUS transfer(const struct nrt_tensor *tensor, void *out, const void *in,
			   size_t offset, size_t size)
{
	const struct rt_runtime *runtime;
	NRT_STATUS status = rt_enter(&runtime);
	void *data;

	if (status)
		return status;
	status = locate(runtime, tensor, out ?: in, offset, size, &data);
	if (!status)
		memcpy(out ?: data, in ?: data, size);
	rt_leave();
	return status;
}

NRT_STATUS nrt_tensor_read(const nrt_tensor_t *tensor, void *buffer, size_t offset, size_t size)
{
	return rt_report(transfer(tensor, buffer, NULL, offset, size));
}

NRT_STATUS nrt_tensor_write(nrt_tensor_t *tensor, const void *buffer, size_t offset, size_t size)
{
	return rt_report(transfer(tensor, NULL, buffer, offset, size));
}
