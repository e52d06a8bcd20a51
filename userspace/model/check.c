// SPDX-License-Identifier: MIT
/* A checksum is no signature, so the tables are not believed until they agree with each other. */
#include <string.h>

#include "model/format.h"

static bool is_name(const struct vneff *model, u32 name)
{
	return name < model->strings_size;
}

static bool counts_agree(const struct vneff *model)
{
	const struct vneff_info *info = model->info;

	return model->info_count == 1 && model->strings_size &&
	       !model->strings[model->strings_size - 1] && is_name(model, info->name) &&
	       is_name(model, info->producer) &&
	       (u64)info->input_count + info->output_count + model->state_count +
			       vneff_borrows(model) <=
		       VNEFF_MAX_TENSORS &&
	       model->bucket_count && model->bucket_count <= VNEFF_MAX_BUCKETS &&
	       model->tensor_count == model->bucket_count * vneff_port_count(model) &&
	       model->step_count <= VNEFF_MAX_STEPS &&
	       model->label_count == model->instruction_count &&
	       model->weights_size <= VNEFF_MAX_SIZE &&
	       info->lender_size <= (vneff_borrows(model) ? VNEFF_MAX_SIZE : 0);
}

static bool is_tensor(const struct vneff *model, const struct vneff_tensor *tensor)
{
	return is_name(model, tensor->name) && vneuron_dtype_size(tensor->dtype) && !tensor->pad &&
	       tensor->rank <= VNEFF_MAX_RANK && vneff_tensor_size(tensor) <= VNEFF_MAX_SIZE;
}

static bool records_are_sound(const struct vneff *model)
{
	for (u32 i = 0; i < model->tensor_count; i++) {
		const struct vneff_tensor *tensor = &model->tensors[i];
		const struct vneff_tensor *first = &model->tensors[i % vneff_port_count(model)];

		/* Buckets differ in their shapes alone. */
		if (!is_tensor(model, tensor) || tensor->name != first->name ||
		    tensor->dtype != first->dtype)
			return false;
	}
	for (u32 i = 0; i < model->state_count; i++) {
		const struct vneff_state *state = &model->states[i];

		if (!is_tensor(model, &state->tensor) || !is_name(model, state->output) ||
		    state->pad)
			return false;
	}
	for (u32 i = 0; i < model->label_count; i++)
		if (!is_name(model, model->labels[i]))
			return false;
	for (u32 i = 0; i < model->constant_count; i++) {
		const struct vneff_constant *constant = &model->constants[i];

		if (constant->offset > model->weights_size ||
		    constant->size > model->weights_size - constant->offset)
			return false;
	}
	return true;
}

static bool fits_scratch(const struct vneff_bucket *bucket, u64 start, u64 size)
{
	return start <= bucket->scratch_size && size <= bucket->scratch_size - start;
}

/* Whether its ranks and its function make sense is found when it runs, as for any caller's. */
static bool is_collective(const struct vneff *model, const struct vneff_bucket *bucket,
			  const struct vneff_step *step)
{
	const struct vneff_collective *collective = &step->collective;
	u64 block = (u64)step->count * vneuron_dtype_size(collective->dtype);
	u64 all = step->kind == VNEFF_STEP_ALL_REDUCE ? block : block * collective->group_size;

	return all && is_name(model, collective->ranks) &&
	       fits_scratch(bucket, step->where,
			    step->kind == VNEFF_STEP_ALL_GATHER ? block : all) &&
	       fits_scratch(bucket, collective->result,
			    step->kind == VNEFF_STEP_REDUCE_SCATTER ? block : all);
}

/*
 * Programs follow each other, from instruction @next on, so that no small file can have
 * one loaded many times over. A plan need not end: the timeout sees to that.
 */
static bool is_step(const struct vneff *model, const struct vneff_bucket *bucket,
		    const struct vneff_step *step, u32 index, u64 *next)
{
	if (vneff_is_collective(step))
		return is_collective(model, bucket, step);
	if (step->kind == VNEFF_STEP_PASS)
		return !step->count && fits_scratch(bucket, step->where, step->pass.size);
	if (memchr_inv(&step->collective, 0, sizeof(step->collective)))
		return false;
	if (step->kind == VNEFF_STEP_RUN) {
		if (step->where != *next || step->count > VNEURON_MAX_INSTRUCTIONS)
			return false;
		*next += step->count;
		return true;
	}
	if (step->where >= bucket->scratch_size)
		return false;
	if (step->kind == VNEFF_STEP_SKIP)
		return step->count < bucket->step_count - index;
	/* Only a program hears of a reset, a close or a cancellation, so each turn must run one. */
	return step->count <= index && (step - step->count)->kind == VNEFF_STEP_RUN;
}

static bool plans_are_sound(const struct vneff *model)
{
	u64 instructions = 0;
	u32 steps = 0;

	for (u32 i = 0; i < model->bucket_count; i++) {
		const struct vneff_bucket *bucket = &model->buckets[i];

		if (!is_name(model, bucket->name) || bucket->scratch_size > VNEFF_MAX_SIZE ||
		    bucket->pad || bucket->first_step != steps || !bucket->step_count ||
		    bucket->step_count > model->step_count - steps ||
		    model->steps[steps].kind != VNEFF_STEP_RUN)
			return false;
		for (u32 index = 0; index < bucket->step_count; index++)
			if (!is_step(model, bucket, &model->steps[steps++], index, &instructions))
				return false;
	}
	return steps == model->step_count && instructions == model->instruction_count;
}

/* A pipeline is one straight plan, of a program for each stage. */
static bool stages_are_sound(const struct vneff *model)
{
	u32 count = vneff_stages(model, NULL);
	u64 start = 0;

	if (count == 1)
		return true;
	if (count > VNEFF_MAX_STAGES || model->step_count != 2 * count - 1 ||
	    model->bucket_count > 1 || model->state_count || vneff_borrows(model))
		return false;
	for (u32 i = 1; i < model->step_count; i += 2) {
		const struct vneff_step *step = &model->steps[i];

		if (step->kind != VNEFF_STEP_PASS || step[1].kind != VNEFF_STEP_RUN ||
		    step->pass.weights_start < start || step->pass.weights_start % VNEFF_BLOCK_SIZE)
			return false;
		start = step->pass.weights_start;
	}
	return start <= model->weights_size;
}

int vneff_check_tables(const struct vneff *model)
{
	if (!counts_agree(model))
		return vneff_contradiction();
	for (u32 i = 0; i < model->step_count; i++)
		if (model->steps[i].kind >= VNEFF_STEP_KINDS)
			return vneff_too_new("a step of kind %u in its plan", model->steps[i].kind);
	if (!records_are_sound(model) || !plans_are_sound(model) || !stages_are_sound(model))
		return vneff_contradiction();
	return 0;
}
