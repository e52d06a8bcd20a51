// SPDX-License-Identifier: MIT
#include "libvneuron/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

static int place_on_device(struct vneuron_tensor *tensor)
{
	int err = vn_arena_yield_to(&tensor->buffer, tensor->core, VNEURON_USE_TENSORS,
				    max_t(size_t, tensor->size, 1), true, "a tensor");

	tensor->data = tensor->buffer.mapping.data;
	tensor->binding.buffer = tensor->buffer.handle;
	return err;
}

static int place_on_host(struct vneuron_tensor *tensor)
{
	struct vn_piece piece;
	int err = vn_arena_take(tensor->core, tensor->size, &piece);

	if (err)
		return err;
	tensor->piece = piece;
	tensor->data = (char *)piece.chunk->buffer.mapping.data + piece.offset;
	tensor->binding.buffer = piece.chunk->buffer.handle;
	tensor->binding.offset = piece.offset;
	return 0;
}

static int new_tensor(struct vneuron *machine, unsigned int core, size_t size,
		      struct vneuron_tensor **result)
{
	struct vneuron_tensor *tensor = calloc(1, sizeof(*tensor));
	int err = tensor ? vn_core_get(machine, core, &tensor->core) : vn_out_of_memory();

	if (err) {
		free(tensor);
		return err;
	}
	refcount_set(&tensor->refs, 1);
	tensor->size = size;
	*result = tensor;
	return 0;
}

int vn_tensor_alloc_dirty(struct vneuron *machine, unsigned int core,
			  enum vneuron_placement placement, size_t size,
			  struct vneuron_tensor **result)
{
	struct vneuron_tensor *tensor;
	int err = new_tensor(machine, core, size, &tensor);

	if (err)
		return err;
	err = placement == VNEURON_ON_DEVICE ? place_on_device(tensor) : place_on_host(tensor);
	if (err) {
		vn_core_count_failure(tensor->core, err);
		vneuron_tensor_free(tensor);
		return err;
	}
	*result = tensor;
	return 0;
}

int vneuron_tensor_alloc(struct vneuron *machine, unsigned int core,
			 enum vneuron_placement placement, size_t size,
			 struct vneuron_tensor **result)
{
	int err;

	if (placement != VNEURON_ON_DEVICE && placement != VNEURON_ON_HOST)
		return vn_fail(-EINVAL,
			       "%d is no placement; use VNEURON_ON_DEVICE or VNEURON_ON_HOST",
			       placement);
	err = vn_tensor_alloc_dirty(machine, core, placement, size, result);
	if (!err && placement == VNEURON_ON_HOST)
		memset((*result)->data, 0, size);
	return err;
}

int vneuron_tensor_wrap(struct vneuron *machine, unsigned int core, void *data, size_t size,
			struct vneuron_tensor **result)
{
	int err;

	if (!data)
		return vn_fail(-EINVAL, "the memory to wrap is NULL; pass a buffer");
	err = new_tensor(machine, core, size, result);
	if (!err)
		(*result)->data = data;
	return err;
}

int vneuron_tensor_slice(struct vneuron_tensor *whole, size_t offset, size_t size,
			 struct vneuron_tensor **result)
{
	struct vneuron_tensor *slice;
	int err;

	if (offset > whole->size || size > whole->size - offset)
		return vn_fail(
			-EINVAL,
			"%zu bytes at offset %zu do not fit a tensor of %zu; take a smaller slice",
			size, offset, whole->size);
	err = new_tensor(whole->core->machine, whole->core->id, size, &slice);
	if (err)
		return err;

	slice->data = (char *)whole->data + offset;
	slice->binding = whole->binding;
	slice->binding.offset += offset;
	slice->whole = whole->whole ?: whole;
	refcount_inc(&slice->whole->refs);
	*result = slice;
	return 0;
}

void vneuron_tensor_free(struct vneuron_tensor *tensor)
{
	while (tensor && !vn_is_inherited(tensor->core->machine) &&
	       refcount_dec_and_test(&tensor->refs)) {
		struct vneuron_tensor *whole = tensor->whole;

		if (tensor->piece.chunk)
			vn_arena_give(tensor->core, &tensor->piece);
		vn_buffer_free(&tensor->buffer);
		vn_core_put(tensor->core);
		free(tensor);
		tensor = whole;
	}
}

int vneuron_tensor_check(const struct vneuron_tensor *tensor)
{
	const struct vneuron_tensor *whole = tensor->whole ?: tensor;
	int err = vn_machine_check(tensor->core->machine);

	if (err || !whole->buffer.handle)
		return err;
	return vn_core_check(tensor->core);
}

void *vneuron_tensor_data(const struct vneuron_tensor *tensor)
{
	return tensor->data;
}

size_t vneuron_tensor_size(const struct vneuron_tensor *tensor)
{
	return tensor->size;
}

uint32_t vneuron_tensor_buffer(const struct vneuron_tensor *tensor)
{
	return tensor->binding.buffer;
}
