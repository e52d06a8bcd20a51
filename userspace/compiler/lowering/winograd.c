// SPDX-License-Identifier: MIT
/*
 * A 3x3 convolution with fewer multiplications. Tiles of 4x4 outputs take 36 where
 * the direct way takes 144, and tiles of 2x2 take 16 for 36. The price is larger
 * weights, two transforms, and more rounding error.
 */
#include "compiler/lowering/lower.h"

#include <math.h>

#include "compiler/buckets.h"
#include "compiler/graph/constant.h"

#define PANEL VNEURON_PANEL_WIDTH
#define TAPS 3

/* Rough speeds of a core with AVX2. They are fixed, so that every host makes the same choice. */
#define MACS_PER_NS 40.0
#define WEIGHT_BYTES_PER_NS 14.0
#define TRANSFORM_NS 0.3 /* for each point and channel */
#define FILTER_NS 0.7	 /* for each point of a filter that is transformed in every execution */
/* Below this gain, the direct way's smaller weights and error win. */
#define WORTHWHILE 0.8
/* Intermediate tensors stay within an instruction's strides. */
#define MAX_POINTS (1LL << 30)
/* Images go through in groups, or in bands, whose points stay in a near cache or a far one... */
#define NEAR_POINTS (1LL << 17)
#define CACHED_POINTS (1LL << 20)
#define CACHED_WEIGHTS (1LL << 17)
/* ...but that give the weights enough rows, and do not swell the program. */
#define FEWEST_ROWS 24
#define ENOUGH_ROWS 128
#define MAX_GROUPS 64

struct tiling {
	int tile;
	s64 points;	    /* of one tile */
	struct shape tiles; /* [images, down, across] */
};

static struct tiling tile_with(const struct value *conv, int tile)
{
	const s64 *dim = shape_of(conv)->dim;

	return (struct tiling){ tile, (tile + 2LL) * (tile + 2),
				SHAPE(dim[0], DIV_ROUND_UP(dim[2], tile),
				      DIV_ROUND_UP(dim[3], tile)) };
}

/* Of its input and its result together. */
static s64 channels_of(const struct value *conv)
{
	return dim_of(conv->in[IN_LEFT], 1) + dim_of(conv, 1);
}

/* Each group has whole panels. */
static s64 padded_outputs(const struct value *conv)
{
	return conv->groups * round_up(dim_of(conv, 1) / conv->groups, PANEL);
}

/* With few rows, a product waits for its weights to come from memory. */
static double product_ns(s64 rows, double weights)
{
	return fmax((double)rows / MACS_PER_NS, sizeof(float) / WEIGHT_BYTES_PER_NS) * weights;
}

static bool is_eligible(const struct value *conv)
{
	for (int axis = 0; axis < 2; axis++) {
		const struct vneuron_window *window = &conv->window[axis];

		if (window->size != TAPS || window->stride != 1 || window->dilation != 1)
			return false;
	}
	/* The transform subtracts weights, which would turn an infinite one into NaN. */
	return !is_constant(conv->in[IN_LEFT]) &&
	       (!is_constant(conv->in[IN_RIGHT]) ||
		is_moderate(magnitudes_of(conv->in[IN_RIGHT]).greatest));
}

int winograd_tile(const struct graph *graph, const struct value *conv)
{
	const s64 *filters = shape_of(conv->in[IN_RIGHT])->dim, *dim = shape_of(conv)->dim;
	double pairs = (double)padded_outputs(conv) * (double)filters[1], best;
	s64 channels = channels_of(conv);
	/* Each choice has weights of its own, so the batches that share them must choose alike. */
	s64 images = shares_weights(graph->options) ? 1 : dim[0];
	int chosen = 0;

	if (graph->options->no_winograd || conv->exact || !is_eligible(conv))
		return 0;
	best = WORTHWHILE * product_ns(images * dim[2] * dim[3], TAPS * TAPS * pairs);
	for (int tile = 2; tile <= 4; tile += 2) {
		struct tiling tiling = tile_with(conv, tile);
		s64 rows = shape_span(&tiling.tiles, 1, 3);
		double moved = (double)tiling.points * (double)rows * (double)channels;
		double ns = product_ns(images * rows, (double)tiling.points * pairs) +
			    (double)images * moved * TRANSFORM_NS;

		if (!is_constant(conv->in[IN_RIGHT]))
			ns += (double)tiling.points * pairs * FILTER_NS;
		if (ns < best && (double)dim[0] * moved < (double)MAX_POINTS) {
			best = ns;
			chosen = tile;
		}
	}
	return chosen;
}

