// SPDX-License-Identifier: MIT
#include "compiler/lowering/tensor.h"

#include <stdlib.h>

#include "compiler/graph/constant.h"
#include "compiler/lowering/emit.h"

#define WORTH_TRANSPOSING 4096

bool tensor_is_unbroadcast(const struct tensor *tensor)
{
	for (int axis = 0; axis < tensor->shape.rank; axis++)
		if (tensor->shape.dim[axis] > 1 && !tensor->stride[axis])
			return false;
	return true;
}

int innermost_axis(const struct tensor *tensor)
{
	int axis = tensor->shape.rank;

	while (axis-- && (tensor->stride[axis] != 1 || tensor->shape.dim[axis] == 1))
		;
	return axis;
}

bool tensor_crosses(const struct tensor *tensor, int axis)
{
	int own = innermost_axis(tensor);

	return own >= 0 && axis >= 0 && own != axis && tensor_is_unbroadcast(tensor) &&
	       vneuron_dtype_size(tensor->dtype) == sizeof(float) &&
	       min(tensor->shape.dim[own], tensor->shape.dim[axis]) >= 4 &&
	       shape_volume(&tensor->shape) >= WORTH_TRANSPOSING;
}

/* Sets dense strides, with the axes in the order that @like has them in memory. */
static void lay_out(struct tensor *tensor, const struct tensor *like)
{
	int order[MAX_RANK] = {}, rank = tensor->shape.rank;
	s64 stride = 1;

	for (int axis = 0; axis < rank; axis++)
		order[axis] = axis;
	if (like && tensor_is_unbroadcast(like))
		sort_axes_by_stride(order, rank, like->stride);
	for (int place = rank; place--;) {
		tensor->stride[order[place]] = stride;
		stride *= tensor->shape.dim[order[place]];
	}
}

struct tensor tensor_new(struct graph *graph, u32 dtype, const struct shape *shape,
			 const struct tensor *like, enum storage_kind kind)
{
	struct tensor tensor = { .dtype = dtype, .shape = *shape };
	u64 size = shape_volume(shape) * vneuron_dtype_size(dtype);

	lay_out(&tensor, like);
	tensor.storage = graph_alloc(graph, 1, sizeof(*tensor.storage));
	if (!tensor.storage)
		return tensor;
	tensor.storage->kind = kind;
	tensor.storage->size = size;
	if (kind == STORAGE_CONSTANT)
		tensor.storage->contents = contents_to_make(graph, size);
	return tensor;
}

struct tensor tensor_view(const struct tensor *source, const struct shape *shape,
			  const struct axis_map *map)
{
	struct tensor view = *source;

	view.shape = *shape;
	for (int axis = 0; axis < source->shape.rank; axis++)
		view.offset += map->start[axis] * source->stride[axis];
	for (int axis = 0; axis < shape->rank; axis++)
		view.stride[axis] = map->from[axis] < 0 ?
					    0 :
					    source->stride[map->from[axis]] * map->step[axis];
	return view;
}

struct axis_map map_permutation(const int *order, int rank)
{
	struct axis_map map = {};

	for (int axis = 0; axis < rank; axis++) {
		map.from[axis] = order ? order[axis] : axis;
		map.step[axis] = 1;
	}
	return map;
}

struct axis_map map_broadcast(const struct shape *from, const struct shape *to)
{
	struct axis_map map = {};

	for (int axis = 0; axis < to->rank; axis++) {
		int source = axis - (to->rank - from->rank);

		map.from[axis] = source >= 0 && from->dim[source] == to->dim[axis] ? source : -1;
		map.step[axis] = 1;
	}
	return map;
}

struct tensor tensor_permute(const struct tensor *source, const int *order)
{
	struct axis_map map = map_permutation(order, source->shape.rank);
	struct shape shape = source->shape;

	for (int axis = 0; axis < shape.rank; axis++)
		shape.dim[axis] = source->shape.dim[order[axis]];
	return tensor_view(source, &shape, &map);
}

struct tensor tensor_broadcast(const struct tensor *source, const struct shape *shape)
{
	struct axis_map map = map_broadcast(&source->shape, shape);

	return tensor_view(source, shape, &map);
}

struct tensor tensor_slice(const struct tensor *source, int axis, s64 start, s64 count)
{
	struct tensor slice = *source;

	slice.offset += start * source->stride[axis];
	slice.shape.dim[axis] = count;
	return slice;
}

bool tensor_is_whole_storage(const struct tensor *tensor)
{
	s64 stride = 1;

	for (int axis = tensor->shape.rank; axis--;) {
		if (tensor->shape.dim[axis] != 1 && tensor->stride[axis] != stride)
			return false;
		stride *= tensor->shape.dim[axis];
	}
	return !tensor->offset &&
	       tensor->storage->size == (u64)stride * vneuron_dtype_size(tensor->dtype);
}

