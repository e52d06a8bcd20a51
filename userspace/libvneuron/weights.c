// SPDX-License-Identifier: MIT
#include "libvneuron/weights.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "libvneuron/arena.h"

int vn_weights_alloc(struct vn_core *core, const struct vneff *model, u64 size,
		     struct vn_weights **result)
{
	u32 state_count = vneff_borrows(model) ? 0 : model->state_count;
	struct vn_weights *weights =
		calloc(1, sizeof(*weights) + state_count * sizeof(*weights->states));
	int err;

	if (!weights)
		return vn_out_of_memory();
	refcount_set(&weights->refs, 1);
	memcpy(weights->uuid, model->uuid, sizeof(weights->uuid));
	weights->size = size;
	weights->state_count = state_count;
	*result = weights;

	err = vn_arena_yield_to(&weights->buffer, core, VNEURON_USE_CONSTANTS, weights->size, true,
				"the model's weights");
	for (u32 i = 0; i < state_count && !err; i++)
		err = vn_arena_yield_to(&weights->states[i], core, VNEURON_USE_TENSORS,
					vneff_tensor_size(&model->states[i].tensor), true,
					"the model's state");
	return err;
}

void vn_weights_drop_states(struct vn_weights *weights)
{
	while (weights->state_count)
		vn_buffer_free(&weights->states[--weights->state_count]);
}

void vn_weights_put(struct vn_weights *weights)
{
	if (!weights || !refcount_dec_and_test(&weights->refs))
		return;
	vn_buffer_free(&weights->buffer);
	vn_weights_drop_states(weights);
	free(weights);
}