typedef const double transform_row[TAPS];

/* G */
static transform_row *filter_transform(int tile)
{
	static transform_row small[] = {
		{ 1, 0, 0 }, { .5, .5, .5 }, { .5, -.5, .5 }, { 0, 0, 1 }
	};
	static transform_row large[] = {
		{ 1 / 4., 0, 0 },
		{ -1 / 6., -1 / 6., -1 / 6. },
		{ -1 / 6., 1 / 6., -1 / 6. },
		{ 1 / 24., 1 / 12., 1 / 6. },
		{ 1 / 24., -1 / 12., 1 / 6. },
		{ 0, 0, 1 },
	};

	return tile == 2 ? small : large;
}

/* G g G^T for one panel of filters g. The strides step between taps, and between points. */
static void transform_panel(int tile, float *points, s64 point_stride, const float *taps,
			    s64 tap_stride)
{
	transform_row *g = filter_transform(tile);
	s64 side = tile + 2, row_stride = TAPS * tap_stride;

	for (s64 y = 0; y < side; y++) {
		double row[TAPS][PANEL];

		for (s64 x = 0; x < TAPS; x++) {
			const float *column = taps + x * tap_stride;

			for (int i = 0; i < PANEL; i++)
				row[x][i] = g[y][0] * column[i] + g[y][1] * column[row_stride + i] +
					    g[y][2] * column[2 * row_stride + i];
		}
		for (s64 x = 0; x < side; x++)
			for (int i = 0; i < PANEL; i++)
				points[(y * side + x) * point_stride + i] =
					(float)(g[x][0] * row[0][i] + g[x][1] * row[1][i] +
						g[x][2] * row[2][i]);
	}
}

/* The dimensions of @code are the tile, the inputs and the outputs. */
static void transform_panels(struct graph *graph, const struct instruction *code, u8 **slots)
{
	const u32 *dim = code->insn.dim;
	s64 panel_count = DIV_ROUND_UP((s64)dim[2], PANEL), tap_stride = (s64)dim[1] * PANEL;
	float *points = (float *)slots[0], *direct = (float *)slots[1];

	for (s64 panel = 0; panel < panel_count; panel++)
		for (s64 at = 0; at < tap_stride; at += PANEL)
			transform_panel((int)dim[0], points + panel * tap_stride + at,
					panel_count * tap_stride,
					direct + panel * TAPS * TAPS * tap_stride + at, tap_stride);
}

/* The same on the chip, as a product of each panel's taps with what each gives each point. */
static void emit_transform(struct graph *graph, const struct tensor *panels,
			   const struct tensor *direct, int tile, s64 tap_stride)
{
	s64 side = tile + 2, points = side * side, count = panels->shape.dim[1] / tap_stride;
	float *shares = graph_alloc_constant(graph, points * TAPS * TAPS, sizeof(*shares));
	const struct value *left = constant_over(graph, VNEURON_DTYPE_FLOAT32,
						 &SHAPE(points, TAPS * TAPS), shares);
	struct nest nest = {
		.insn.opcode = VNEURON_OP_MATMUL,
		.insn.param.matmul.scale = bits_of(1),
		.loops = SHAPE(count),
		.inner = SHAPE(points, tap_stride, TAPS * TAPS),
		.fixed_loops = 2,
	};
	struct tensor operands[] = {
		{ panels->dtype,
		  SHAPE(count, points, tap_stride),
		  panels->storage,
		  0,
		  { tap_stride, count * tap_stride, 1 } },
		{ panels->dtype,
		  SHAPE(count, points, TAPS * TAPS),
		  left ? left->tensor.storage : NULL,
		  0,
		  { 0, TAPS * TAPS, 1 } },
		{ panels->dtype,
		  SHAPE(count, TAPS * TAPS, tap_stride),
		  direct->storage,
		  0,
		  { TAPS * TAPS * tap_stride, tap_stride, 1 } },
	};

	for (s64 point = 0; shares && point < points; point++)
		for (s64 tap = 0; tap < TAPS * TAPS; tap++)
			*shares++ = (float)(filter_transform(tile)[point / side][tap / TAPS] *
					    filter_transform(tile)[point % side][tap % TAPS]);
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		nest.operand[i] = looped_operand(&operands[i], 2);
	emit(graph, &nest);
}

