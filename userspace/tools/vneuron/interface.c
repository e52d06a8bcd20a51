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
	return json_pack("{s:s, s:s?, s:o}", "name", input->name, "dtype",
			 input->dtype ? vn_dtype_name(input->dtype) : NULL, "shape", shape);
}

static int print_declared(const struct vn_interface *interface, void *unused)
{
	json_t *inputs = json_array(), *outputs = json_array();

	for (size_t i = 0; i < interface->input_count; i++)
		if (!interface->inputs[i].has_default)
			inputs = append(inputs, input_to_json(&interface->inputs[i]));
	for (size_t i = 0; i < interface->output_count; i++)
		outputs = append(outputs, json_pack("{s:s}", "name", interface->outputs[i]));
	return print_json(json_pack("{s:b, s:o, s:o}", "compiled", false, "inputs", inputs,
				    "outputs", outputs));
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
				json_pack("{s:o, s:s}", "input",
					  tensor_to_json(model, &model->states[i].tensor, 1, 0),
					  "output", model->strings + model->states[i].output));
	return states;
}

static int print_compiled(const struct vn_blob *bytes)
{
	struct vneff model;
	json_t *report;
	int err = vneff_read(&model, &vneff_in_memory(bytes->data, bytes->size));

	if (err)
		return err;
	report = json_pack("{s:b, s:o, s:o, s:o*}", "compiled", true, "inputs",
			   ports_to_json(&model, 0, model.info->input_count), "outputs",
			   ports_to_json(&model, model.info->input_count, model.info->output_count),
			   "state", model.state_count ? states_to_json(&model) : NULL);
	vneff_free(&model);
	return print_json(report);
}

int print_interface(struct source *source)
{
	struct model_file file;
	int err = model_file_open(&file, source);

	if (!err) {
		if (file.is_vneff)
			err = print_compiled(&file.bytes);
		else
			err = vn_describe(&file.bytes, print_declared, NULL);
		if (err)
			vn_error_locate("%s", source->path);
	}
	model_file_close(&file);
	return err;
}
