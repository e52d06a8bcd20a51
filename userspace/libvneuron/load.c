// SPDX-License-Identifier: MIT
/* From a file to a model on a core, and back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "libvneuron/arena.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/model.h"
#include "libvneuron/walker.h"

#define for_each_stage(stage, model) \
	for (struct vneuron_model *stage = model; stage; stage = stage->next)

struct request {
	struct vneuron *machine;
	const unsigned int *cores;
	unsigned int count;
	struct vneff_file file;
	const struct vneuron_model *lender;
};

static struct vneuron_port port_of(const struct vneff *file, const struct vneff_tensor *tensor,
				   u32 name)
{
	return (struct vneuron_port){
		.name = file->strings + name,
		.shape = tensor->dim,
		.size = vneff_tensor_size(tensor),
		.rank = tensor->rank,
		.dtype = tensor->dtype,
	};
}

static int describe_ports(struct vneuron_model *model)
{
	const struct vneff *file = &model->file;
	struct vneuron_port *port;

	port = calloc(file->tensor_count + 2 * file->state_count + 1, sizeof(*port));
	if (!port)
		return vn_out_of_memory();
	model->ports = port;
	model->port_count = vneff_port_count(file);
	for (u32 i = 0; i < file->tensor_count; i++)
		*port++ = port_of(file, &file->tensors[i], file->tensors[i].name);
	for (u32 i = 0; i < file->state_count; i++)
		*port++ = port_of(file, &file->states[i].tensor, file->states[i].tensor.name);
	for (u32 i = 0; i < file->state_count; i++)
		*port++ = port_of(file, &file->states[i].tensor, file->states[i].output);

	/* The ports of a file that was checked cannot add up to more than this holds. */
	for (u32 bucket = 0; bucket < file->bucket_count; bucket++) {
		s64 sum = 0;

		for (u32 i = 0; i < model->port_count; i++)
			sum += (s64)vn_model_ports(model, bucket)[i].size;
		model->port_bytes = max(model->port_bytes, sum);
	}
	vn_arena_expect(model->core, model->port_bytes);
	return 0;
}

static int borrow(struct vneuron_model *model, const struct vneuron_model *lender)
{
	const struct vneff_info *info = model->file.info;
	struct vn_weights *weights = NULL;

	if (!vneff_borrows(&model->file))
		return 0;
	if (lender && lender->core == model->core)
		weights = lender->borrowed ?: lender->weights;
	if (!weights || memcmp(weights->uuid, info->lender, sizeof(info->lender)) != 0)
		return vn_fail(-EINVAL,
			       "the model borrows its weights from the one with the id %s; load it "
			       "beside that one with vneuron_model_load_file(), or compile it "
			       "without --borrow",
			       vn_uuid_text(info->lender).s);
	if (weights->size != info->lender_size || !vneff_same_states(&model->file, &lender->file))
		return vn_fail(-EBADMSG,
			       "the model is damaged: it does not fit the one whose weights "
			       "it borrows; make a new one with 'vneuron compile'");
	refcount_inc(&weights->refs);
	model->borrowed = weights;
	return 0;
}

static int needs_newer_driver(const struct vneuron_model *model)
{
	return vn_fail(-EPROTONOSUPPORT,
		       "the model, made by %s, has instructions that driver %s lacks; upgrade the "
		       "driver, or compile the model with that version",
		       model->file.strings + model->file.info->producer,
		       model->core->node->info.driver_version);
}

static int explain_rejection(const struct vneuron_model *model, u32 reject, u32 instruction)
{
	static const char *const reasons[] = {
		[VNEURON_REJECT_RESERVED] = "sets an unused field",
		[VNEURON_REJECT_SHAPE] = "has a shape beyond the device's limits",
		[VNEURON_REJECT_DTYPE] = "has an operand of the wrong type",
		[VNEURON_REJECT_LAYOUT] = "has an operand in the wrong layout",
		[VNEURON_REJECT_BOUNDS] = "reaches outside its memory",
	};

	/* A driver that lacks an instruction's flags finds fault with whatever they change. */
	if (reject >= ARRAY_SIZE(reasons) || !reasons[reject] ||
	    model->file.instructions[instruction].flags)
		return needs_newer_driver(model);
	return vn_fail(-EBADMSG,
		       "the device refused the model: instruction %u (%s) %s; make a new one with "
		       "'vneuron compile'",
		       instruction, vn_model_label(model, instruction), reasons[reject]);
}

