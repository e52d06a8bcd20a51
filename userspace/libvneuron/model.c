// SPDX-License-Identifier: MIT
#include "libvneuron/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libvneuron/arena.h"
#include "libvneuron/channel.h"
#include "libvneuron/diagnose.h"

const char *vn_model_label(const struct vneuron_model *model, u32 instruction)
{
	return instruction < model->instruction_count ?
		       model->strings + model->labels[instruction] :
		       "its end";
}

/* Copies what must outlive the caller's bytes. */
static int describe(struct vneuron_model *model, const struct vneff *file)
{
	const struct vneff_header *header = &file->header;

	model->strings = malloc(header->strings_size);
	model->labels = calloc(header->instruction_count + 1, sizeof(*model->labels));
	if (!model->strings || !model->labels)
		return vn_out_of_memory();
	memcpy(model->strings, file->strings, header->strings_size);
	memcpy(model->labels, file->labels, header->instruction_count * sizeof(*model->labels));
	memcpy(model->uuid, header->checksum, sizeof(model->uuid));
	model->name = model->strings + header->name;
	model->instruction_count = header->instruction_count;
	model->input_count = header->input_count;
	model->port_count = vneff_tensor_count(file);

	for (u32 i = 0; i < model->port_count; i++) {
		struct vn_port *port = &model->ports[i];

		port->record = vneff_tensor(file, i);
		port->public = (struct vneuron_port){
			.name = model->strings + port->record.name,
			.shape = port->record.dim,
			.size = vneff_tensor_size(&port->record),
			.rank = port->record.rank,
			.dtype = port->record.dtype,
		};
	}
	return 0;
}

/* The ports of a file that was parsed cannot add up to more than this holds. */
static s64 port_bytes(const struct vneuron_model *model)
{
	s64 sum = 0;

	for (u32 i = 0; i < model->port_count; i++)
		sum += (s64)model->ports[i].public.size;
	return sum;
}

static int needs_newer_driver(const struct vneuron_model *model, const struct vneff *file)
{
	return vn_fail(-EPROTONOSUPPORT,
		       "the model, made by %s, has instructions that driver %s lacks; upgrade the "
		       "driver, or compile the model with that version",
		       file->strings + file->header.producer,
		       model->core->node->info.driver_version);
}

static int explain_rejection(const struct vneuron_model *model, const struct vneff *file,
			     const struct drm_vneuron_program_load *args)
{
	static const char *const reasons[] = {
		[VNEURON_REJECT_RESERVED] = "sets an unused field",
		[VNEURON_REJECT_SHAPE] = "has a shape beyond the device's limits",
		[VNEURON_REJECT_DTYPE] = "has an operand of the wrong type",
		[VNEURON_REJECT_LAYOUT] = "has an operand in the wrong layout",
		[VNEURON_REJECT_BOUNDS] = "reaches outside its memory",
	};

	if (args->reject >= ARRAY_SIZE(reasons) || !reasons[args->reject])
		return needs_newer_driver(model, file);
	return vn_fail(-EBADMSG,
		       "the device refused the model: instruction %u (%s) %s; make a new one with "
		       "'vneuron compile'",
		       args->rejected_instruction,
		       vn_model_label(model, args->rejected_instruction), reasons[args->reject]);
}

static int load_program(struct vneuron_model *model, const struct vneff *file)
{
	struct vn_node *node = model->core->node;
	u64 slot_sizes[VNEURON_MAX_SLOTS] = {
		[VNEFF_SLOT_CONSTANTS] = file->header.constants_size,
		[VNEFF_SLOT_SCRATCH] = file->header.scratch_size,
	};
	struct drm_vneuron_program_load args = {
		.instructions = (uintptr_t)file->instructions,
		.slot_sizes = (uintptr_t)slot_sizes,
		.instruction_count = model->instruction_count,
		.slot_count = VNEFF_FIRST_TENSOR_SLOT + model->port_count,
		.core = model->core->local,
	};
	int err;

	if ((file->header.opcodes & ~node->info.opcodes) ||
	    (file->header.layouts & ~node->info.layouts))
		return needs_newer_driver(model, file);
	for (u32 i = 0; i < model->port_count; i++)
		slot_sizes[VNEFF_FIRST_TENSOR_SLOT + i] = model->ports[i].public.size;

	err = vn_command(node, PROGRAM_LOAD, &args);
	if (err == -ENOEXEC)
		return explain_rejection(model, file, &args);
	if (err)
		return vn_diagnose_memory(err, model->core, vneff_code_size(file),
					  "the model's code");
	model->program = args.handle;
	return 0;
}

