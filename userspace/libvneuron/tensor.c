// SPDX-License-Identifier: MIT
#include "libvneuron/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

static int place_on_device(struct vneuron_tensor *tensor)
{
	int err = vn_buffer_alloc(&tensor->buffer, tensor->core, VNEURON_USE_TENSORS,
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
	memset(tensor->data, 0, tensor->size);
	return 0;
}

int vneuron_tensor_alloc(struct vneuron *machine, unsigned int core,
			 enum vneuron_placement placement, size_t size,
			 struct vneuron_tensor **result)
{
	struct vneuron_tensor *tensor;
	int err;

	if (placement != VNEURON_ON_DEVICE && placement != VNEURON_ON_HOST)
		return vn_fail(-EINVAL,
			       "%d is no placement; use VNEURON_ON_DEVICE or VNEURON_ON_HOST",
			       placement);
	tensor = calloc(1, sizeof(*tensor));
	if (!tensor)
		return vn_out_of_memory();
	err = vn_core_get(machine, core, &tensor->core);
	if (err) {
		free(tensor);
		return err;
	}

	refcount_set(&tensor->refs, 1);
	tensor->size = size;
	err = placement == VNEURON_ON_DEVICE ? place_on_device(tensor) : place_on_host(tensor);
	if (err)
		vneuron_tensor_free(tensor);
	else
		*result = tensor;
	return err;
}

void vneuron_tensor_free(struct vneuron_tensor *tensor)
{
	if (!tensor || vn_is_inherited(tensor->core->machine) ||
	    !refcount_dec_and_test(&tensor->refs))
		return;
	if (tensor->piece.chunk)
		vn_arena_give(tensor->core, &tensor->piece);
	vn_buffer_free(&tensor->buffer);
	vn_core_put(tensor->core);
	free(tensor);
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
