// SPDX-License-Identifier: MIT
/* Matching files to ports, and filling the inputs from them. */
#include <string.h>

#include "tools/shared/files/exchange.h"
#include "tools/shared/files/source.h"

const char *const roles[] = { [VNEURON_INPUT] = "input", [VNEURON_OUTPUT] = "output" };

int exchange_add_file(struct exchange *exchange, enum vneuron_direction direction, char *argument)
{
	struct side *side = &exchange->sides[direction];
	struct tensor_file *file = &side->files[side->file_count];

	if (side->file_count == ARRAY_SIZE(side->files))
		return usage_error("there are more files than a model can have tensors");
	file->path = split_assignment(argument, &file->name);
	if (!*file->path)
		return usage_error("no file is given for '%s'; write NAME=FILE.npy", argument);
	side->file_count++;
	return 0;
}

int exchange_read(struct exchange *exchange)
{
	struct side *inputs = &exchange->sides[VNEURON_INPUT];
	struct arrays *arrays = &exchange->arrays;
	int err = 0;

	for (unsigned int i = 0; i < inputs->file_count && !err; i++)
		err = arrays_read(arrays, inputs->files[i].name, inputs->files[i].path);

	/* An archive counts as a file for each of its arrays. */
	inputs->file_count = arrays->count;
	for (unsigned int i = 0; i < arrays->count; i++)
		inputs->files[i] = (struct tensor_file){ arrays->at[i].name, arrays->at[i].path };
	return err;
}

/* Likewise, an archive without a name takes every output. */
static void list_outputs(struct side *outputs)
{
	const char *path = outputs->files[0].path;

	if (outputs->file_count != 1 || outputs->files[0].name || !has_suffix(path, ".npz"))
		return;
	outputs->file_count = outputs->port_count;
	for (unsigned int i = 0; i < outputs->port_count; i++)
		outputs->files[i] = (struct tensor_file){ outputs->ports[i]->name, path };
}

static int find_port(const struct side *side, const char *role, struct tensor_file *file)
{
	unsigned int count = side->port_count;
	bool has_one = count == 1 || count - side->state_count == 1;

	for (file->index = 0; file->index < count; file->index++)
		if (file->name ? !strcmp(file->name, side->ports[file->index]->name) : has_one)
			return 0;

	if (file->name)
		vn_error_set("the model has no %s '%s'; ", role, file->name);
	else
		vn_error_set("the model has %u %ss, so name each; ", count, role);
	vn_error_append(count ? "its %ss are" : "it has no %ss", role);
	for (unsigned int i = 0; i < count; i++)
		vn_error_append("%s '%s'", i ? "," : "", side->ports[i]->name);
	return -EINVAL;
}

static int match_side(struct side *side, const char *role, bool needs_all)
{
	bool given[VNEFF_MAX_TENSORS] = {};

	for (struct tensor_file *file = side->files; file < side->files + side->file_count;
	     file++) {
		int err = find_port(side, role, file);

		if (err)
			return err;
		if (given[file->index])
			return usage_error("%s '%s' is given twice", role,
					   side->ports[file->index]->name);
		given[file->index] = true;
	}
	for (unsigned int i = 0; needs_all && i < side->port_count - side->state_count; i++) {
		const struct vneuron_port *port = side->ports[i];

		if (given[i])
			continue;
		vn_error_set("input '%s' (%s %s) is missing; pass", port->name,
			     vn_dtype_name(port->dtype), vn_shape_text(port->rank, port->shape).s);
		vn_advise_option("--input", port->name, "FILE.npy");
		return -EINVAL;
	}
	return 0;
}

int exchange_match_inputs(struct exchange *exchange, bool needs_every_input)
{
	return match_side(&exchange->sides[VNEURON_INPUT], roles[VNEURON_INPUT], needs_every_input);
}

int exchange_match_outputs(struct exchange *exchange)
{
	list_outputs(&exchange->sides[VNEURON_OUTPUT]);
	return match_side(&exchange->sides[VNEURON_OUTPUT], roles[VNEURON_OUTPUT], false);
}

/* The model may declare one type and compute another. */
static bool is_port_of(const struct vneuron_port *port, const struct vn_declared_output *output)
{
	size_t length = strlen(output->name);

	return port->dtype == output->dtype && !strncmp(port->name, output->name, length) &&
	       port->name[length] == (output->is_sequence ? '.' : '\0');
}

int exchange_find_declarations(const struct vn_interface *interface, void *context)
{
	struct exchange *exchange = context;
	struct side *outputs = &exchange->sides[VNEURON_OUTPUT];

	for (unsigned int i = 0; i < exchange->arrays.count; i++)
		array_find_declaration(&exchange->arrays.at[i], interface);
	for (size_t declared = 0; declared < interface->output_count; declared++)
		for (unsigned int i = 0; i < outputs->port_count; i++)
			if (is_port_of(outputs->ports[i], &interface->outputs[declared]))
				outputs->stands_for[i] = interface->outputs[declared].stands_for;
	return 0;
}

const struct npy *exchange_array(const struct exchange *exchange, unsigned int port)
{
	const struct side *inputs = &exchange->sides[VNEURON_INPUT];

	for (unsigned int i = 0; i < inputs->file_count; i++)
		if (inputs->files[i].index == port)
			return &exchange->arrays.at[i].npy;
	return NULL;
}

static int fill_input(struct side *inputs, const struct tensor_file *file, struct array *input)
{
	const struct vneuron_port *port = inputs->ports[file->index];
	const struct npy *array = &input->npy;
	int err;

	if (array->rank != port->rank ||
	    memcmp(array->dim, port->shape, port->rank * sizeof(u32)) != 0)
		return vn_fail(
			-EINVAL,
			"%s has the shape %s, and input '%s' needs %s; reshape it, or compile the "
			"model for that shape",
			file->path, vn_shape_text(array->rank, array->dim).s, port->name,
			vn_shape_text(port->rank, port->shape).s);
	err = array_convert(input, port->name, port->dtype);
	if (!err)
		memcpy(inputs->data[file->index], array->data, array->size);
	return err;
}

int exchange_fill_inputs(struct exchange *exchange)
{
	struct side *inputs = &exchange->sides[VNEURON_INPUT];
	int err = 0;

	for (unsigned int i = 0; i < inputs->file_count && !err; i++)
		err = fill_input(inputs, &inputs->files[i], &exchange->arrays.at[i]);
	return err;
}
