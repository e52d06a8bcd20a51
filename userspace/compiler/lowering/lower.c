// SPDX-License-Identifier: MIT
#include "compiler/lowering/lower.h"

#include "compiler/lowering/lowering.h"

bool has_constant_inputs(const struct value *value)
{
	for (int i = 0; i < value->in_count; i++)
		if (value->in[i] && !is_constant(value->in[i]))
			return false;
	return true;
}

const struct tensor *place_value(struct graph *graph, struct value *value,
				 const struct tensor *like)
{
	value->tensor = tensor_new(graph, dtype_of(value), shape_of(value), like,
				   has_constant_inputs(value) ? STORAGE_CONSTANT : STORAGE_SCRATCH);
	if (value->home)
		move_home(graph, value, like);
	return &value->tensor;
}

const struct tensor *place_for_consumer(struct graph *graph, struct value *value)
{
	const struct value *view = value->uses == 1 ? value->consumer : NULL;
	struct tensor like = { .shape = *shape_of(value) };
	int rank = rank_of(value);

	if (!view || view->kind != VALUE_VIEW || rank_of(view) != rank ||
	    view->map.from[rank - 1] != rank - 1)
		return place_value(graph, value, NULL);
	for (int axis = 0; axis < rank; axis++) {
		if (view->map.from[axis] < 0)
			return place_value(graph, value, NULL);
		like.stride[view->map.from[axis]] = rank - axis;
	}
	return place_value(graph, value, &like);
}

struct operand vector_operand(struct graph *graph, const struct value *value, s64 length)
{
	struct tensor vector;

	if (!value)
		return (struct operand){};
	vector = tensor_reshape(graph, &value->tensor, &SHAPE(shape_volume(shape_of(value))));
	vector = tensor_broadcast(&vector, &SHAPE(length));
	vector = tensor_packed(graph, &vector);
	return inner_operand(&vector);
}

/* A result lies as its first full-sized input does, so that channels-last images stay so. */
static const struct tensor *leading_input(const struct value *value)
{
	for (int i = 0; i < value->in_count; i++) {
		const struct value *input = value->in[i];

		if (!input || is_constant(input) ||
		    !shape_equal(shape_of(input), shape_of(value)) ||
		    !tensor_is_unbroadcast(&input->tensor))
			continue;
		/* With no consumer it is an output, which would have to be copied to row-major. */
		if (value->consumer || tensor_crosses(&input->tensor, rank_of(value) - 1))
			return &input->tensor;
	}
	return NULL;
}

static void lower_elementwise(struct graph *graph, struct value *value)
{
	const struct tensor *result = place_value(graph, value, leading_input(value));
	struct nest nest = {
		.insn.opcode = VNEURON_OP_ELEMENTWISE,
		.insn.function = value->function,
		.insn.param.scalars = { bits_of(value->alpha), bits_of(value->beta) },
		.loops = *shape_of(value),
		.operand = { looped_operand(result, 0) },
	};

	for (u32 i = 0; i < vneuron_function_arity(value->function); i++) {
		struct tensor input = tensor_broadcast(&value->in[i]->tensor, shape_of(value));

		if (!graph->err && tensor_crosses(&input, innermost_axis(result)))
			input = tensor_copied(graph, &input, result, storage_kind_after(&input));
		nest.operand[1 + i] = looped_operand(&input, 0);
	}
	emit(graph, &nest);
}

static struct vneuron_gather indexed_axis(struct graph *graph, const struct tensor *data, int axis)
{
	s64 extent = data->shape.dim[axis];

	return (struct vneuron_gather){ extent,
					extent > 1 ? narrow_stride(graph, data->stride[axis]) : 0 };
}

/* @data in the shape of its indices, where only an index moves along @axis. */
static struct tensor at_index_zero(const struct tensor *data, const struct value *indices, int axis)
{
	struct tensor view = *data;

	view.shape = *shape_of(indices);
	view.stride[axis] = 0;
	return view;
}

static void lower_pick(struct graph *graph, struct value *value)
{
	struct tensor data = at_index_zero(&value->in[0]->tensor, value->in[1], value->axis);
	struct nest nest = {
		.insn.opcode = VNEURON_OP_GATHER,
		.insn.param.gather = indexed_axis(graph, &value->in[0]->tensor, value->axis),
		.loops = *shape_of(value),
		.operand = { looped_operand(place_value(graph, value, NULL), 0),
			     looped_operand(&data, 0), looped_operand(&value->in[1]->tensor, 0) },
	};

	emit(graph, &nest);
}

