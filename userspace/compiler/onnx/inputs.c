// SPDX-License-Identifier: MIT
#include "compiler/onnx/inputs.h"

#include <string.h>

#include "compiler/constant.h"

#define UNFIXED (-1)

/* A named dimension of the inputs. */
struct binding {
	const char *name;
	s64 size;
	const char *source; /* the input whose shape fixed it, if one did */
};

struct shaper {
	struct graph *graph;
	const Onnx__Port *const *inputs;
	u32 input_count;
	const struct vn_compile_options *options;
	struct binding *bindings;
	size_t binding_count;
};

/* NULL if the model leaves even the rank open. */
static const Onnx__Shape *declared_shape(const Onnx__Port *input)
{
	return input->type->tensor->shape;
}

/* Some exporters write 0 for an open size. It stays 0 unless a shape is given. */
static bool is_fixed(const Onnx__Dim *dim)
{
	return dim->has_size && dim->size > 0;
}

static struct binding *find_binding(const struct shaper *shaper, const char *name)
{
	for (size_t i = 0; name && i < shaper->binding_count; i++)
		if (!strcmp(shaper->bindings[i].name, name))
			return &shaper->bindings[i];
	return NULL;
}

/* "?" is what some exporters call every open dimension, equal or not. */
static void collect_names(struct shaper *shaper, const Onnx__Port *input)
{
	const Onnx__Shape *shape;

	if (!input->type || !input->type->tensor) {
		graph_unsupported(shaper->graph,
				  "input '%s' is not a tensor; export with tensors as inputs",
				  text_of(input->name));
		return;
	}
	shape = declared_shape(input);
	if (shape && shape->n_dims > MAX_RANK)
		graph_unsupported(shaper->graph,
				  "input '%s' has %zu axes, and the limit is %d; merge some",
				  text_of(input->name), shape->n_dims, MAX_RANK);
	for (size_t axis = 0; shape && axis < shape->n_dims && !shaper->graph->err; axis++) {
		const char *name = text_of(shape->dims[axis]->name);

		if (*name && strcmp(name, "?") != 0 && !is_fixed(shape->dims[axis]) &&
		    !find_binding(shaper, name))
			shaper->bindings[shaper->binding_count++] = (struct binding){ name,
										      UNFIXED };
	}
}

static void append_declared_shape(const Onnx__Shape *shape)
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

static void bind(struct shaper *shaper, struct binding *binding, s64 size, const char *input)
{
	if (binding->size == UNFIXED) {
		binding->size = size;
		binding->source = input;
	} else if (binding->size != size && !shaper->graph->err) {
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
		bind(shaper, binding, option->value, NULL);
		return;
	}
	graph_fail(shaper->graph, -EINVAL, "the model has no dimension '%s'; ", option->name);
	vn_error_append(shaper->binding_count ? "--dim takes" : "it names none, so drop --dim");
	for (size_t i = 0; i < shaper->binding_count; i++)
		vn_error_append("%s '%s'", i ? "," : "", shaper->bindings[i].name);
}

static const Onnx__Port *find_input(struct shaper *shaper, const char *name)
{
	u32 count = shaper->input_count;

	for (u32 i = 0; !name && count - shaper->options->frozen_count == 1 && i < count; i++)
		if (!frozen_input(shaper->graph, text_of(shaper->inputs[i]->name)))
			return shaper->inputs[i];
	for (u32 i = 0; name && i < count; i++)
		if (!strcmp(text_of(shaper->inputs[i]->name), name))
			return shaper->inputs[i];

	if (name)
		graph_fail(shaper->graph, -EINVAL, "the model has no input '%s'; ", name);
	else
		graph_fail(shaper->graph, -EINVAL, "the model has %u inputs, so name each; ",
			   count);
	vn_error_append(count ? "its inputs are" : "it takes none");
	for (u32 i = 0; i < count; i++)
		vn_error_append("%s '%s'", i ? "," : "", text_of(shaper->inputs[i]->name));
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

		if (!option->input || !strcmp(option->input, text_of(input->name)))
			return option;
	}
	return NULL;
}

