// SPDX-License-Identifier: MIT
#include "compiler/onnx/inputs.h"

#include <string.h>

#include "compiler/buckets.h"
#include "compiler/graph/constant.h"
#include "compiler/onnx/empty.h"
#include "compiler/onnx/state.h"

/* Before any size is asked for, which would not help. */
static void check_type(struct graph *graph, const Onnx__Port *input)
{
	const Onnx__Shape *shape = declared_shape(input);
	const char *name = text_of(input->name);

	if (!input->type || !input->type->tensor) {
		graph->lacks = 1;
		graph_unsupported(graph,
				  "input '%s' is not a tensor; export with tensors as inputs",
				  name);
	} else if (shape && shape->n_dims > MAX_RANK) {
		graph_unsupported(graph, "input '%s' has %zu axes, and the limit is %d; merge some",
				  name, shape->n_dims, MAX_RANK);
	} else if (!import_dtype(graph, input->type->tensor->element_type)) {
		vn_error_locate("input '%s'", name);
	}
}

/* "?" is no name at all. */
static void collect_names(struct shaper *shaper, const Onnx__Port *input)
{
	const Onnx__Shape *shape = declared_shape(input);

	for (size_t axis = 0; shape && axis < shape->n_dims; axis++) {
		const char *name = text_of(shape->dims[axis]->name);

		if (*name && strcmp(name, "?") != 0 && !is_fixed(shape->dims[axis]) &&
		    !find_binding(shaper, name))
			shaper->bindings[shaper->binding_count++] = (struct binding){ name,
										      UNFIXED };
	}
}

static void bind(struct shaper *shaper, struct binding *binding, s64 size, const char *input)
{
	if (binding->size == UNFIXED) {
		binding->size = size;
		binding->source = input;
	} else if (binding->size != size && !is_stand_in(binding->name) && !shaper->graph->err) {
		graph_fail(shaper->graph, -EINVAL, "dimension '%s' is %lld ", binding->name,
			   binding->size);
		vn_error_append(binding->source ? "in input '%s'" : "by %s",
				binding->source ?: "--dim");
		vn_error_append(input ? " and %lld in input '%s'" : " and %lld by %s", size,
				input ?: "--dim");
		vn_error_append("; make them agree");
	}
}

static void apply_dim(struct shaper *shaper, const struct vn_dim_option *option)
{
	struct binding *binding = find_binding(shaper, option->name);

	if (binding) {
		bind(shaper, binding,
		     size_in_bucket(shaper->options, option, shaper->graph->bucket), NULL);
		return;
	}
	graph_fail(shaper->graph, -EINVAL, "the model has no dimension '%s'", option->name);
	vn_error_start_advice();
	vn_error_append(shaper->binding_count ? "; --dim takes" : "; it names none, so drop --dim");
	for (size_t i = 0; i < shaper->binding_count; i++)
		vn_error_append("%s '%s'", i ? "," : "", shaper->bindings[i].name);
	if (!shaper->binding_count && first_unsized(shaper)) {
		vn_error_append(" and pass");
		advise_sizes(shaper);
	}
}

static const Onnx__Port *find_port(const Onnx__Port *const *ports, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(text_of(ports[i]->name), name))
			return ports[i];
	return NULL;
}

/* Whether each execution is given it. */
static bool is_port(const struct graph *graph, const Onnx__Port *input)
{
	return !frozen_input(graph, text_of(input->name)) && !state_of(graph, input);
}

static void append_inputs(const struct shaper *shaper)
{
	u32 listed = 0;

	for (u32 i = 0; i < shaper->input_count; i++)
		if (is_port(shaper->graph, shaper->inputs[i]))
			vn_error_append("%s '%s'", listed++ ? "," : "its inputs are",
					text_of(shaper->inputs[i]->name));
	if (!listed)
		vn_error_append("it takes none");
}

static const Onnx__Port *only_input(struct shaper *shaper)
{
	u32 states = shaper->graph->state_count;
	size_t count = shaper->input_count - shaper->options->frozen_count - states;

	for (u32 i = 0; count == 1 && i < shaper->input_count; i++)
		if (is_port(shaper->graph, shaper->inputs[i]))
			return shaper->inputs[i];
	if (!count && states)
		return graph_fail(shaper->graph, -EINVAL,
				  "the model has no input but its state; name that, as in '%s'",
				  shaper->graph->states->input.name);
	if (!count)
		return graph_fail(shaper->graph, -EINVAL, "the model has no input%s; drop %s",
				  shaper->input_count ? " that is not frozen" : "",
				  shaper->options->shapes_are_of_data ? "--input" : "--shape");
	graph_fail(shaper->graph, -EINVAL, "the model has %zu inputs, so name each; ", count);
	append_inputs(shaper);
	return NULL;
}

/* Two arrays would both be taken for the only input, and one be blamed for its shape. */
static const Onnx__Port *unnamed_input(struct shaper *shaper)
{
	const struct vn_compile_options *options = shaper->options;
	const Onnx__Port *input = only_input(shaper);
	size_t unnamed = 0;

	for (size_t i = 0; i < options->shape_count; i++)
		unnamed += !options->shapes[i].input;
	if (!input || !options->shapes_are_of_data || unnamed < 2)
		return input;
	graph_fail(shaper->graph, -EINVAL,
		   "%zu arrays have no name, and the model takes only '%s'; replace them with",
		   unnamed, text_of(input->name));
	vn_advise_option("--input", text_of(input->name), "FILE.npy");
	return NULL;
}

