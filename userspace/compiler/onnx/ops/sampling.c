// SPDX-License-Identifier: MIT
/*
 * Operators that read an image at places which are computed. The image becomes a table with a row
 * of channels for each pixel, and a sample is a weighted sum of a few gathered rows.
 */
#include "compiler/graph/control.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/ops/convolution.h"
#include "compiler/onnx/scope.h"

enum filter { LINEAR, NEAREST, CUBIC };
enum beyond { ZEROES, BORDER, REFLECTION };

/* Added to a row's number, along any or all of the axes, this leaves it negative. */
#define NOWHERE (-(1LL << 40))

struct sampler {
	struct graph *g;
	struct value *table; /* [rows, channels], of which the last are zeroes */
	struct shape image;  /* the axes that are sampled */
	enum filter filter;
	enum beyond beyond;
	bool aligns_corners;
	u32 fold; /* of the weighted rows */
};

/* Along one axis. */
struct taps {
	int count;
	struct value *offset[4];
	struct value *weight[4];
};

/* Of [images, channels, ...]. */
static struct sampler sampler_of(struct graph *g, struct value *x)
{
	struct sampler sampler = { g, .fold = VNEURON_FN_ADD };
	int last = rank_of(x) - 1;

	shape_append_axes(&sampler.image, shape_of(x), 2, rank_of(x));
	if (!shape_volume(&sampler.image))
		graph_invalid(g, "its image, %s, has no pixels", shape_text(shape_of(x)).s);
	sampler.table = padded(g, merge_axes(g, move_axis(g, x, 1, last), 0, last), 0, 0, 1,
			       like(g, x, 0));
	return sampler;
}

/* The first row of each of @count images. */
static struct value *image_starts(const struct sampler *sampler, s64 count)
{
	return counting(sampler->g, count, 0, shape_volume(&sampler->image));
}

/* Of the whole position @place along @axis. */
static struct value *offset_of(const struct sampler *sampler, int axis, struct value *place)
{
	float last = (float)sampler->image.dim[axis] - 1,
	      margin = sampler->aligns_corners ? 0 : 0.5f;
	float side = last + 2 * margin;
	struct graph *g = sampler->g;
	struct value *inside, *offset;

	if (sampler->beyond == REFLECTION && side > 0) {
		place = build_with_scalar(g, VNEURON_FN_REMAINDER,
					  magnitude(g, plus(g, place, margin)), 2 * side);
		place = subtract(g, like(g, place, side - margin),
				 magnitude(g, plus(g, place, -side)));
	}
	inside = build_clip(g, place, 0, last);
	offset = multiply(g, as_int64(g, inside),
			  integer(g, shape_span(&sampler->image, axis + 1, sampler->image.rank)));
	return sampler->beyond == ZEROES ?
		       build_select(g, equal(g, inside, place), offset, integer(g, NOWHERE)) :
		       offset;
}

/* Keys's kernel with a = -0.75, at a distance that is @far, from 1 to 2, or else up to 1. */
static struct value *cubic_weight(struct graph *g, struct value *x, bool far)
{
	if (far)
		return times(g, multiply(g, plus(g, x, -1), magnitude_to(g, plus(g, x, -2), 2)),
			     -0.75f);
	return plus(g, multiply(g, plus(g, times(g, x, 1.25f), -2.25f), multiply(g, x, x)), 1);
}

static struct taps taps_at(const struct sampler *sampler, int axis, struct value *place)
{
	struct graph *g = sampler->g;
	struct taps taps = { sampler->filter == CUBIC ? 4 : sampler->filter == LINEAR ? 2 : 1 };
	struct value *whole = build_unary(
		g, sampler->filter == NEAREST ? VNEURON_FN_ROUND : VNEURON_FN_FLOOR, place);
	struct value *fraction = subtract(g, place, whole);

	for (int i = 0, from = -(taps.count / 4); i < taps.count; i++, from++) {
		struct value *distance = magnitude(g, plus(g, fraction, (float)-from));

		taps.offset[i] = offset_of(sampler, axis, plus(g, whole, (float)from));
		if (sampler->filter == LINEAR)
			taps.weight[i] = from ? fraction : subtract(g, like(g, place, 1), fraction);
		else if (sampler->filter == CUBIC)
			taps.weight[i] = cubic_weight(g, distance, from < 0 || from > 1);
	}
	return taps;
}