/* From the direct way's panels of [9 * inputs, outputs] to those of [inputs, outputs] for each point. */
static struct operand transform_filters(struct graph *graph, const struct tensor *direct,
					const struct tiling *tiling, const struct value *conv)
{
	s64 inputs = dim_of(conv->in[IN_RIGHT], 1), outputs = padded_outputs(conv);
	struct tensor panels = tensor_new(graph, VNEURON_DTYPE_FLOAT32,
					  &SHAPE(tiling->points, outputs * inputs), NULL,
					  storage_kind_after(direct));
	struct instruction code = {
		.insn.dim = { tiling->tile, inputs, outputs },
		.storage = { panels.storage, direct->storage },
	};

	if (storage_kind_after(direct) == STORAGE_CONSTANT)
		contents_defer(graph, &code, transform_panels);
	else
		emit_transform(graph, &panels, direct, tiling->tile, inputs * PANEL);
	panels = tensor_reshape(graph, &panels,
				&SHAPE(tiling->points, conv->groups,
				       outputs / conv->groups * inputs));
	panels.shape.rank = 2;
	return in_panels(looped_operand(&panels, 0));
}

/* [points, tiles, channels]. The padding keeps one tile's points in different sets of the cache. */
static struct tensor new_points(struct graph *graph, const struct tiling *tiling, s64 channels)
{
	s64 tiles = shape_volume(&tiling->tiles), plane = tiles * channels;
	struct tensor planes =
		tensor_new(graph, VNEURON_DTYPE_FLOAT32,
			   &SHAPE(tiling->points, round_up(plane, 2 * PANEL) + PANEL), NULL,
			   STORAGE_SCRATCH);

	planes = tensor_slice(&planes, 1, 0, plane);
	return tensor_reshape(graph, &planes, &SHAPE(tiling->points, tiles, channels));
}

static struct nest transform_nest(u32 opcode, const struct tiling *tiling,
				  const struct tensor *image)
{
	struct nest nest = {
		.insn.opcode = opcode,
		.insn.param.winograd = { .tile = tiling->tile,
					 .size = { image->shape.dim[1], image->shape.dim[2] } },
		.inner = tiling->tiles,
	};

	shape_append(&nest.inner, shape_last(&image->shape));
	return nest;
}

/* The operands of a convolution, channels-last, for some or all of its pixels. */
struct images {
	struct tensor input;
	struct tensor output;
	struct operand residual;
	s64 pad; /* above the input */
};

static struct tensor spread(struct graph *graph, const struct value *conv,
			    const struct tiling *tiling, const struct images *images)
{
	struct tensor points = new_points(graph, tiling, shape_last(&images->input.shape));
	struct nest nest = transform_nest(VNEURON_OP_SPREAD, tiling, &images->input);

	nest.insn.param.winograd.pad[0] = images->pad;
	nest.insn.param.winograd.pad[1] = conv->window[1].pad;
	nest.operand[0] = inner_operand(&points);
	nest.operand[1] = inner_operand(&images->input);
	emit(graph, &nest);
	return points;
}

static struct operand by_groups(struct graph *graph, const struct tensor *points, s64 groups)
{
	const s64 *dim = points->shape.dim;
	struct tensor view = tensor_reshape(graph, points,
					    &SHAPE(dim[0], dim[1], groups, dim[2] / groups));

	view = tensor_permute(&view, (const int[]){ 0, 2, 1, 3 });
	return looped_operand(&view, 2);
}

static struct tensor multiply(struct graph *graph, const struct value *conv,
			      const struct tiling *tiling, const struct tensor *points,
			      const struct operand *weights)
{
	const s64 *filters = shape_of(conv->in[IN_RIGHT])->dim;
	struct tensor sums = new_points(graph, tiling, filters[0]);
	struct nest product = {
		.insn.opcode = VNEURON_OP_MATMUL,
		.insn.param.matmul.scale = bits_of(conv->scale),
		.loops = SHAPE(tiling->points, conv->groups),
		.inner = SHAPE(shape_volume(&tiling->tiles), filters[0] / conv->groups, filters[1]),
		.fixed_loops = 2,
		.operand = { by_groups(graph, &sums, conv->groups), {}, *weights },
	};

	product.operand[1 + IN_LEFT] = by_groups(graph, points, conv->groups);
	emit(graph, &product);
	return sums;
}