static int load_program(struct vneuron_model *model, u32 index, const u64 *slot_sizes)
{
	const struct vneff *file = &model->file;
	const struct vneff_step *step = &file->steps[index];
	struct drm_vneuron_program_load args = {
		.instructions = (uintptr_t)file->instructions +
				step->where * sizeof(*file->instructions),
		.slot_sizes = (uintptr_t)slot_sizes,
		.instruction_count = step->count,
		.slot_count = vneff_slot_count(file),
		.core = model->core->local,
	};
	int err = vn_command(model->core->node, PROGRAM_LOAD, &args);

	if (err == -ENOEXEC)
		return explain_rejection(model, args.reject,
					 step->where + args.rejected_instruction);
	if (err)
		return vn_diagnose_memory(err, model->core, vneff_program_size(file, step),
					  "the model's code");
	model->programs[index] = args.handle;
	return 0;
}

static bool runs_program(const struct vneuron_model *stage, u32 step)
{
	return step >= stage->stage.first_step && step < stage->stage.end_step &&
	       stage->file.steps[step].kind == VNEFF_STEP_RUN;
}

static int load_programs(struct vneuron_model *stage)
{
	const struct drm_vneuron_device_info *device = &stage->core->node->info;
	const struct vneff *file = &stage->file;
	u64 slot_sizes[VNEURON_MAX_SLOTS];
	int err = 0;

	if ((file->info->opcodes & ~device->opcodes) || (file->info->layouts & ~device->layouts))
		return needs_newer_driver(stage);
	for (u32 bucket = 0; bucket < file->bucket_count && !err; bucket++) {
		u32 first = file->buckets[bucket].first_step;

		vneff_slot_sizes(file, bucket, slot_sizes);
		slot_sizes[VNEFF_SLOT_CONSTANTS] = stage->stage.weights_size;
		for (u32 i = first; i < first + file->buckets[bucket].step_count && !err; i++)
			if (runs_program(stage, i))
				err = load_program(stage, i, slot_sizes);
	}
	return err;
}

static int load_scratch(struct vneuron_model *model)
{
	const struct vneff *file = &model->file;

	return vn_scratch_get(model->core, model->borrowed ?: model->weights,
			      vneff_scratch_size(file), file->step_count > file->bucket_count,
			      &model->scratch);
}

static int load_weights(struct vneuron_model *model, const struct vneff_file *file)
{
	void *places[VNEFF_MAX_STAGES] = {}, **place = places;
	int err;

	for_each_stage(stage, model)
	{
		err = vn_weights_alloc(stage->core, &stage->file, stage->stage.weights_size, &stage->weights) ?:
			      load_scratch(stage);
		if (err)
			return err;
		*place++ = stage->weights->buffer.mapping.data;
	}
	err = vneff_read_weights(&model->file, file, places, model->core->node->info.threads);
	for_each_stage(stage, model) vn_buffer_unmap(&stage->weights->buffer);
	return err;
}

/* For the tools. A model that they cannot list works all the same. */
static void label(const struct vneuron_model *model)
{
	const struct vneff *file = &model->file;
	struct drm_vneuron_label args = {
		.model.program = model->programs[model->stage.first_step],
		.model.constants_size = round_up(model->stage.weights_size, VNEURON_MEMORY_GRANULE),
		.model.scratch_size = round_up(vneff_scratch_size(file), VNEURON_MEMORY_GRANULE),
	};

	memcpy(args.model.uuid, file->uuid, sizeof(args.model.uuid));
	snprintf(args.model.name, sizeof(args.model.name), "%s", vneuron_model_name(model));
	vn_command(model->core->node, LABEL, &args);
}

static int attach_to_core(struct vneuron_model *model)
{
	struct vn_core *core = model->core;
	int err = 0;

	pthread_mutex_lock(&core->lock);
	if (!core->channel)
		err = vn_channel_create(core, &core->channel);
	if (!err && !core->walker)
		err = vn_walker_create(core->channel, &core->walker);
	model->channel = core->channel;
	model->walker = core->walker;
	pthread_mutex_unlock(&core->lock);
	return err;
}

static int new_stage(struct vneuron *machine, unsigned int id, struct vneuron_model **result)
{
	struct vn_core *core;
	int err = vn_core_get(machine, id, &core);

	if (err)
		return err;
	*result = calloc(1, sizeof(**result));
	if (!*result) {
		vn_core_count_failure(core, -ENOMEM);
		vn_core_put(core);
		return vn_out_of_memory();
	}
	refcount_set(&(*result)->refs, 1);
	pthread_mutex_init(&(*result)->trace.lock, NULL);
	(*result)->core = core;
	return 0;
}