static void report_unfixed(struct shaper *shaper, const Onnx__Port *input, const Onnx__Dim *dim)
{
	const char *name = text_of(input->name);

	if (!dim) {
		graph_fail(shaper->graph, -EINVAL,
			   "input '%s' has no shape; give one with --shape %s=1x2x3", name, name);
		return;
	}
	graph_fail(shaper->graph, -EINVAL, "input '%s' has an unfixed dimension (", name);
	append_declared_shape(declared_shape(input));
	vn_error_append("); fix it with");
	if (!find_binding(shaper, dim->name)) {
		vn_error_append(" --shape %s=SIZExSIZE...", name);
		return;
	}
	for (size_t i = 0; i < shaper->binding_count; i++)
		if (shaper->bindings[i].size == UNFIXED)
			vn_error_append(" --dim %s=N", shaper->bindings[i].name);
}

static struct shape resolve(struct shaper *shaper, const Onnx__Port *input)
{
	const struct vn_shape_option *given = given_shape(shaper, input);
	const Onnx__Shape *declared = declared_shape(input);
	struct shape shape = {};

	if (given) {
		for (u32 axis = 0; axis < given->rank; axis++)
			shape_append(&shape, given->dim[axis]);
	} else if (shaper->options->shapes_are_of_data) {
		graph_fail(shaper->graph, -EINVAL,
			   "input '%s' is missing; pass --input %s=FILE.npy", text_of(input->name),
			   text_of(input->name));
	} else if (!declared) {
		report_unfixed(shaper, input, NULL);
	}
	for (size_t axis = 0; !given && !shaper->graph->err && axis < declared->n_dims; axis++) {
		const Onnx__Dim *dim = declared->dims[axis];
		const struct binding *binding = find_binding(shaper, dim->name);

		if (is_fixed(dim))
			shape_append(&shape, dim->size);
		else if (binding && binding->size != UNFIXED)
			shape_append(&shape, binding->size);
		else if (dim->has_size && !dim->size)
			shape_append(&shape, 0);
		else
			report_unfixed(shaper, input, dim);
	}
	return shape;
}

static struct value *import_input(struct shaper *shaper, const Onnx__Port *input)
{
	struct graph *graph = shaper->graph;
	const struct vn_frozen_input *frozen = frozen_input(graph, text_of(input->name));
	struct shape shape = resolve(shaper, input);
	struct value *value;
	u32 dtype;

	if (graph->err)
		return NULL;
	dtype = import_dtype(graph, input->type->tensor->element_type);
	value = frozen ? constant_over(graph, dtype, &shape, frozen->data) :
			 value_new(graph, VALUE_INPUT, dtype, &shape, NULL, 0);
	if (graph->err)
		vn_error_locate("input '%s'", text_of(input->name));
	else if (frozen)
		graph->weight_bytes += value->tensor.storage->size;
	return value;
}

void import_inputs(struct graph *graph, const Onnx__Port *const *inputs, u32 count,
		   struct value **values)
{
	const struct vn_compile_options *options = graph->options;
	struct shaper shaper = { graph, inputs, count, options };

	shaper.bindings = graph_alloc(graph, (size_t)count * MAX_RANK, sizeof(*shaper.bindings));
	for (u32 i = 0; i < count && !graph->err; i++)
		collect_names(&shaper, inputs[i]);
	for (size_t i = 0; i < options->dim_count && !graph->err; i++)
		apply_dim(&shaper, &options->dims[i]);
	for (size_t i = 0; i < options->frozen_count && !graph->err; i++)
		apply_shape(&shaper, &options->frozen[i].shape);
	for (size_t i = 0; i < options->shape_count && !graph->err; i++)
		apply_shape(&shaper, &options->shapes[i]);
	for (u32 i = 0; i < count && !graph->err; i++)
		values[i] = import_input(&shaper, inputs[i]);
}

void describe_input(const Onnx__Port *input, struct vn_declared_input *declared)
{
	const Onnx__TensorType *type = input->type ? input->type->tensor : NULL;
	const Onnx__Shape *shape = type ? type->shape : NULL;

	declared->name = text_of(input->name);
	declared->dtype = type ? dtype_if_supported(type->element_type) : VNEURON_DTYPE_NONE;
	declared->rank = shape && shape->n_dims <= MAX_RANK ? (int)shape->n_dims : -1;
	for (int axis = 0; axis < declared->rank; axis++) {
		const Onnx__Dim *dim = shape->dims[axis];

		declared->size[axis] = is_fixed(dim) ? dim->size : -1;
		declared->dim_name[axis] = *text_of(dim->name) ? dim->name : NULL;
	}
}