static void collect(struct graph *graph, const struct value *conv, const struct tiling *tiling,
		    const struct tensor *sums, const struct images *images)
{
	const struct tensor *image = &images->output;
	struct nest nest = transform_nest(VNEURON_OP_COLLECT, tiling, image);
	struct nest activation = {
		.insn.opcode = VNEURON_OP_ELEMENTWISE,
		.insn.function = conv->function,
		.insn.param.scalars = { bits_of(conv->alpha), bits_of(conv->beta) },
		.loops = image->shape,
		.operand = { looped_operand(image, 0), looped_operand(image, 0) },
	};

	if (conv->function == VNEURON_FN_CLIP) {
		nest.insn.function = conv->function;
		nest.insn.param.winograd.scalars = activation.insn.param.scalars;
	}
	nest.operand[0] = inner_operand(image);
	nest.operand[1] = inner_operand(sums);
	nest.operand[1 + IN_BIAS] = vector_operand(graph, conv->in[IN_BIAS],
						   shape_last(&image->shape));
	nest.operand[1 + IN_RESIDUAL] = images->residual;
	emit(graph, &nest);
	if (nest.insn.function != conv->function)
		emit(graph, &activation);
}

/* How many of the images, or on axis 1 of an image's rows of tiles, go through at a time. */
static s64 group_along(const struct tiling *tiling, const struct value *conv, int axis)
{
	s64 count = tiling->tiles.dim[axis], rows = shape_span(&tiling->tiles, axis + 1, 3);
	s64 weights = padded_outputs(conv) * dim_of(conv->in[IN_RIGHT], 1);
	/* Weights that stay in the cache themselves cost nothing to go through again. */
	s64 cached = tiling->points * weights <= CACHED_WEIGHTS ? NEAR_POINTS : CACHED_POINTS;
	s64 most = max(cached / (tiling->points * rows * channels_of(conv)),
		       DIV_ROUND_UP(cached == NEAR_POINTS ? FEWEST_ROWS : ENOUGH_ROWS, rows));

	return DIV_ROUND_UP(count, min_t(s64, DIV_ROUND_UP(count, most), MAX_GROUPS));
}

/* @count of the images from @first on, or on axis 1 of the rows of the result. */
static struct images part_of_images(struct images all, int axis, s64 first, s64 count)
{
	s64 pad = axis ? all.pad : 0, start = max(first - pad, 0LL);

	count = min(count, all.output.shape.dim[axis] - first);
	all.input = tensor_slice(&all.input, axis, start,
				 axis ? all.input.shape.dim[axis] - start : count);
	all.output = tensor_slice(&all.output, axis, first, count);
	all.residual.offset += first * all.residual.inner_stride[axis];
	all.pad -= axis ? first - start : 0;
	return all;
}

void lower_winograd(struct graph *graph, struct value *conv, const struct tensor *panels, int tile)
{
	struct tiling tiling = tile_with(conv, tile);
	struct operand weights = transform_filters(graph, panels, &tiling, conv);
	s64 group = group_along(&tiling, conv, 0), height = dim_of(conv, 2), band = height;
	struct images all = { rounded_image(graph, conv), .pad = conv->window[0].pad };

	all.output = image_of(graph, place_image(graph, conv));
	all.residual = residual_image(graph, conv);
	/* Every band must start inside the image. */
	if (group == 1 && height - all.pad <= conv->window[0].input)
		band = tile * group_along(&tiling, conv, 1);
	for (s64 first = 0; first < dim_of(conv, 0) && !graph->err; first += group) {
		for (s64 top = 0; top < height; top += band) {
			struct images some = part_of_images(part_of_images(all, 0, first, group), 1,
							    top, band);
			struct tensor points;

			tiling.tiles.dim[0] = some.output.shape.dim[0];
			tiling.tiles.dim[1] = DIV_ROUND_UP(some.output.shape.dim[1], tile);
			points = spread(graph, conv, &tiling, &some);
			points = multiply(graph, conv, &tiling, &points, &weights);
			collect(graph, conv, &tiling, &points, &some);
		}
	}
}