/*
 * @places has the coordinates along each axis, and @starts each sample's image. They broadcast to
 * one shape, as does the optional @gain. The result has that, and then the channels.
 */
static struct value *sample(const struct sampler *sampler, struct value *starts,
			    struct value *const *places, struct value *gain)
{
	struct taps taps[MAX_RANK];
	struct graph *g = sampler->g;
	struct value *sum = NULL;
	s64 corners = 1;

	for (int axis = 0; axis < sampler->image.rank; axis++) {
		taps[axis] = taps_at(sampler, axis, places[axis]);
		corners *= taps[axis].count;
	}
	for (s64 corner = 0; corner < corners && !g->err; corner++) {
		struct value *row = starts, *weight = gain, *term;

		for (s64 axis = 0, rest = corner; axis < sampler->image.rank;
		     rest /= taps[axis++].count) {
			struct value *factor = taps[axis].weight[rest % taps[axis].count];

			row = add(g, row, taps[axis].offset[rest % taps[axis].count]);
			weight = weight && factor ? multiply(g, weight, factor) : weight ?: factor;
		}
		term = build_gather(g, sampler->table, maximum(g, row, integer(g, -1)), 0);
		if (weight)
			term = multiply(g, term,
					regroup(g, weight, rank_of(weight), rank_of(weight),
						SHAPE(1)));
		sum = sum ? build_binary(g, sampler->fold, sum, term) : term;
	}
	return sum;
}

static struct value *grid_sample(struct node *node)
{
	struct value *x = node->in[0], *grid = node->in[1], *places[MAX_RANK] = {}, *y;
	int last = rank_of(x) - 1, axes = last - 1;
	struct graph *g = node->graph;
	struct sampler sampler;

	if (!require_rank(node, x, 3, MAX_RANK) || rank_of(grid) != rank_of(x) ||
	    dim_of(grid, last) != axes || dim_of(grid, 0) != dim_of(x, 0))
		return graph_invalid(g, "a grid of shape %s does not fit an input of %s",
				     shape_text(shape_of(grid)).s, shape_text(shape_of(x)).s);
	sampler = sampler_of(g, as_float32(g, x));
	sampler.filter = choice_attribute(node, "mode",
					  CHOICES("linear", "nearest", "cubic", "bilinear",
						  "nearest", "bicubic")) %
			 3;
	sampler.beyond = choice_attribute(node, "padding_mode",
					  CHOICES("zeros", "border", "reflection"));
	sampler.aligns_corners = integer_attribute(node, "align_corners", 0);
	/* The grid lists the last axis first, and has -1 and 1 for its ends. */
	for (int axis = 0; axis < axes; axis++) {
		struct value *place = plus(g, item_of(g, grid, last, axes - 1 - axis), 1);
		float size = (float)dim_of(x, 2 + axis);

		places[axis] = sampler.aligns_corners ? times(g, place, (size - 1) / 2) :
							plus(g, times(g, place, size / 2), -0.5f);
	}
	y = sample(&sampler, along_axis(g, image_starts(&sampler, dim_of(x, 0)), 0, last), places,
		   NULL);
	return build_cast(g, move_axis(g, y, last, 1), dtype_of(x));
}

static struct value *affine_grid(struct node *node)
{
	bool aligns_corners = integer_attribute(node, "align_corners", 0);
	struct list sizes = list_input(node, 1);
	struct value *theta = node->in[0], *grid;
	struct graph *g = node->graph;
	int axes = sizes.count - 2;

	if (axes < 1 || !shape_equal(shape_of(theta), &SHAPE(sizes.item[0], axes, axes + 1)))
		return graph_invalid(g, "its theta, %s, does not fit its size",
				     shape_text(shape_of(theta)).s);
	for (int axis = 0; axis < axes; axis++)
		theta = regroup(g, theta, 1, 1, SHAPE(1));
	grid = item_of(g, theta, axes + 2, axes);
	for (int axis = 0; axis < axes && graph_check_shape(g, &SHAPE(sizes.item[2 + axis]));
	     axis++) {
		s64 size = sizes.item[2 + axis];
		struct value *places = as_float32(g, counting(g, size, 1 - size, 2));

		places = divide(g, places, like(g, places, (float)max(size - aligns_corners, 1LL)));
		grid = add(g, grid,
			   multiply(g, item_of(g, theta, axes + 2, axes - 1 - axis),
				    along_axis(g, places, 1 + axis, axes + 2)));
	}
	return grid;
}

