// SPDX-License-Identifier: MIT
#include "tools/vneuron/interface.h"

#include <stdlib.h>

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

static int print_lists(bool compiled, json_t *inputs, json_t *outputs)
{
	return print_json(json_pack("{s:b, s:o, s:o}", "compiled", compiled, "inputs", inputs,
				    "outputs", outputs));
}

static int print_declared(const struct vn_interface *interface, void *unused)
{
	json_t *inputs = json_array(), *outputs = json_array();

	for (size_t i = 0; i < interface->input_count; i++)
		if (!interface->inputs[i].has_default)
			inputs = append(inputs, input_to_json(&interface->inputs[i]));
	for (size_t i = 0; i < interface->output_count; i++)
		outputs = append(outputs, json_pack("{s:s}", "name", interface->outputs[i]));
	return print_lists(false, inputs, outputs);
}

static int print_compiled(const struct vn_blob *file)
{
	json_t *inputs, *outputs;
	struct vneff model;
	int err = vneff_parse(&model, file->data, file->size);

	if (err)
		return err;
	inputs = json_array();
	outputs = json_array();
	for (u32 i = 0; i < vneff_tensor_count(&model); i++) {
		struct vneff_tensor tensor = vneff_tensor(&model, i);
		struct vn_declared_input port = { model.strings + tensor.name, tensor.dtype,
						  .rank = (int)tensor.rank };
		json_t **list = i < model.header.input_count ? &inputs : &outputs;

		for (u32 axis = 0; axis < tensor.rank; axis++)
			port.size[axis] = tensor.dim[axis];
		*list = append(*list, input_to_json(&port));
	}
	return print_lists(true, inputs, outputs);
}

int print_interface(const struct source *source)
{
	struct vn_blob file;
	int err = source_read_file(source, &file);

	if (err)
		return err;
	err = source_is_compiled(source, &file) ? print_compiled(&file) :
						  vn_describe(&file, print_declared, NULL);
	free(file.data);
	return err ? vn_fail_at(err, "%s", source->path) : 0;
}
