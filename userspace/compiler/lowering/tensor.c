// SPDX-License-Identifier: MIT
#include "compiler/lowering/tensor.h"

#include <stdlib.h>

#include "compiler/graph/contents.h"
#include "compiler/lowering/emit.h"

bool tensor_is_unbroadcast(const struct tensor *tensor)
{
	for (int axis = 0; axis < tensor->shape.rank; axis++)
		if (tensor->shape.dim[axis] > 1 && !tensor->stride[axis])
			return false;
	return true;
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

static struct tensor row_major_copy(struct graph *graph, const struct tensor *source,
				    enum storage_kind kind)
{
	struct tensor copy = tensor_new(graph, source->dtype, &source->shape, NULL, kind);

	tensor_copy(graph, &copy, source);
	return copy;
}

struct tensor tensor_snapshot(struct graph *graph, const struct tensor *source)
{
	return row_major_copy(graph, source, STORAGE_SCRATCH);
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
	view = row_major_copy(graph, source, storage_kind_after(source));
	view.shape = *shape;
	lay_out(&view, NULL);
	return view;
}

struct tensor tensor_packed(struct graph *graph, const struct tensor *source)
{
	int last = source->shape.rank - 1;

	if (source->shape.dim[last] == 1 || source->stride[last] == 1)
		return *source;
	return row_major_copy(graph, source, storage_kind_after(source));
}

struct tensor tensor_whole(struct graph *graph, const struct tensor *source)
{
	if (tensor_is_whole_storage(source))
		return *source;
	return row_major_copy(graph, source, storage_kind_after(source));
}