static void lower_scatter(struct graph *graph, struct value *value)
{
	const struct tensor *whole = place_value(graph, value, NULL);
	struct tensor operands[] = { at_index_zero(whole, value->in[1], value->axis),
				     value->in[2]->tensor, value->in[1]->tensor };
	struct nest nest = {
		.insn.opcode = VNEURON_OP_SCATTER,
		.insn.function = value->function,
		.insn.param.gather = indexed_axis(graph, whole, value->axis),
		.inner = SHAPE(dim_of(value->in[1], value->axis)),
	};
	int order[MAX_RANK] = {}, last = rank_of(value) - 1;

	if (value->extent)
		nest.insn.param.gather.extent = narrow_stride(graph, value->extent);
	tensor_copy(graph, whole, &value->in[0]->tensor);
	for (int axis = 0; axis < last; axis++)
		order[axis] = axis + (axis >= value->axis);
	order[last] = value->axis;
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++) {
		operands[i] = tensor_permute(&operands[i], order);
		nest.operand[i] = looped_operand(&operands[i], 1);
	}
	nest.loops = shape_prefix(operands[0].shape, last);
	emit(graph, &nest);
}

static void lower_gather(struct graph *graph, struct value *value)
{
	const struct tensor *data = &value->in[0]->tensor, *indices = &value->in[1]->tensor;
	int first = value->axis, end = first + indices->shape.rank;
	struct axis_map of_data = map_permutation(NULL, rank_of(value)), of_indices = of_data;
	struct nest nest = { .insn.opcode = VNEURON_OP_GATHER, .loops = *shape_of(value) };
	struct tensor view;

	/* The indices' axes stand where the data's gathered axis was. */
	for (int axis = 0; axis < rank_of(value); axis++) {
		bool indexed = axis >= first && axis < end;

		of_indices.from[axis] = indexed ? axis - first : -1;
		of_data.from[axis] = indexed ? -1 : axis < first ? axis : axis - end + first + 1;
	}
	nest.insn.param.gather = indexed_axis(graph, data, first);
	nest.operand[0] = looped_operand(
		place_value(graph, value,
			    indices->shape.rank == 1 && value->consumer ? data : NULL),
		0);
	view = tensor_view(data, shape_of(value), &of_data);
	nest.operand[1] = looped_operand(&view, 0);
	view = tensor_view(indices, shape_of(value), &of_indices);
	nest.operand[2] = looped_operand(&view, 0);
	emit(graph, &nest);
}

static void lower_reduce(struct graph *graph, struct value *value)
{
	const struct tensor *input = &value->in[0]->tensor;
	struct nest nest = { .insn.opcode = VNEURON_OP_REDUCE, .insn.function = value->function };
	int order[MAX_RANK] = {}, kept = 0, count;
	struct tensor dst, src;
	struct shape rows;

	for (int axis = 0; axis < rank_of(value); axis++)
		if (shape_of(value)->dim[axis] == input->shape.dim[axis])
			order[kept++] = axis;
	count = kept;
	for (int axis = 0; axis < rank_of(value); axis++)
		if (shape_of(value)->dim[axis] != input->shape.dim[axis])
			order[count++] = axis;
	/* In memory's order, the reduced axes have the best chance to merge without a copy. */
	sort_axes_by_stride(order + kept, count - kept, input->stride);

	src = tensor_permute(input, order);
	nest.loops = shape_prefix(src.shape, kept);
	nest.inner = SHAPE(shape_span(&src.shape, kept, count));
	rows = nest.loops;
	shape_append(&rows, nest.inner.dim[0]);
	src = tensor_reshape(graph, &src, &rows);
	dst = tensor_permute(place_value(graph, value, input), order);
	nest.operand[0] = looped_operand(&dst, 0);
	nest.operand[1] = looped_operand(&src, 1);
	emit(graph, &nest);
}

static void lower_normalize(struct graph *graph, struct value *value)
{
	struct tensor src = tensor_packed(graph, &value->in[IN_ROWS]->tensor);
	s64 length = shape_last(&src.shape);
	struct nest nest = {
		.insn.opcode = VNEURON_OP_NORMALIZE,
		.insn.function = value->function,
		.insn.param.scalars.alpha = bits_of(value->alpha),
		.loops = shape_prefix(src.shape, src.shape.rank - 1),
		.inner = SHAPE(length),
	};

	nest.operand[0] = looped_operand(place_value(graph, value, &src), 1);
	nest.operand[1 + IN_ROWS] = looped_operand(&src, 1);
	nest.operand[1 + IN_GAIN] = vector_operand(graph, value->in[IN_GAIN], length);
	nest.operand[1 + IN_OFFSET] = vector_operand(graph, value->in[IN_OFFSET], length);
	emit(graph, &nest);
}

static void lower_reshape(struct graph *graph, struct value *value)
{
	const struct tensor *source = &value->in[0]->tensor;

	value->tensor = is_constant(value->in[0]) || !value->consumer ?
				tensor_reshape(graph, source, shape_of(value)) :
				tensor_regroup(graph, source, shape_of(value));
}

static void lower_bitcast(struct graph *graph, struct value *value)
{
	u32 dtype = dtype_of(value);

	value->tensor = value->in[0]->tensor;
	value->tensor.dtype = dtype;
}

static void lower_view(struct graph *graph, struct value *value)
{
	value->tensor = tensor_view(&value->in[0]->tensor, shape_of(value), &value->map);
}

static void lower_variable(struct graph *graph, struct value *value)
{
	value->tensor = tensor_new(graph, dtype_of(value), shape_of(value), NULL, STORAGE_SCRATCH);
	if (value->in[IN_INITIAL])
		tensor_copy(graph, &value->tensor, &value->in[IN_INITIAL]->tensor);
}