static int add_stages(struct vneuron_model *model, const struct request *request)
{
	struct vneff_stage stages[VNEFF_MAX_STAGES];
	u32 count = vneff_stages(&model->file, stages);
	struct vneuron_model *last = model;

	if (count != request->count)
		return vn_fail(
			count > request->count ? -E2BIG : -EINVAL,
			"the model is for %u core%s, and is given %u; load it with libnrt or 'vneuron run', "
			"or compile it with --cores %u",
			count, count > 1 ? "s" : "", request->count, request->count);
	model->programs = calloc(model->file.step_count, sizeof(*model->programs));
	if (!model->programs)
		return vn_out_of_memory();
	model->stage = stages[0];
	for (u32 i = 1; i < count; i++, last = last->next) {
		int err = 0;

		for (u32 other = 0; other < i; other++)
			if (request->cores[other] == request->cores[i])
				err = vn_fail(-EINVAL,
					      "two stages are given core %u; give each its own",
					      request->cores[i]);
		err = err ?: new_stage(request->machine, request->cores[i], &last->next);
		if (err)
			return err;
		last->next->file = model->file;
		last->next->programs = model->programs;
		last->next->stage = stages[i];
	}
	return 0;
}

static int load(struct vneuron_model *model, const struct request *request)
{
	void *instructions;
	int err = vneff_read(&model->file, &request->file) ?:
			  add_stages(model, request)	   ?:
			  describe_ports(model)		   ?:
							     borrow(model, request->lender);

	instructions = model->file.instructions;
	for_each_stage(stage, model)
	{
		err = err ?: load_programs(stage);
		stage->file.instructions = NULL;
	}
	free(instructions);
	err = err ?: load_weights(model, &request->file);
	for (u32 i = 0; i < model->file.step_count; i++)
		model->has_collectives |= vneff_is_collective(&model->file.steps[i]);
	for (struct vneuron_model *stage = model; stage && !err; stage = stage->next) {
		label(stage);
		err = attach_to_core(stage);
	}
	return err;
}

static int new_model(const struct request *request, struct vneuron_model **result)
{
	struct vneuron_model *model;
	int err = request->count ?
			  new_stage(request->machine, request->cores[0], &model) :
			  vn_fail(-EINVAL, "the model is given no core; pass one for each stage");

	if (err)
		return err;
	err = load(model, request);
	if (err) {
		vn_core_count_failure(model->core, err);
		vneuron_model_unload(model);
		return err;
	}
	*result = model;
	return 0;
}

static int find_file(struct vneff_file *file, const void *vneff, size_t size, int fd)
{
	*file = vneff_in_memory(vneff, size);
	return vneff ? 0 : vneff_in_file(file, fd);
}

int vneuron_model_load(struct vneuron *machine, unsigned int core, const void *vneff, size_t size,
		       struct vneuron_model **model)
{
	return new_model(&(struct request){ machine, &core, 1, vneff_in_memory(vneff, size) },
			 model);
}

int vneuron_model_load_file(struct vneuron *machine, unsigned int core, int fd,
			    const struct vneuron_model *lender, struct vneuron_model **model)
{
	struct request request = { machine, &core, 1, .lender = lender };

	return vneff_in_file(&request.file, fd) ?: new_model(&request, model);
}

int vneuron_model_load_stages(struct vneuron *machine, const unsigned int *cores,
			      unsigned int count, const void *vneff, size_t size, int fd,
			      struct vneuron_model **model)
{
	struct request request = { machine, cores, count };

	return find_file(&request.file, vneff, size, fd) ?: new_model(&request, model);
}

int vneuron_count_stages(const void *vneff, size_t size, int fd)
{
	struct vneff_file file;
	struct vneff tables;
	int result = find_file(&file, vneff, size, fd) ?: vneff_read(&tables, &file);

	if (result)
		return result;
	result = (int)vneff_stages(&tables, NULL);
	vneff_free(&tables);
	return result;
}

static void free_stage(struct vneuron_model *stage)
{
	for (u32 i = stage->stage.first_step; i < stage->stage.end_step; i++)
		if (stage->programs[i])
			vn_node_destroy(stage->core->node, stage->programs[i]);
	vn_scratch_put(stage->core, stage->scratch);
	vn_weights_put(stage->weights);
	vn_weights_put(stage->borrowed);
	vn_arena_expect(stage->core, -stage->port_bytes);
	vn_core_put(stage->core);
	pthread_mutex_destroy(&stage->trace.lock);
}

void vneuron_model_unload(struct vneuron_model *model)
{
	if (!model || vn_is_inherited(model->core->machine) || !refcount_dec_and_test(&model->refs))
		return;
	vneuron_world_free(model->world);
	for (struct vneuron_model *stage = model->next, *next; stage; stage = next) {
		next = stage->next;
		free_stage(stage);
		free(stage);
	}
	free_stage(model);
	free(model->trace.words);
	free(model->programs);
	free(model->ports);
	vneff_free(&model->file);
	free(model);
}