static const Onnx__Port *find_input(struct shaper *shaper, const char *name)
{
	const Onnx__Graph *proto = shaper->proto;
	const Onnx__Port *input;

	if (!name)
		return unnamed_input(shaper);
	input = find_port(shaper->inputs, shaper->input_count, name);
	if (input)
		return input;
	if (find_port((const Onnx__Port *const *)proto->inputs, proto->n_inputs, name)) {
		graph_fail(shaper->graph, -EINVAL, "'%s' is a weight; leave it out", name);
		vn_error_start_advice();
		vn_error_append(", or replace it with");
		vn_advise_option("--const", name, "FILE.npy");
	} else {
		graph_fail(shaper->graph, -EINVAL, "the model has no input '%s'; ", name);
		append_inputs(shaper);
	}
	return NULL;
}

static void apply_shape(struct shaper *shaper, const struct vn_shape_option *option)
{
	const Onnx__Port *input = find_input(shaper, option->input);
	const Onnx__Shape *shape = input ? declared_shape(input) : NULL;
	bool fits;

	if (!shape)
		return;
	fits = shape->n_dims == option->rank;
	for (u32 axis = 0; fits && axis < option->rank; axis++)
		fits = !is_fixed(shape->dims[axis]) || shape->dims[axis]->size == option->dim[axis];
	if (!fits) {
		graph_fail(shaper->graph, -EINVAL,
			   "input '%s' is given the shape %s, and the model needs ",
			   text_of(input->name), vn_shape_text(option->rank, option->dim).s);
		append_declared_shape(shape);
		vn_error_append("; pass that shape");
		return;
	}
	for (u32 axis = 0; axis < option->rank; axis++) {
		struct binding *binding = find_binding(shaper, shape->dims[axis]->name);

		if (binding)
			bind(shaper, binding, option->dim[axis], text_of(input->name));
	}
}

static struct value *import_input(struct shaper *shaper, u32 index)
{
	struct graph *graph = shaper->graph;
	const Onnx__Port *input = shaper->inputs[index];
	const struct vn_frozen_input *frozen = frozen_input(graph, text_of(input->name));
	struct shape shape = input_shape(shaper, index);
	s64 type = input->type->tensor->element_type;
	u32 dtype = dtype_if_supported(type);
	struct value *value;

	value = frozen ? constant_over(graph, dtype, &shape, frozen->data) :
			 value_new(graph, VALUE_INPUT, dtype, &shape, NULL, 0);
	if (graph->err) {
		vn_error_locate("input '%s'", text_of(input->name));
		return NULL;
	}
	if (frozen)
		graph->weight_bytes += value->tensor.storage->size;
	value->stands_for = onnx_type(type)->bits ? type : 0;
	value->rounded = type == TYPE_FLOAT64;
	return value;
}

void import_inputs(struct parser *parser, const Onnx__Graph *proto, const Onnx__Port *const *inputs,
		   u32 count, struct value **values)
{
	struct graph *graph = parser->graph;
	const struct vn_compile_options *options = graph->options;
	struct shaper shaper = {
		.graph = graph,
		.proto = proto,
		.inputs = inputs,
		.input_count = count,
		.options = options,
	};

	shaper.bindings = graph_alloc(graph, (size_t)count * MAX_RANK, sizeof(*shaper.bindings));
	for (u32 i = 0; i < count && !graph->err; i++)
		check_type(graph, inputs[i]);
	for (u32 i = 0; i < count && !graph->err; i++)
		collect_names(&shaper, inputs[i]);
	shaper.meant_empty = find_empty_inputs(parser, proto, inputs, count);
	for (size_t i = 0; i < options->dim_count && !graph->err; i++)
		apply_dim(&shaper, &options->dims[i]);
	for (size_t i = 0; i < options->frozen_count && !graph->err; i++)
		apply_shape(&shaper, &options->frozen[i].shape);
	for (size_t i = 0; i < options->shape_count && !graph->err; i++)
		apply_shape(&shaper, &options->shapes[i]);
	if (graph->err)
		return;
	if (options->shapes_are_of_data)
		require_data(&shaper);
	else
		require_sizes(&shaper);
	for (u32 i = 0; i < count && !graph->err; i++)
		values[i] = import_input(&shaper, i);
}

void describe_input(const Onnx__Port *input, struct vn_declared_input *declared)
{
	const Onnx__TensorType *type = input->type ? input->type->tensor : NULL;
	const Onnx__Shape *shape = type ? type->shape : NULL;

	declared->name = text_of(input->name);
	declared->dtype = type ? dtype_if_supported(type->element_type) : VNEURON_DTYPE_NONE;
	declared->stands_for = type ? carried_name(type->element_type) : NULL;
	declared->rank = shape && shape->n_dims <= MAX_RANK ? (int)shape->n_dims : -1;
	for (int axis = 0; axis < declared->rank; axis++) {
		const Onnx__Dim *dim = shape->dims[axis];

		declared->size[axis] = is_fixed(dim) ? dim->size : -1;
		declared->dim_name[axis] = *text_of(dim->name) ? dim->name : NULL;
	}
}