/*
 * @pairs has a target, then its new value, @count times. All are read before any is written,
 * since one may be a view of another. coalesce_copies() drops what that does not need.
 */
static void assign(struct graph *graph, struct value *const *pairs, size_t count)
{
	struct tensor *snapshots = graph_alloc(graph, count, sizeof(*snapshots));

	for (size_t i = 0; i < count && !graph->err; i++) {
		graph->label = pairs[2 * i]->label;
		snapshots[i] = tensor_snapshot(graph, &pairs[2 * i + 1]->tensor);
	}
	for (size_t i = 0; i < count && !graph->err; i++) {
		graph->label = pairs[2 * i]->label;
		tensor_copy(graph, &pairs[2 * i]->tensor, &snapshots[i]);
	}
}

static void lower_store(struct graph *graph, struct value *value)
{
	size_t count = 0;

	while (2 * count < (size_t)value->in_count && value->in[2 * count])
		count++;
	assign(graph, value->in, count);
}

static void lower_mark(struct graph *graph, struct value *value)
{
	struct tensor flag;

	if (!value->in[0]) {
		emit_mark(graph, value->function, NULL);
		return;
	}
	flag = value->in[0]->tensor;
	if (flag.storage->kind != STORAGE_SCRATCH)
		flag = tensor_snapshot(graph, &flag);
	emit_mark(graph, value->function, &flag);
}

static void lower_collective(struct graph *graph, struct value *value)
{
	struct tensor source = tensor_snapshot(graph, &value->in[0]->tensor);

	value->tensor = tensor_new(graph, dtype_of(value), shape_of(value), NULL, STORAGE_SCRATCH);
	emit_collective(graph, value->collective, &value->tensor, &source);
}

void lower_value(struct graph *graph, struct value *value)
{
	static void (*const lower[])(struct graph * graph, struct value * value) = {
		[VALUE_RESHAPE] = lower_reshape,     [VALUE_BITCAST] = lower_bitcast,
		[VALUE_VIEW] = lower_view,	     [VALUE_CONCAT] = lower_concat,
		[VALUE_GATHER] = lower_gather,	     [VALUE_PICK] = lower_pick,
		[VALUE_SCATTER] = lower_scatter,     [VALUE_ELEMENTWISE] = lower_elementwise,
		[VALUE_REDUCE] = lower_reduce,	     [VALUE_NORMALIZE] = lower_normalize,
		[VALUE_MATMUL] = lower_matmul,	     [VALUE_CONV] = lower_conv,
		[VALUE_POOL] = lower_pool,	     [VALUE_VARIABLE] = lower_variable,
		[VALUE_STORE] = lower_store,	     [VALUE_MARK] = lower_mark,
		[VALUE_ATTENTION] = lower_attention, [VALUE_COLLECTIVE] = lower_collective,
	};

	(is_byte_product(value) ? lower_byte_product : lower[value->kind])(graph, value);
}

static struct tensor new_port(struct graph *graph, const struct value *value, u32 index)
{
	struct tensor tensor = tensor_new(graph, dtype_of(value), shape_of(value), NULL,
					  STORAGE_PORT);

	if (tensor.storage) {
		tensor.storage->slot = VNEFF_FIRST_TENSOR_SLOT + index;
		tensor.storage->placed = true;
	}
	return tensor;
}

static void lower_output(struct graph *graph, u32 index)
{
	const struct port *output = &graph->ports[index];
	struct tensor port = new_port(graph, output->value, index);

	graph->label = graph_printf(graph, "output '%s'", output->name);
	tensor_copy(graph, &port, &output->value->tensor);
}

static void renew_states(struct graph *graph)
{
	struct value **pairs = graph_alloc(graph, graph->state_count, 2 * sizeof(void *));

	for (size_t i = 0; i < graph->state_count && !graph->err; i++) {
		const struct state_pair *state = &graph->states[i];

		state->input.value->label = graph_printf(graph, "state '%s'", state->input.name);
		pairs[2 * i] = state->input.value;
		pairs[2 * i + 1] = state->output.value;
	}
	assign(graph, pairs, graph->state_count);
}

void lower_graph(struct graph *graph)
{
	u64 done = 0, total = 0;

	if (graph->err)
		return;
	for (u32 i = 0; i < graph->input_count; i++)
		graph->ports[i].value->tensor = new_port(graph, graph->ports[i].value, i);
	for (u32 i = 0; i < graph->state_count; i++) {
		struct value *state = graph->states[i].input.value;

		state->tensor = new_port(graph, state, graph->port_count + i);
	}
	find_homes(graph);
	for (const struct value *value = graph->first; value; value = value->next)
		total++;
	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph_report(graph, "lowering", done++, total);
		graph->label = value->label;
		if (value->uses)
			lower_value(graph, value);
	}
	for (u32 i = graph->input_count; i < graph->port_count && !graph->err; i++)
		lower_output(graph, i);
	renew_states(graph);
	if (graph->err && graph->label)
		vn_error_locate("%s", graph->label);
}
