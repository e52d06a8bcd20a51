// SPDX-License-Identifier: MIT
#include "compiler/onnx/sizes.h"

#include <string.h>

#include "compiler/onnx/state.h"

bool is_fixed(const Onnx__Dim *dim)
{
	return dim->has_size && dim->size > 0;
}

bool has_open_shape(const Onnx__Port *input)
{
	const Onnx__Shape *shape = declared_shape(input);

	for (size_t axis = 0; shape && axis < shape->n_dims; axis++)
		if (!is_fixed(shape->dims[axis]))
			return true;
	return !shape;
}

bool is_stand_in(const char *name)
{
	return !strcmp(name, "None") || !strcmp(name, "-1") || !strcmp(name, "0");
}

struct binding *find_binding(const struct shaper *shaper, const char *name)
{
	for (size_t i = 0; name && i < shaper->binding_count; i++)
		if (!strcmp(shaper->bindings[i].name, name))
			return &shaper->bindings[i];
	return NULL;
}

void append_declared_shape(const Onnx__Shape *shape)
{
	if (!shape->n_dims)
		vn_error_append("a scalar");
	for (size_t axis = 0; axis < shape->n_dims; axis++) {
		const Onnx__Dim *dim = shape->dims[axis];

		vn_error_append("%s", axis ? " x " : "");
		if (is_fixed(dim))
			vn_error_append("%lld", (s64)dim->size);
		else
			vn_error_append("%s", *text_of(dim->name) ? dim->name : "?");
	}
}

const struct vn_frozen_input *frozen_input(const struct graph *graph, const char *name)
{
	for (size_t i = 0; i < graph->options->frozen_count; i++)
		if (!strcmp(graph->options->frozen[i].shape.input, name))
			return &graph->options->frozen[i];
	return NULL;
}

static const struct vn_shape_option *given_shape(const struct shaper *shaper,
						 const Onnx__Port *input)
{
	const struct vn_frozen_input *frozen = frozen_input(shaper->graph, text_of(input->name));

	if (frozen)
		return &frozen->shape;
	for (size_t i = shaper->options->shape_count; i--;) {
		const struct vn_shape_option *option = &shaper->options->shapes[i];

		if (option->input ? !strcmp(option->input, text_of(input->name)) :
				    !state_of(shaper->graph, input))
			return option;
	}
	return NULL;
}

static bool is_zero(const Onnx__Dim *dim)
{
	return dim->has_size && !dim->size;
}

/* For an input whose shape is not given. It may be UNFIXED. */
static s64 size_of(const struct shaper *shaper, u32 index, size_t axis)
{
	const Onnx__Dim *dim = declared_shape(shaper->inputs[index])->dims[axis];
	const struct binding *binding = find_binding(shaper, dim->name);

	if (is_fixed(dim))
		return dim->size;
	if (binding)
		return binding->size;
	return is_zero(dim) && shaper->meant_empty[index] ? 0 : UNFIXED;
}

/* With @unnamed, only a size that --dim is no way to give counts. */
static bool lacks_size(const struct shaper *shaper, u32 index, bool unnamed)
{
	const Onnx__Shape *shape = declared_shape(shaper->inputs[index]);

	if (given_shape(shaper, shaper->inputs[index]))
		return false;
	for (size_t axis = 0; shape && axis < shape->n_dims; axis++) {
		const char *name = shape->dims[axis]->name;

		if (size_of(shaper, index, axis) == UNFIXED &&
		    (!unnamed || !find_binding(shaper, name) || is_stand_in(name)))
			return true;
	}
	return !shape;
}

const Onnx__Port *first_unsized(const struct shaper *shaper)
{
	for (u32 i = 0; i < shaper->input_count; i++)
		if (lacks_size(shaper, i, false))
			return shaper->inputs[i];
	return NULL;
}

/* As in Ax3xBxC, with a letter for each size that is to be chosen. */
static void advise_shape(struct shaper *shaper, u32 index)
{
	const Onnx__Shape *shape = declared_shape(shaper->inputs[index]);
	char text[MAX_RANK * sizeof("x9223372036854775807")] = "AxBx...", *end = text;
	char letter = 'A';

	for (size_t axis = 0; shape && axis < shape->n_dims; axis++) {
		struct binding *binding = find_binding(shaper, shape->dims[axis]->name);
		s64 size = size_of(shaper, index, axis);

		if (size == UNFIXED)
			end += sprintf(end, "%s%c", axis ? "x" : "", letter++);
		else
			end += sprintf(end, "%s%lld", axis ? "x" : "", size);
		if (binding)
			binding->advised = true;
	}
	vn_advise_option("--shape", text_of(shaper->inputs[index]->name), text);
}

void advise_sizes(struct shaper *shaper)
{
	for (u32 i = 0; i < shaper->input_count; i++)
		if (lacks_size(shaper, i, true))
			advise_shape(shaper, i);
	for (size_t i = 0; i < shaper->binding_count; i++) {
		const struct binding *binding = &shaper->bindings[i];

		if (binding->size == UNFIXED && !binding->advised)
			vn_advise_option("--dim", binding->name,
					 strcasecmp(binding->name, "N") != 0 ? "N" : "SIZE");
	}
}

void require_sizes(struct shaper *shaper)
{
	const Onnx__Port *input = first_unsized(shaper);
	const Onnx__Shape *shape = input ? declared_shape(input) : NULL;
	bool has_zero = false;

	if (!input)
		return;
	graph_fail(shaper->graph, -EINVAL, "input '%s' has %s", text_of(input->name),
		   shape ? "an unfixed dimension (" : "no shape");
	if (shape) {
		append_declared_shape(shape);
		vn_error_append(")");
	}
	for (size_t axis = 0; shape && axis < shape->n_dims; axis++)
		has_zero |= is_zero(shape->dims[axis]);
	if (has_zero)
		vn_error_append(", since the model's 0 may mean any size as well as none");
	vn_error_start_advice();
	vn_error_append("; fix it with");
	advise_sizes(shaper);
}

void require_data(const struct shaper *shaper)
{
	for (u32 i = 0; i < shaper->input_count; i++) {
		const char *name = text_of(shaper->inputs[i]->name);

		if (given_shape(shaper, shaper->inputs[i]))
			continue;
		if (!state_of(shaper->graph, shaper->inputs[i]))
			graph_fail(shaper->graph, -EINVAL, "input '%s' is missing; pass", name);
		else if (lacks_size(shaper, i, false))
			graph_fail(shaper->graph, -EINVAL,
				   "the shape of state '%s' is open; give its first value with",
				   name);
		else
			continue;
		vn_advise_option("--input", name, "FILE.npy");
	}
}

struct shape input_shape(const struct shaper *shaper, u32 index)
{
	const struct vn_shape_option *given = given_shape(shaper, shaper->inputs[index]);
	const Onnx__Shape *declared = declared_shape(shaper->inputs[index]);
	struct shape shape = {};

	for (u32 axis = 0; given && axis < given->rank; axis++)
		shape_append(&shape, given->dim[axis]);
	for (size_t axis = 0; !given && axis < declared->n_dims; axis++)
		shape_append(&shape, size_of(shaper, index, axis));
	return shape;
}