static int load_memory(struct vneuron_model *model, const struct vneff *file)
{
	u64 size = file->header.constants_size;
	int err = vn_arena_yield_to(&model->scratch, model->core, VNEURON_USE_SCRATCH,
				    file->header.scratch_size, false, "the model's activations");

	if (err || !size)
		return err;
	err = vn_arena_yield_to(&model->constants, model->core, VNEURON_USE_CONSTANTS, size, true,
				"the model's weights");
	if (err)
		return err;
	memcpy(model->constants.mapping.data, file->constants, size);
	vn_buffer_unmap(&model->constants);
	return 0;
}

static int attach_channel(struct vneuron_model *model)
{
	struct vn_core *core = model->core;
	int err = 0;

	pthread_mutex_lock(&core->lock);
	if (!core->channel)
		err = vn_channel_create(core, &core->channel);
	model->channel = core->channel;
	pthread_mutex_unlock(&core->lock);
	return err;
}

/* For the tools. A model that they cannot list works all the same. */
static void label(const struct vneuron_model *model, const struct vneff *file)
{
	struct drm_vneuron_label args = {
		.model.program = model->program,
		.model.constants_size = round_up(file->header.constants_size,
						 VNEURON_MEMORY_GRANULE),
		.model.scratch_size = round_up(file->header.scratch_size, VNEURON_MEMORY_GRANULE),
	};

	memcpy(args.model.uuid, model->uuid, sizeof(args.model.uuid));
	snprintf(args.model.name, sizeof(args.model.name), "%s", model->name);
	vn_command(model->core->node, LABEL, &args);
}

static int load(struct vneuron_model *model, const struct vneff *file)
{
	int err = describe(model, file);

	vn_arena_expect(model->core, port_bytes(model));
	if (!err)
		err = load_program(model, file);
	if (!err)
		err = load_memory(model, file);
	if (!err)
		label(model, file);
	return err ?: attach_channel(model);
}

int vneuron_model_load(struct vneuron *machine, unsigned int id, const void *vneff, size_t size,
		       struct vneuron_model **result)
{
	struct vneuron_model *model = NULL;
	struct vn_core *core;
	struct vneff file;
	int err = vn_core_get(machine, id, &core);

	if (err)
		return err;
	err = vneff_parse(&file, vneff, size);
	if (!err)
		model = calloc(1,
			       sizeof(*model) + vneff_tensor_count(&file) * sizeof(*model->ports));
	if (!model) {
		err = err ?: vn_out_of_memory();
		vn_core_count_failure(core, err);
		vn_core_put(core);
		return err;
	}

	refcount_set(&model->refs, 1);
	pthread_mutex_init(&model->trace.lock, NULL);
	model->core = core;
	err = load(model, &file);
	if (err) {
		vn_core_count_failure(core, err);
		vneuron_model_unload(model);
		return err;
	}
	*result = model;
	return 0;
}

void vneuron_model_unload(struct vneuron_model *model)
{
	if (!model || vn_is_inherited(model->core->machine) || !refcount_dec_and_test(&model->refs))
		return;
	if (model->program)
		vn_node_destroy(model->core->node, model->program);
	vn_buffer_free(&model->constants);
	vn_buffer_free(&model->scratch);
	vn_arena_expect(model->core, -port_bytes(model));
	vn_core_put(model->core);
	pthread_mutex_destroy(&model->trace.lock);
	free(model->trace.times);
	free(model->strings);
	free(model->labels);
	free(model);
}

const char *vneuron_model_name(const struct vneuron_model *model)
{
	return model->name;
}

const uint8_t *vneuron_model_uuid(const struct vneuron_model *model)
{
	return model->uuid;
}

unsigned int vneuron_model_port_count(const struct vneuron_model *model,
				      enum vneuron_direction direction)
{
	return direction == VNEURON_INPUT ? model->input_count :
					    model->port_count - model->input_count;
}

const struct vneuron_port *vneuron_model_port(const struct vneuron_model *model,
					      enum vneuron_direction direction, unsigned int index)
{
	if (index >= vneuron_model_port_count(model, direction))
		return NULL;
	return &model->ports[index + (direction == VNEURON_INPUT ? 0 : model->input_count)].public;
}

void vneuron_model_set_timeout(struct vneuron_model *model, uint32_t milliseconds)
{
	WRITE_ONCE(model->timeout_ms, milliseconds);
}

void vneuron_model_check_nan(struct vneuron_model *model, int enabled)
{
	WRITE_ONCE(model->checks_nan, enabled != 0);
}