/* Along each axis, these broadcast to [regions, height, width]. */
struct bins {
	struct value *start[2];
	struct value *size[2];
	struct value *samples[2];
	struct value *images;
};

/* Sample number @at[axis] of every bin. One that the bin lacks leaves @so_far as it is. */
static struct value *fold_sample(const struct sampler *sampler, const struct bins *bins,
				 struct value *const at[2], struct value *so_far)
{
	struct graph *g = sampler->g;
	struct value *places[2], *starts = bins->images,
				 *exists = constant_scalar(g, VNEURON_DTYPE_BOOL, 1), *y;

	for (int axis = 0; axis < 2; axis++) {
		float size = (float)sampler->image.dim[axis];
		struct value *place =
			add(g, bins->start[axis],
			    divide(g, multiply(g, plus(g, at[axis], 0.5f), bins->size[axis]),
				   bins->samples[axis]));

		starts = build_select(g, equal(g, place, build_clip(g, place, -1, size)), starts,
				      integer(g, NOWHERE));
		exists = both(g, exists, less(g, at[axis], bins->samples[axis]));
		places[axis] = build_clip(g, place, 0, size - 1);
	}
	y = sample(sampler, starts, places, NULL);
	y = so_far ? build_binary(g, sampler->fold, so_far, y) : y;
	if (is_constant(exists) && is_always(g, exists))
		return y;
	return build_select(g, regroup(g, exists, rank_of(exists), rank_of(exists), SHAPE(1)), y,
			    so_far ?: like(g, y, 0));
}

/* A loop goes through as many samples as the largest region needs, in one turn's memory. */
static struct value *fold_samples(const struct node *node, const struct sampler *sampler,
				  const struct bins *bins)
{
	struct graph *g = sampler->g;
	struct region *region = node->scope->region, *body = region_new(g);
	struct value *zero = constant_scalar(g, VNEURON_DTYPE_FLOAT32, 0), *most[2],
		     *at[2] = { zero, zero };
	struct value *so_far = fold_sample(sampler, bins, at, NULL), *turns, *turn, *again, *next;

	for (int axis = 0; axis < 2; axis++) {
		most[axis] = build_reduce(g, VNEURON_FN_MAX, bins->samples[axis],
					  BIT(rank_of(bins->samples[axis])) - 1);
		most[axis] = maximum(g, as_int64(g, as_scalar(g, most[axis])), integer(g, 1));
	}
	turns = multiply(g, most[0], most[1]);
	so_far = build_carried(g, region, so_far);
	turn = build_carried(g, region, integer(g, 1));
	again = build_carried(g, region, less(g, integer(g, 1), turns));
	at[0] = as_float32(g, divide(g, turn, most[1]));
	at[1] = as_float32(g, build_binary(g, VNEURON_FN_REMAINDER, turn, most[1]));
	next = plus(g, turn, 1);
	append_stores(g, body,
		      (struct value *[]){ so_far, fold_sample(sampler, bins, at, so_far), turn,
					  next, again, less(g, next, turns) },
		      3);
	append_loop(g, region, body, again);
	return so_far;
}

/* More samples along an axis than this are not worth unrolling. */
#define FEW_SAMPLES 4

static struct value *roi_align(struct node *node)
{
	s64 outputs[] = { integer_attribute(node, "output_height", 1),
			  integer_attribute(node, "output_width", 1) };
	s64 ratio = integer_attribute(node, "sampling_ratio", 0);
	bool centred = node->opset >= 16,
	     averages = !choice_attribute(node, "mode", CHOICES("avg", "max"));
	struct value *x = node->in[0], *boxes = node->in[1], *y = NULL;
	struct graph *g = node->graph;
	struct sampler sampler;
	struct bins bins;

