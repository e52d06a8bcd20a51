// SPDX-License-Identifier: MIT
#include "tools/vneuron/interface.h"

#include "tools/shared/files/model_file.h"
#include "tools/shared/json.h"

/* Returns the array, or NULL from the first failure on. */
static json_t *append(json_t *array, json_t *item)
{
	if (!json_array_append_new(array, item))
		return array;
	json_decref(array);
	return NULL;
}

static json_t *input_to_json(const struct vn_declared_input *input)
{
	json_t *shape = input->rank < 0 ? json_null() : json_array();

	for (int axis = 0; axis < input->rank; axis++)
		shape = append(shape, input->size[axis] >= 0 ?
					      json_integer(input->size[axis]) :
					      json_pack("s?", input->dim_name[axis]));
	return json_pack("{s:s, s:s?, s:o, s:s*}", "name", input->name, "dtype",
			 input->dtype ? vn_dtype_name(input->dtype) : NULL, "shape", shape,
			 "stands_for", input->stands_for);
}

static json_t *output_to_json(const struct vn_declared_output *output)
{
	return json_pack("{s:s, s:s*, s:s*, s:o*}", "name", output->name, "dtype",
			 output->stands_for ? vn_dtype_name(output->dtype) : NULL, "stands_for",
			 output->stands_for, "sequence", output->is_sequence ? json_true() : NULL);
}

static json_t *state_to_json(json_t *input, const char *output)
{
	return json_pack("{s:o, s:s}", "input", input, "output", output);
}

/* Only a model that has state lists it. */
static int print_report(bool compiled, json_t *inputs, json_t *outputs, json_t *states)
{
	json_t *report = json_pack("{s:b, s:o, s:o, s:o}", "compiled", compiled, "inputs", inputs,
				   "outputs", outputs, "state", states);

	if (report && !json_array_size(states))
		json_object_del(report, "state");
	return print_json(report);
}

static int print_declared(const struct vn_interface *interface, void *unused)
{
	json_t *inputs = json_array(), *outputs = json_array(), *states = json_array();

	for (size_t i = 0; i < interface->input_count; i++) {
		const struct vn_declared_input *input = &interface->inputs[i];

		if (input->renewed_by)
			states = append(states,
					state_to_json(input_to_json(input), input->renewed_by));
		else if (!input->has_default)
			inputs = append(inputs, input_to_json(input));
	}
	for (size_t i = 0; i < interface->output_count; i++)
		outputs = append(outputs, output_to_json(&interface->outputs[i]));
	return print_report(false, inputs, outputs, states);
}

/* @tensor has @bucket_count forms, @stride apart. A size in which those differ is open. */
static json_t *tensor_to_json(const struct vneff *model, const struct vneff_tensor *tensor,
			      u32 bucket_count, size_t stride)
{
	struct vn_declared_input port = { model->strings + tensor->name, tensor->dtype,
					  .rank = (int)tensor->rank };

	for (u32 axis = 0; axis < tensor->rank; axis++)
		port.size[axis] = tensor->dim[axis];
	for (u32 bucket = 1; bucket < bucket_count; bucket++) {
		const struct vneff_tensor *other = tensor + bucket * stride;

		if (other->rank != tensor->rank)
			port.rank = -1;
		for (u32 axis = 0; axis < tensor->rank; axis++)
			if (other->dim[axis] != tensor->dim[axis])
				port.size[axis] = -1;
	}
	return input_to_json(&port);
}

static json_t *ports_to_json(const struct vneff *model, u32 first, u32 count)
{
	json_t *ports = json_array();

	for (u32 i = first; i < first + count; i++)
		ports = append(ports, tensor_to_json(model, &model->tensors[i], model->bucket_count,
						     vneff_port_count(model)));
	return ports;
}

static json_t *states_to_json(const struct vneff *model)
{
	json_t *states = json_array();

	for (u32 i = 0; i < model->state_count; i++)
		states = append(states,
				state_to_json(tensor_to_json(model, &model->states[i].tensor, 1, 0),
					      model->strings + model->states[i].output));
	return states;
}

static int print_compiled(const struct vn_blob *bytes)
{
	struct vneff model;
	int err = vneff_read(&model, &vneff_in_memory(bytes->data, bytes->size));

	if (err)
		return err;
	err = print_report(true, ports_to_json(&model, 0, model.info->input_count),
			   ports_to_json(&model, model.info->input_count, model.info->output_count),
			   states_to_json(&model));
	vneff_free(&model);
	return err;
}

int print_interface(struct source *source)
{
	const struct vn_compile_options options = { .states = source->states,
						    .state_count = source->state_count };
	struct model_file file;
	int err = model_file_open(&file, source);

	if (!err) {
		if (!file.is_vneff)
			err = vn_describe(&file.bytes, &options, print_declared, NULL);
		else if (source->state_count)
			err = source_refuse_options(source);
		else
			err = print_compiled(&file.bytes);
		if (err)
			vn_error_locate("%s", source->path);
	}
	model_file_close(&file);
	return err;
}
