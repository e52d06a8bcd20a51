// SPDX-License-Identifier: MIT
#include "libnrt/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "libnrt/events.h"
#include "libnrt/pinned.h"

void rt_tensor_put(struct nrt_tensor *tensor)
{
	if (refcount_dec_and_test(&tensor->refs))
		free(tensor);
}

NRT_STATUS rt_tensor_check(const struct nrt_tensor *tensor, u64 epoch)
{
	if (tensor->freed)
		return vn_fail(NRT_INVALID, "tensor '%s' has been freed; allocate another",
			       tensor->name);
	if (!tensor->storage)
		return vn_fail(
			NRT_INVALID,
			"tensor '%s' has no memory; give it some with nrt_tensor_attach_buffer()",
			tensor->name);
	if (tensor->epoch != epoch)
		return vn_fail(
			NRT_INVALID,
			"tensor '%s' dates from before nrt_close(); free it and allocate another",
			tensor->name);
	return NRT_SUCCESS;
}

NRT_STATUS rt_tensor_check_range(const struct nrt_tensor *tensor, u64 epoch, size_t offset,
				 size_t size)
{
	NRT_STATUS status = tensor ? rt_tensor_check(tensor, epoch) : rt_null("the tensor");
	size_t limit;

	if (status)
		return status;
	limit = vneuron_tensor_size(tensor->storage);
	if (offset > limit || size > limit - offset)
		return vn_fail(NRT_INVALID,
			       "%zu bytes at offset %zu do not fit in tensor '%s'; stay within its "
			       "%zu bytes",
			       size, offset, tensor->name, limit);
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
	if (rt_need_cores(runtime, NRT_INVALID))
		return NRT_INVALID;
	if (core < lowest || core >= (int)runtime->cores.count)
		return vn_fail(
			NRT_INVALID,
			"there is no core %d; pass one of this process's, 0 to %u, or -1 for "
			"host memory",
			core, runtime->cores.count - 1);
	return NRT_SUCCESS;
}

/* Takes over @storage, which may be NULL, even if it fails. */
static NRT_STATUS create(const struct rt_runtime *runtime, struct vneuron_tensor *storage, int bank,
			 const char *name, struct nrt_tensor **result)
{
	struct nrt_tensor *tensor = result ? calloc(1, sizeof(*tensor) + strlen(name) + 1) : NULL;

	if (!tensor) {
		vneuron_tensor_free(storage);
		return result ? rt_out_of_memory() : rt_null("the place for the tensor");
	}
	refcount_set(&tensor->refs, 1);
	tensor->storage = storage;
	tensor->bank = bank;
	tensor->epoch = runtime->epoch;
	memcpy(tensor->name, name, strlen(name) + 1);
	*result = tensor;
	return NRT_SUCCESS;
}

static const char *or_unnamed(const char *name)
{
	return name ?: "(unnamed)";
}

/* A device's cores are shared out evenly among its banks, in order. */
static int bank_of(const struct rt_runtime *runtime, unsigned int id)
{
	return id * max(runtime->device.memory_banks, 1U) / runtime->device.core_count;
}

int rt_allocate_on_host(const struct rt_runtime *runtime, int core, size_t size,
			struct vneuron_tensor **storage)
{
	unsigned int end = core < 0 ? runtime->cores.count : core + 1U;
	int err = -ENODEV;

	for (unsigned int i = max(core, 0); i < end && err == -ENODEV; i++)
		err = vneuron_tensor_alloc(runtime->machine, runtime->cores.ids[i], VNEURON_ON_HOST,
					   size, storage);
	return err;
}

