// SPDX-License-Identifier: MIT
/* The steps of a plan in which other ranks take part. */
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "libvneuron/job.h"
#include "libvneuron/outcome.h"
#include "libvneuron/world.h"

/* The one that has @rank, in a world of @size. */
static int find_group(const struct vneff *file, const struct vneff_step *step, u32 rank, u32 size,
		      u32 *group)
{
	const char *text = file->strings + step->collective.ranks;
	u32 members = step->collective.group_size ?: size;
	bool is_listed = *text, is_ours = false;

	if (members > size || (!is_listed && size % members))
		return vn_fail(
			-EINVAL,
			"the model has groups of %u ranks, and the world has %u; start a multiple of that",
			members, size);
	for (u32 i = 0; is_listed ? *text : i < size; i++) {
		u64 member = i;

		if (is_listed &&
		    (!vn_scan_number(&text, size - 1, &member) || (*text && *text++ != ',')))
			return vn_fail(
				-EINVAL,
				"the model names a rank that a world of %u lacks; start more",
				size);
		group[i % members] = member;
		is_ours |= member == rank;
		if (is_ours && i % members == members - 1)
			return (int)members;
	}
	return vn_fail(-EINVAL, "the model has no group with rank %u; list it among its ranks",
		       rank);
}

int vneuron_model_set_world(struct vneuron_model *model, struct vneuron_world *world,
			    unsigned int size)
{
	const struct vneff *file = &model->file;
	u32 group[VNEURON_MAX_RANKS];

	if (model->world || world->core != model->core)
		return vn_fail(
			-EINVAL,
			"the model has a world already, or is on another core; load it again there");
	if (size > world->size || world->rank >= size)
		return vn_fail(-EINVAL,
			       "rank %u of %u is no rank of a model for %u; give both one size",
			       world->rank, world->size, size);
	for (const struct vneff_step *step = file->steps; step < file->steps + file->step_count;
	     step++)
		if (vneff_is_collective(step) &&
		    find_group(file, step, world->rank, size, group) < 0)
			return -EINVAL;
	refcount_inc(&world->refs);
	model->world = world;
	model->world_size = size;
	return 0;
}

int vn_plan_check_world(const struct vneuron_model *model)
{
	if (model->has_collectives && !model->world)
		return vn_fail(
			-EINVAL,
			"the model has collectives, and so runs only as a rank of a job; "
			"load it with nrt_load_collectives(), or give 'vneuron run' its --rank");
	return 0;
}

void vn_plan_run_collective(struct vneuron_job *job, const struct vneff_step *step)
{
	static const u32 kinds[VNEFF_STEP_KINDS] = {
		[VNEFF_STEP_ALL_REDUCE] = VNEURON_ALL_REDUCE,
		[VNEFF_STEP_ALL_GATHER] = VNEURON_ALL_GATHER,
		[VNEFF_STEP_REDUCE_SCATTER] = VNEURON_REDUCE_SCATTER,
		[VNEFF_STEP_ALL_TO_ALL] = VNEURON_ALL_TO_ALL,
	};
	const struct vneuron_model *model = job->model;
	u8 *scratch = model->scratch->buffer.mapping.data;
	u32 group[VNEURON_MAX_RANKS];
	struct vneuron_collective collective = {
		.kind = kinds[step->kind],
		.dtype = step->collective.dtype,
		.count = step->count,
		.input = scratch + step->where,
		.output = scratch + step->collective.result,
		.function = step->collective.function,
		.group_size = find_group(&model->file, step, model->world->rank, model->world_size,
					 group),
		.group = group,
		.timeout_ms = job->timeout_ms,
	};
	int err = vneuron_world_run(model->world, &collective);

	if (err)
		vn_plan_fail(job, err);
}

/* Otherwise the others would wait, and then take this rank's next execution for the rest of this one. */
void vn_plan_give_up(const struct vneuron_job *job)
{
	const struct vneuron_model *model = job->model;

	if (!job->failure)
		vn_outcome_of(model, &job->completion, job->timeout_ms);
	vn_world_give_up(model->world, vn_fail_at(-ECONNRESET, "an execution failed on rank %u",
						  model->world->rank));
}