	if (attribute(node, "coordinate_transformation_mode"))
		centred = !choice_attribute(node, "coordinate_transformation_mode",
					    CHOICES("half_pixel", "output_half_pixel"));
	if (!require_rank(node, x, 4, 4) || !graph_check_shape(g, &SHAPE(outputs[0], outputs[1])) ||
	    !shape_equal(shape_of(boxes), &SHAPE(shape_volume(shape_of(node->in[2])), 4)))
		return graph_invalid(g, "its regions must have four numbers and an image each");
	sampler = sampler_of(g, x);
	sampler.beyond = BORDER;
	sampler.fold = averages ? VNEURON_FN_ADD : VNEURON_FN_MAX;
	boxes = plus(g, times(g, boxes, real_attribute(node, "spatial_scale", 1)),
		     centred ? -0.5f : 0);
	bins.images = along_axis(
		g, build_gather(g, image_starts(&sampler, dim_of(x, 0)), node->in[2], 0), 0, 3);
	for (int axis = 0; axis < 2; axis++) {
		struct value *start = along_axis(g, item_of(g, boxes, 1, 1 - axis), 0, 3);
		struct value *size =
			subtract(g, along_axis(g, item_of(g, boxes, 1, 3 - axis), 0, 3), start);

		size = divide(g, centred ? size : build_clip(g, size, 1, INFINITY),
			      like(g, x, (float)outputs[axis]));
		bins.size[axis] = size;
		bins.start[axis] =
			add(g, start,
			    multiply(g,
				     along_axis(g, as_float32(g, counting(g, outputs[axis], 0, 1)),
						1 + axis, 3),
				     size));
		bins.samples[axis] = ratio > 0 ? like(g, x, (float)ratio) :
						 negative(g, build_unary(g, VNEURON_FN_FLOOR,
									 negative(g, size)));
	}
	for (s64 i = 0; ratio > 0 && ratio <= FEW_SAMPLES && i < ratio * ratio; i++) {
		s64 down = i / ratio;

		y = fold_sample(&sampler, &bins,
				(struct value *[]){ like(g, x, (float)down),
						    like(g, x, (float)(i % ratio)) },
				y);
	}
	y = y ?: fold_samples(node, &sampler, &bins);
	if (averages)
		y = divide(g, y,
			   along_axis(g,
				      build_clip(g, multiply(g, bins.samples[0], bins.samples[1]),
						 1, INFINITY),
				      0, 4));
	return move_axis(g, y, 3, 1);
}

/* Where each tap of each window lies along @axis, before it is moved: [taps, outputs]. */
static struct value *tap_places(struct graph *g, const struct windows *windows, int axis)
{
	const struct slide *slide = &windows->slide[axis];
	int rank = 2 * windows->rank;
	struct shape all = {};
	struct value *places;

	for (int i = 0; i < rank; i++)
		shape_append(&all, i < windows->rank ? windows->slide[i].window.size :
						       windows->slide[i - windows->rank].outputs);
	places = add(g,
		     along_axis(g,
				counting(g, slide->window.size, -(s64)slide->window.pad,
					 slide->window.dilation),
				axis, rank),
		     along_axis(g, counting(g, slide->outputs, 0, slide->window.stride),
				windows->rank + axis, rank));
	return merge_axes(g, merge_axes(g, build_expand(g, places, all), windows->rank, rank), 0,
			  windows->rank);
}

static struct value *deformable_conv(struct node *node)
{
	struct value *x = node->in[0], *filters = node->in[1], *offsets = node->in[2],
		     *places[MAX_RANK] = {};
	struct value *bias = optional_input(node, 3), *mask = optional_input(node, 4), *y;
	s64 groups = integer_attribute(node, "offset_group", 1), images = dim_of(x, 0), taps,
	    pixels;
	struct windows windows = filter_windows(node, filters);
	struct shape result = SHAPE(images, dim_of(filters, 0));
	struct graph *g = node->graph;
	struct sampler sampler;

