// SPDX-License-Identifier: MIT
/* What follows from a model's tables. */
#include "model/vneff.h"

#include <string.h>

u32 vneff_stages(const struct vneff *model, struct vneff_stage *stages)
{
	struct vneff_stage stage = {};
	u32 count = 0;

	for (u32 i = 0; i <= model->step_count; i++) {
		u64 end;

		if (i < model->step_count && model->steps[i].kind != VNEFF_STEP_PASS)
			continue;
		end = i < model->step_count ? model->steps[i].pass.weights_start :
					      model->weights_size;
		stage.end_step = i;
		stage.weights_size = end - stage.weights_start;
		if (stages)
			stages[count] = stage;
		count++;
		stage = (struct vneff_stage){ i + 1, .weights_start = end };
	}
	return count;
}

u64 vneff_tensor_size(const struct vneff_tensor *tensor)
{
	u64 size = vneuron_dtype_size(tensor->dtype);

	for (u32 axis = 0; axis < tensor->rank; axis++)
		if (check_mul_overflow(size, tensor->dim[axis], &size))
			return UINT64_MAX;
	return size;
}

bool vneff_same_type_and_shape(const struct vneff_tensor *a, const struct vneff_tensor *b)
{
	return a->dtype == b->dtype && a->rank == b->rank &&
	       !memcmp(a->dim, b->dim, a->rank * sizeof(*a->dim));
}

bool vneff_same_states(const struct vneff *a, const struct vneff *b)
{
	if (a->state_count != b->state_count)
		return false;
	for (u32 i = 0; i < a->state_count; i++) {
		const struct vneff_tensor *ours = &a->states[i].tensor;
		const struct vneff_tensor *theirs = &b->states[i].tensor;

		if (!vneff_same_type_and_shape(ours, theirs) ||
		    strcmp(a->strings + ours->name, b->strings + theirs->name) != 0)
			return false;
	}
	return true;
}

void vneff_slot_sizes(const struct vneff *model, u32 bucket, u64 *sizes)
{
	*sizes++ = model->weights_size;
	*sizes++ = model->buckets[bucket].scratch_size;
	for (u32 i = 0; i < vneff_port_count(model); i++)
		*sizes++ = vneff_tensor_size(&vneff_ports(model, bucket)[i]);
	for (u32 i = 0; i < model->state_count; i++)
		*sizes++ = vneff_tensor_size(&model->states[i].tensor);
	if (vneff_borrows(model))
		*sizes = model->info->lender_size;
}

u64 vneff_scratch_size(const struct vneff *model)
{
	u64 size = 0;

	for (u32 i = 0; i < model->bucket_count; i++)
		size = max(size, model->buckets[i].scratch_size);
	return size;
}

static u64 in_granules(u64 size)
{
	return round_up(size, VNEURON_MEMORY_GRANULE);
}

u64 vneff_state_size(const struct vneff *model)
{
	u64 size = 0;

	for (u32 i = 0; i < model->state_count && !vneff_borrows(model); i++)
		size += in_granules(vneff_tensor_size(&model->states[i].tensor));
	return size;
}

u64 vneff_program_size(const struct vneff *model, const struct vneff_step *step)
{
	if (step->kind != VNEFF_STEP_RUN)
		return 0;
	return step->count * sizeof(struct vneuron_instruction) +
	       vneff_slot_count(model) * sizeof(u64);
}

u64 vneff_code_size(const struct vneff *model)
{
	u64 size = 0;

	for (u32 i = 0; i < model->step_count; i++)
		size += vneff_program_size(model, &model->steps[i]);
	return size;
}

u64 vneff_device_memory(const struct vneff *model)
{
	u64 size = in_granules(model->weights_size) +
		   vneff_stages(model, NULL) * in_granules(vneff_scratch_size(model)) +
		   vneff_state_size(model);

	for (u32 i = 0; i < model->step_count; i++)
		size += in_granules(vneff_program_size(model, &model->steps[i]));
	return size;
}