static NRT_STATUS allocate(const struct rt_runtime *runtime, nrt_tensor_placement_t placement,
			   int core, size_t size, const char *name, struct nrt_tensor **result)
{
	struct rt_event event = { RT_EVENT_ALLOCATE, max(core, 0), rt_event_start(), .size = size,
				  .name = name };
	NRT_STATUS status = check_place(runtime, placement, core);
	struct vneuron_tensor *storage = NULL;
	int bank = RT_ON_HOST, err;

	if (status)
		return status;
	if (placement == NRT_TENSOR_PLACEMENT_DEVICE) {
		bank = bank_of(runtime, runtime->cores.ids[core]);
		err = vneuron_tensor_alloc(runtime->machine, runtime->cores.ids[core],
					   VNEURON_ON_DEVICE, size, &storage);
	} else {
		err = rt_allocate_on_host(runtime, core, size, &storage);
	}
	status = rt_status(err);
	if (status)
		return vn_fail_at(status, "tensor '%s'", name);
	status = create(runtime, storage, bank, name, result);
	if (status)
		return status;
	(*result)->core = max(core, 0);
	rt_event_end(&event);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_tensor_allocate(nrt_tensor_placement_t placement, int core, size_t size,
			       const char *name, nrt_tensor_t **tensor)
{
	return rt_report(rt_with(runtime, allocate(runtime, placement, core, size, or_unnamed(name),
						   tensor)));
}

NRT_STATUS nrt_tensor_allocate_empty(const char *name, nrt_tensor_t **tensor)
{
	return rt_report(
		rt_with(runtime, create(runtime, NULL, RT_ON_HOST, or_unnamed(name), tensor)));
}

static NRT_STATUS slice(const struct rt_runtime *runtime, const struct nrt_tensor *whole,
			size_t offset, size_t size, const char *name, struct nrt_tensor **result)
{
	NRT_STATUS status = rt_tensor_check_range(whole, runtime->epoch, offset, size);
	struct vneuron_tensor *storage;

	if (!status)
		status = rt_status(vneuron_tensor_slice(whole->storage, offset, size, &storage));
	if (status)
		return status;
	status = create(runtime, storage, whole->bank, name, result);
	if (!status)
		(*result)->core = whole->core;
	return status;
}

NRT_STATUS rt_tensor_hold(const struct rt_runtime *runtime, const struct nrt_tensor *tensor,
			  size_t offset, size_t size, struct nrt_tensor **held)
{
	return slice(runtime, tensor, offset, size, tensor ? tensor->name : NULL, held);
}

NRT_STATUS nrt_tensor_allocate_slice(const nrt_tensor_t *whole, size_t offset, size_t size,
				     const char *name, nrt_tensor_t **tensor)
{
	return rt_report(
		rt_with(runtime, slice(runtime, whole, offset, size, or_unnamed(name), tensor)));
}

static NRT_STATUS attach(const struct rt_runtime *runtime, struct nrt_tensor *tensor, void *buffer,
			 size_t size)
{
	struct vneuron_tensor *storage;
	NRT_STATUS status;

	if (!tensor || !buffer)
		return rt_null(tensor ? "the buffer" : "the tensor");
	status = rt_need_cores(runtime, NRT_INVALID);
	if (!status)
		status = rt_wrap_buffer(runtime, buffer, size, &storage);
	if (status)
		return status;
	vneuron_tensor_free(tensor->storage);
	tensor->storage = storage;
	tensor->bank = RT_ON_HOST;
	tensor->epoch = runtime->epoch;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_tensor_attach_buffer(nrt_tensor_t *tensor, void *buffer, size_t size)
{
	return rt_report(rt_with(runtime, attach(runtime, tensor, buffer, size)));
}

size_t nrt_tensor_get_size(const nrt_tensor_t *tensor)
{
	if (!tensor)
		rt_report(rt_null("the tensor"));
	return tensor && tensor->storage ? vneuron_tensor_size(tensor->storage) : 0;
}

void nrt_tensor_free(nrt_tensor_t **tensor)
{
	if (!tensor || !*tensor)
		return;
	vneuron_tensor_free((*tensor)->storage);
	(*tensor)->storage = NULL;
	(*tensor)->freed = true;
	rt_tensor_put(*tensor);
	*tensor = NULL;
}
