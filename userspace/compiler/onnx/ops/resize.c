// SPDX-License-Identifier: MIT
/* Resizing goes an axis at a time: each output is a weighted sum of a few gathered inputs. */
#include <math.h>

#include "compiler/onnx/node.h"

/* Each is also how many inputs it reaches to either side. */
enum filter { NEAREST, LINEAR, CUBIC };
enum rounding {
	HALF_DOWN,
	HALF_UP,
	DOWN,
	UP,
	/* Before opset 11: up when shrinking, and down when growing. */
	LEGACY
};
enum mapping {
	HALF_PIXEL,
	HALF_PIXEL_SYMMETRIC,
	PYTORCH_HALF_PIXEL,
	ALIGN_CORNERS,
	ASYMMETRIC,
	TF_HALF_PIXEL,
	TF_CROP
};

struct method {
	enum filter filter;
	enum rounding rounding;
	enum mapping mapping;
	double cubic_a;
	float outside;
	bool antialias;
	bool exclude_outside;
};

struct stretch {
	int axis;
	float scale;
	s64 inputs;
	s64 outputs;
	float crop[2];
	bool by_size; /* its scale only stands for outputs / inputs */
};

/*
 * The type and the order of each step below decide which pixel is picked. A scale
 * of 1/3 or 0.8 is stored a little too large, and only a float32 quotient rounds
 * back to the whole position that was meant. They are those of ONNX Runtime.
 */
static float cropped_source_of(const struct stretch *stretch, float x)
{
	float last = (float)stretch->inputs - 1, start = stretch->crop[0], end = stretch->crop[1];

	if (stretch->outputs == 1)
		return (start + end) / 2 * last;
	return start * last + x * (end - start) * last / ((float)stretch->outputs - 1);
}

static float source_of(const struct method *method, const struct stretch *stretch, float x)
{
	float inputs = (float)stretch->inputs, outputs = (float)stretch->outputs;
	float scale = stretch->scale, centred = (x + 0.5f) / scale, margin;

	switch (method->mapping) {
	case HALF_PIXEL_SYMMETRIC:
		margin = inputs / 2 * (1 - outputs / (scale * inputs));
		return (float)(margin + (x + 0.5) / scale - 0.5);
	case PYTORCH_HALF_PIXEL:
		return outputs > 1 ? centred - 0.5f : 0;
	case ALIGN_CORNERS:
		return outputs > 1 ? x * (inputs - 1) / (outputs - 1) : 0;
	case ASYMMETRIC:
		return x / scale;
	case TF_HALF_PIXEL:
		return centred;
	case TF_CROP:
		return cropped_source_of(stretch, x);
	default:
		return centred - 0.5f;
	}
}

/* A position this close to halfway has only missed it by rounding. */
#define TIE_WIDTH 1e-6f

static float nearest_to(const struct method *method, const struct stretch *stretch, float x)
{
	float past_half = x - floorf(x) - 0.5f;
	bool up = method->rounding == UP;

	if (method->rounding == HALF_DOWN)
		up = past_half > TIE_WIDTH;
	else if (method->rounding == HALF_UP)
		up = past_half >= -TIE_WIDTH;
	else if (method->rounding == LEGACY)
		up = stretch->scale < 1;
	return up ? ceilf(x) : floorf(x);
}

/*
 * PyTorch exports interpolate(size=) in this form, and multiplies by the inverse of the
 * scale that ONNX Runtime divides by. Either may fall short of a whole position. Where
 * they pick the same pixels, users expect those; otherwise ONNX's text decides.
 */
static bool needs_exact_fraction(const struct method *method, const struct stretch *stretch)
{
	float step = (float)stretch->inputs / (float)stretch->outputs;

	if (!stretch->by_size || method->filter != NEAREST || method->mapping != ASYMMETRIC ||
	    method->rounding != DOWN)
		return false;
	for (s64 output = 0; output < stretch->outputs; output++)
		if (floorf((float)output * step) !=
		    floorf(source_of(method, stretch, (float)output)))
			return true;
	return false;
}

static double filter_at(const struct method *method, double distance)
{
	double a = method->cubic_a, x = fabs(distance);

	if (method->filter == LINEAR)
		return fmax(1 - x, 0);
	if (x <= 1)
		return ((a + 2) * x - (a + 3)) * x * x + 1;
	return x < 2 ? ((x - 5) * x + 8) * x * a - 4 * a : 0;
}

/* For each tap, a row with an entry for each output. */
struct taps {
	s64 count;
	double squeeze; /* how much narrower a step is than the filter's unit */
	s64 *sources;
	float *weights;
	u8 *outside;
};