void tensor_copy(struct graph *graph, const struct tensor *dst, const struct tensor *src)
{
	struct nest nest = {
		.insn.opcode = VNEURON_OP_COPY,
		.loops = dst->shape,
		.operand = { looped_operand(dst, 0), looped_operand(src, 0) },
	};

	emit(graph, &nest);
}

struct tensor tensor_copied(struct graph *graph, const struct tensor *source,
			    const struct tensor *like, enum storage_kind kind)
{
	struct tensor copy = tensor_new(graph, source->dtype, &source->shape, like, kind);

	tensor_copy(graph, &copy, source);
	return copy;
}

struct tensor tensor_snapshot(struct graph *graph, const struct tensor *source)
{
	return tensor_copied(graph, source, NULL, STORAGE_SCRATCH);
}

/*
 * Gives @view, which has its new shape, strides that walk @source in row-major
 * order. From the innermost axis out, it cuts the new axes from runs of old
 * ones that memory holds evenly spaced; it fails if an axis would span two runs.
 */
static bool restride(struct tensor *view, const struct tensor *source)
{
	int from = source->shape.rank;
	s64 run = 1, stride = 1;

	for (int axis = view->shape.rank; axis--;) {
		s64 dim = view->shape.dim[axis];

		while (run % dim && from--) {
			if (source->shape.dim[from] == 1)
				continue;
			if (run == 1)
				stride = source->stride[from];
			else if (source->stride[from] != run * stride)
				return false;
			run *= source->shape.dim[from];
		}
		view->stride[axis] = stride;
		stride *= dim;
		run /= dim;
	}
	return true;
}

struct tensor tensor_reshape(struct graph *graph, const struct tensor *source,
			     const struct shape *shape)
{
	struct tensor view = *source;

	view.shape = *shape;
	if (shape_volume(shape) && restride(&view, source))
		return view;
	view = tensor_copied(graph, source, NULL, storage_kind_after(source));
	view.shape = *shape;
	lay_out(&view, NULL);
	return view;
}

/* Whether the reshaped tensor too has an axis that starts where @axis does. */
static bool starts_anew(const struct shape *from, int axis, const struct shape *to)
{
	for (int other = 0; other <= to->rank; other++)
		if (shape_span(to, 0, other) == shape_span(from, 0, axis))
			return true;
	return false;
}

struct tensor tensor_regroup(struct graph *graph, const struct tensor *source,
			     const struct shape *shape)
{
	struct tensor view = *source, like = { .shape = source->shape };
	int first = innermost_axis(source), end = first + 1, rank = source->shape.rank;

	view.shape = *shape;
	if (first < 0 || restride(&view, source))
		return tensor_reshape(graph, source, shape);
	while (!starts_anew(&source->shape, first, shape))
		first--;
	while (!starts_anew(&source->shape, end, shape))
		end++;
	for (int axis = 0; axis < rank; axis++)
		like.stride[axis] = rank - axis + (axis >= first && axis < end ? 0 : rank);
	view = tensor_copied(graph, source, &like, STORAGE_SCRATCH);
	return tensor_reshape(graph, &view, shape);
}

struct tensor tensor_packed(struct graph *graph, const struct tensor *source)
{
	int last = source->shape.rank - 1;

	if (source->shape.dim[last] == 1 || source->stride[last] == 1)
		return *source;
	return tensor_copied(graph, source, NULL, storage_kind_after(source));
}

struct tensor tensor_padded(struct graph *graph, const struct tensor *source, s64 length)
{
	const struct value *zero = constant_scalar(graph, source->dtype, 0);
	struct shape shape = source->shape;
	s64 given = shape_last(&shape);
	struct tensor whole, part, zeroes;

	if (given == length || !zero)
		return tensor_packed(graph, source);
	shape.dim[shape.rank - 1] = length;
	whole = tensor_new(graph, source->dtype, &shape, NULL, storage_kind_after(source));
	part = tensor_slice(&whole, shape.rank - 1, 0, given);
	tensor_copy(graph, &part, source);
	part = tensor_slice(&whole, shape.rank - 1, given, length - given);
	zeroes = tensor_broadcast(&zero->tensor, &part.shape);
	tensor_copy(graph, &part, &zeroes);
	return whole;
}

struct tensor tensor_whole(struct graph *graph, const struct tensor *source)
{
	if (tensor_is_whole_storage(source))
		return *source;
	return tensor_copied(graph, source, NULL, storage_kind_after(source));
}