	if (g->err || groups < 1 || dim_of(x, 1) % groups)
		return graph_invalid(g, "%lld channels make no %lld groups", dim_of(x, 1), groups);
	for (int axis = 0; axis < windows.rank; axis++)
		shape_append(&result, windows.slide[axis].outputs);
	if (!graph_check_shape(g, &result))
		return NULL;
	taps = shape_span(shape_of(filters), 2, rank_of(filters));
	pixels = shape_span(&result, 2, result.rank);
	offsets = build_reshape(g, offsets, SHAPE(images, groups, taps, windows.rank, pixels));
	for (int axis = 0; axis < windows.rank; axis++)
		places[axis] = add(g, item_of(g, offsets, 3, axis),
				   as_float32(g, tap_places(g, &windows, axis)));
	sampler = sampler_of(
		g, merge_axes(g, regroup(g, x, 1, 2, SHAPE(groups, dim_of(x, 1) / groups)), 0, 2));
	if (g->err)
		return NULL;
	y = sample(&sampler,
		   build_reshape(g, image_starts(&sampler, images * groups),
				 SHAPE(images, groups, 1, 1)),
		   places,
		   mask ? build_reshape(g, mask, SHAPE(images, groups, taps, pixels)) : NULL);
	/* Each window is now a column, and the convolution one that is a tap high and a pixel wide. */
	y = merge_axes(g, move_axis(g, y, 4, 2), 1, 3);
	y = build_conv(g, y, regroup(g, filters, 2, rank_of(filters), SHAPE(taps, 1)),
		       integer_attribute(node, "group", 1),
		       (struct slide[]){ { { taps, taps, 1, 1, 0 }, 1 }, no_slide(pixels) });
	return build_reshape(g,
			     bias ? apply_onto(g, VNEURON_FN_ADD, y, along_axis(g, bias, 1, 4)) : y,
			     result);
}

/* The reverse of cutting an image into windows: it adds them up where they overlap. */
static struct value *columns_to_image(struct node *node)
{
	struct list sizes = list_input(node, 1), block = list_input(node, 2);
	struct value *x = node->in[0], *places = integer(node->graph, 0), *y;
	struct shape image = shape_from(&sizes), shape = SHAPE(dim_of(x, 0), 1);
	struct graph *g = node->graph;
	struct windows windows;
	struct sampler sampler = { g, .image = image };

	if (!require_rank(node, x, 3, 3) || !graph_check_shape(g, &image))
		return NULL;
	shape_append_axes(&shape, &image, 0, image.rank);
	node->in[0] = build_filled(g, dtype_of(x), shape, 0);
	windows = read_windows(node, &block);
	fit_windows(node, &windows, false);
	for (int axis = 0; axis < windows.rank && !g->err; axis++)
		places = add(g, places,
			     offset_of(&sampler, axis,
				       as_float32(g, tap_places(g, &windows, axis))));
	if (g->err || dim_of(x, 1) % dim_of(places, 0) || dim_of(x, 2) != dim_of(places, 1))
		return graph_invalid(g, "%s are not the windows of an image of %s",
				     shape_text(shape_of(x)).s, shape_text(&image).s);
	shape.dim[1] = dim_of(x, 1) / dim_of(places, 0);
	x = build_reshape(g, x, SHAPE(shape.dim[0], shape.dim[1], shape_volume(shape_of(places))));
	/* What falls on the padding goes to one further pixel, the last. */
	y = build_filled(g, dtype_of(x),
			 SHAPE(shape.dim[0], shape.dim[1], shape_volume(&image) + 1), 0);
	y = build_scatter(g, VNEURON_FN_ADD, y,
			  merge_axes(g, maximum(g, places, integer(g, -1)), 0, 2), x, 2);
	return build_reshape(g, part_of(g, y, 2, 0, shape_volume(&image)), shape);
}

const struct onnx_operator sampling_operators[] = {
	{ "AffineGrid", affine_grid, 2, 2, .widens = true },
	{ "Col2Im", columns_to_image, 3, 3, .widens = true },
	{ "DeformConv", deformable_conv, 3, 5, .widens = true },
	{ "GridSample", grid_sample, 2, 2, .widens = true },
	{ "RoiAlign", roi_align, 3, 3, .widens = true },
	{ "com.microsoft.GridSample", grid_sample, 2, 2, .widens = true },
	{},
};