static void fill_taps(struct taps *taps, const struct method *method, const struct stretch *stretch,
		      s64 output)
{
	float x = source_of(method, stretch, (float)output);
	double first = (double)floorf(x) + 1 - (double)taps->count / 2;
	double last = (double)stretch->inputs - 1, sum = 0;

	if (method->filter == NEAREST)
		first = nearest_to(method, stretch, x);
	taps->outside[output] = !(x >= 0 && x <= last);
	for (s64 tap = 0, at = output; tap < taps->count; tap++, at += stretch->outputs) {
		double position = first + (double)tap,
		       weight = filter_at(method, (position - x) * taps->squeeze);

		if (method->exclude_outside && (position < 0 || position > last))
			weight = 0;
		taps->sources[at] = (s64)fmin(fmax(position, 0), last);
		taps->weights[at] = (float)weight;
		sum += weight;
	}
	for (s64 tap = 0; sum != 0 && tap < taps->count; tap++)
		taps->weights[tap * stretch->outputs + output] /= (float)sum;
}

static struct value *resize_axis(struct graph *g, struct value *x, const struct method *method,
				 const struct stretch *stretch, struct value **outside)
{
	struct taps taps = { .count = 1, .squeeze = 1 };
	struct shape row = SHAPE(stretch->outputs);
	int axis = stretch->axis, rank = rank_of(x);
	struct value *sum = NULL;

	if (method->antialias)
		taps.squeeze = fminf(stretch->scale, 1);
	if (method->filter != NEAREST)
		taps.count = 2 * (s64)fmin(ceil(method->filter / taps.squeeze), VNEURON_MAX_DEPTH);
	taps.sources = graph_alloc_constant(g, taps.count * stretch->outputs, sizeof(s64));
	taps.weights = graph_alloc_constant(g, taps.count * stretch->outputs, sizeof(float));
	taps.outside = graph_alloc_constant(g, stretch->outputs, 1);
	for (s64 output = 0; output < stretch->outputs && !g->err; output++)
		fill_taps(&taps, method, stretch, output);
	if (!g->err && needs_exact_fraction(method, stretch))
		for (s64 output = 0; output < stretch->outputs; output++)
			taps.sources[output] = output * stretch->inputs / stretch->outputs;
	if (method->mapping == TF_CROP)
		*outside = either(
			g, *outside,
			along_axis(g, constant_over(g, VNEURON_DTYPE_BOOL, &row, taps.outside),
				   axis, rank));

	for (s64 tap = 0; tap < taps.count && !g->err; tap++) {
		s64 at = tap * stretch->outputs;
		struct value *term = build_gather(
			g, x, constant_over(g, VNEURON_DTYPE_INT64, &row, taps.sources + at), axis);
		struct value *weights = constant_over(g, VNEURON_DTYPE_FLOAT32, &row,
						      taps.weights + at);

		if (method->filter != NEAREST)
			term = multiply(g, term, along_axis(g, weights, axis, rank));
		sum = sum ? add(g, sum, term) : term;
	}
	return sum;
}

static struct method read_method(struct node *node)
{
	struct method method = {
		.filter = choice_attribute(node, "mode",
					   CHOICES("nearest", "linear", "cubic", "nearest",
						   "bilinear")) %
			  3,
		.rounding = LEGACY,
		.mapping = ASYMMETRIC,
	};

	if (node->opset < 11)
		return method;
	method.rounding = choice_attribute(node, "nearest_mode",
					   CHOICES("round_prefer_floor", "round_prefer_ceil",
						   "floor", "ceil"));
	method.mapping = choice_attribute(
		node, "coordinate_transformation_mode",
		CHOICES("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
			"asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"));
	method.cubic_a = real_attribute(node, "cubic_coeff_a", -0.75f);
	method.outside = real_attribute(node, "extrapolation_value", 0);
	method.antialias = integer_attribute(node, "antialias", 0);
	method.exclude_outside = integer_attribute(node, "exclude_outside", 0);
	return method;
}

/* A constant of @count numbers. An empty one stands for none. */
static const struct value *numbers_input(struct node *node, size_t index, int count)
{
	const struct value *value = optional_input(node, index);

	if (!value || !shape_volume(shape_of(value)))
		return NULL;
	if (shape_volume(shape_of(value)) != count)
		return graph_invalid(node->graph, "its input '%s' must have %d numbers",
				     node->proto->inputs[index], count);
	return constant_input(node, index);
}

static const struct value *read_scales(struct node *node, int count)
{
	const Onnx__Attribute *stated = node->opset < 9 ? attribute(node, "scales") : NULL;

	if (node->opset < 7 && !stated && count == 4)
		return constant_of_reals(node->graph, VNEURON_DTYPE_FLOAT32, &SHAPE(count),
					 (float[]){ 1, 1, real_attribute(node, "height_scale", 0),
						    real_attribute(node, "width_scale", 0) });
	if (stated && stated->n_reals == (size_t)count)
		return constant_over(node->graph, VNEURON_DTYPE_FLOAT32, &SHAPE(count),
				     stated->reals);
	return numbers_input(node, node->opset < 11 ? 1 : 2, count);
}

/* A length of 2^62 is refused like any other that is too large. */
static s64 as_length(float length)
{
	return (s64)fminf(fmaxf(length, -1), 0x1p62f);
}

static void stretch_to(struct stretch *stretch, s64 outputs)
{
	stretch->by_size = true;
	stretch->outputs = outputs;
	stretch->scale = outputs == stretch->inputs ? 1 : (float)outputs / (float)stretch->inputs;
}

/* The product is a float32, or 10 times 0.7 would be 6. */
static void stretch_by(struct stretch *stretch, float scale, float (*rounding)(float))
{
	stretch->by_size = false;
	stretch->scale = scale;
	stretch->outputs = scale == 1 ? stretch->inputs :
					as_length(rounding((float)stretch->inputs * scale));
}

/* Gives every axis the smallest scale, or the largest. */
static void keep_aspect(struct stretch *stretches, int count, bool largest)
{
	float scale = stretches[0].scale;

	for (int i = 1; i < count; i++)
		scale = (largest ? fmaxf : fminf)(scale, stretches[i].scale);
	for (int i = 0; i < count; i++)
		stretch_by(&stretches[i], scale, roundf);
}

static int read_stretches(struct node *node, const struct method *method, struct stretch *stretches)
{
	int policy = choice_attribute(node, "keep_aspect_ratio_policy",
				      CHOICES("stretch", "not_larger", "not_smaller"));
	struct list axes = list_attribute(node, "axes");
	int rank = rank_of(node->in[0]), count = axes.given ? axes.count : rank;
	const struct value *scales = read_scales(node, count),
			   *sizes = numbers_input(node, 3, count);
	const struct value *crop = method->mapping == TF_CROP ? numbers_input(node, 1, 2 * count) :
								NULL;

	if (!scales == !sizes ||
	    (axes.given && __builtin_popcount(axis_mask(node, &axes, rank)) != count))
		graph_invalid(node->graph, "it needs either scales or sizes, for distinct axes");
	for (int i = 0; i < count && !node->graph->err; i++) {
		struct stretch *at = &stretches[i];

		*at = (struct stretch){ checked_axis(node, axes.given ? axes.item[i] : i, rank),
					.crop = { 0, 1 } };
		at->inputs = dim_of(node->in[0], at->axis);
		if (sizes)
			stretch_to(at, constant_integer(sizes, i));
		else if (constant_real(scales, i) > 0)
			stretch_by(at, constant_real(scales, i), floorf);
		else
			graph_invalid(node->graph, "its scales must be above 0");
		for (int end = 0; crop && end < 2; end++)
			at->crop[end] = constant_real(crop, end * count + i);
	}
	if (policy && sizes && !node->graph->err)
		keep_aspect(stretches, count, policy == 2);
	return node->graph->err ? 0 : count;
}

static bool keeps_extent(const struct stretch *stretch)
{
	return stretch->outputs == stretch->inputs && stretch->crop[0] == 0 &&
	       stretch->crop[1] == 1;
}

/*
 * ONNX Runtime cuts the fraction off a linear mean of integers, and rounds any other. The margin
 * keeps a flat region flat, where the weights add up to just under 1.
 */
static struct value *as_integers(struct graph *g, struct value *x, const struct method *method,
				 u32 dtype)
{
	if (method->filter == LINEAR && !method->antialias)
		return build_cast(g, times(g, x, 1 + 0x1p-21f), dtype);
	return build_cast(g, build_unary(g, VNEURON_FN_ROUND, x), dtype);
}

static struct value *resize(struct node *node)
{
	struct method method = read_method(node);
	struct stretch stretches[MAX_RANK] = {};
	int count = read_stretches(node, &method, stretches);
	struct graph *g = node->graph;
	struct value *x = node->in[0], *outside = constant_scalar(g, VNEURON_DTYPE_BOOL, 0);
	bool resamples = false, converts = !is_real(x) && method.filter != NEAREST;

	if (converts)
		x = as_float32(g, x);
	/*
	 * A scale may be too close to 1 to change a length. ONNX Runtime still resamples
	 * that axis, but only if another one changes, and not when it antialiases.
	 */
	for (int i = 0; i < count; i++)
		resamples |= !method.antialias && !keeps_extent(&stretches[i]);
	/* The outermost axis last, when the image is largest: its rows move whole. */
	while (count--) {
		const struct stretch *at = &stretches[count];

		if (graph_check_shape(g, &SHAPE(at->outputs)) &&
		    (!keeps_extent(at) || (resamples && at->scale != 1)))
			x = resize_axis(g, x, &method, at, &outside);
	}
	if (method.mapping == TF_CROP)
		x = build_select(g, outside, like(g, x, method.outside), x);
	return converts ? as_integers(g, x, &method, dtype_of(node->in[0])) : x;
}

const struct onnx_operator resize_operators[] = {
	{ "Resize", resize, 1, 4, .widens = true },
	{ "Upsample", resize, 1, 2, .widens = true },
	{},
};
