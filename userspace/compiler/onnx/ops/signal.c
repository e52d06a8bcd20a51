// SPDX-License-Identifier: MIT
/* Fourier transforms, as matrix products, and the constants that go with them. */
#include "compiler/onnx/operators.h"

/* A longer transform is made of shorter ones, if its length has factors. */
#define LONGEST_DIRECT 1024

/* A real signal has no imaginary part. */
struct complex_value {
	struct value *real;
	struct value *imaginary;
};

/* cos(2 pi @part / @whole), which is exactly 0 at the quarter turns. */
static float cosine_of_turn(s64 part, s64 whole)
{
	return 4 * part == whole || 4 * part == 3 * whole ?
		       0 :
		       (float)cos(2 * M_PI * (double)part / (double)whole);
}

/* [rows, columns] of exp(-2 pi i row column / @period). */
static struct complex_value roots_of_unity(struct graph *g, s64 rows, s64 columns, s64 period)
{
	float *table = graph_alloc_constant(g, rows * columns, 2 * sizeof(float));
	float *circle = graph_alloc_constant(g, period, 2 * sizeof(float));

	if (g->err)
		return (struct complex_value){};
	for (s64 at = 0; at < period; at++) {
		circle[2 * at] = cosine_of_turn(at, period);
		circle[2 * at + 1] = cosine_of_turn((4 * at + period) % (4 * period), 4 * period);
	}
	for (s64 at = 0; at < rows * columns; at++)
		for (s64 part = 0; part < 2; part++)
			table[part * rows * columns + at] =
				circle[at / columns * (at % columns) % period * 2 + part];
	return (struct complex_value){
		constant_over(g, VNEURON_DTYPE_FLOAT32, &SHAPE(rows, columns), table),
		constant_over(g, VNEURON_DTYPE_FLOAT32, &SHAPE(rows, columns),
			      table + rows * columns)
	};
}

typedef struct value *product_fn(struct graph *g, struct value *a, struct value *b);

static struct complex_value complex_product(struct graph *g, product_fn *product,
					    struct complex_value a, struct complex_value b)
{
	struct complex_value y = { product(g, a.real, b.real), product(g, a.real, b.imaginary) };

	if (a.imaginary) {
		y.real = subtract(g, y.real, product(g, a.imaginary, b.imaginary));
		y.imaginary = add(g, y.imaginary, product(g, a.imaginary, b.real));
	}
	return y;
}

/* Replaces each part that @x has with @expression, in which it is called @part. */
/* NOLINTBEGIN(bugprone-macro-parentheses): @part is a name */
#define FOR_PARTS(part, x, expression)                      \
	do {                                                \
		struct value *part = (x).real;              \
                                                            \
		(x).real = (expression);                    \
		part = (x).imaginary;                       \
		(x).imaginary = part ? (expression) : NULL; \
	} while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The first @bins frequencies of each row of a matrix, by Cooley and Tukey's split if it is long. */
/* NOLINTNEXTLINE(misc-no-recursion): each step takes the root of the length, or ends */
static struct complex_value transform_rows(struct graph *g, struct complex_value x, s64 bins)
{
	s64 rows = dim_of(x.real, 0), length = dim_of(x.real, 1), a = (s64)sqrt((double)length), b;

	while (a > 1 && length % a)
		a--;
	if (length <= LONGEST_DIRECT || a == 1)
		return complex_product(g, build_matmul, x, roots_of_unity(g, length, bins, length));
	b = length / a;
	FOR_PARTS(part, x,
		  merge_axes(g, build_swap_axes(g, build_reshape(g, part, SHAPE(rows, a, b)), 1, 2),
			     0, 2));
	x = transform_rows(g, x, a);
	FOR_PARTS(part, x, build_reshape(g, part, SHAPE(rows, b, a)));
	x = complex_product(g, multiply, x, roots_of_unity(g, b, a, length));
	FOR_PARTS(part, x, merge_axes(g, build_swap_axes(g, part, 1, 2), 0, 2));
	x = transform_rows(g, x, b);
	FOR_PARTS(part, x,
		  merge_axes(g, build_swap_axes(g, build_reshape(g, part, SHAPE(rows, a, b)), 1, 2),
			     1, 3));
	FOR_PARTS(part, x, part_of(g, part, 1, 0, bins));
	return x;
}

/* Along the last axis. */
static struct complex_value transform(struct graph *g, struct complex_value x, bool onesided)
{
	struct shape shape = *shape_of(x.real);
	s64 length = shape_last(&shape), bins = onesided ? length / 2 + 1 : length;

	if (!length)
		graph_invalid(g, "it transforms a signal of no length");
	FOR_PARTS(part, x,
		  build_reshape(g, part, SHAPE(shape_span(&shape, 0, shape.rank - 1), length)));
	if (!g->err)
		x = transform_rows(g, x, bins);
	shape.dim[shape.rank - 1] = bins;
	FOR_PARTS(part, x, build_reshape(g, part, shape));
	return x;
}

/* ONNX has the two parts along a last axis. */
static struct complex_value parts_of(struct graph *g, struct value *x)
{
	int last = rank_of(x) - 1;

	if (last < 1 || dim_of(x, last) < 1 || dim_of(x, last) > 2)
		return (struct complex_value){
			graph_invalid(g, "its signal, %s, is neither real nor complex",
				      shape_text(shape_of(x)).s)
		};
	return (struct complex_value){ item_of(g, x, last, 0),
				       dim_of(x, last) == 2 ? item_of(g, x, last, 1) : NULL };
}

static struct value *joined_parts(struct graph *g, struct complex_value x)
{
	int rank = rank_of(x.real);

	FOR_PARTS(part, x, regroup(g, part, rank, rank, SHAPE(1)));
	return x.imaginary ? build_concat(g, INPUTS(x.real, x.imaginary), rank) : x.real;
}

/* In the inverse of half a spectrum, each bin stands for its mirror image too, if it has one. */
static struct value *mirror_weights(struct graph *g, s64 length)
{
	struct value *twice = counting(g, length, 0, 2);

	return as_float32(g, add(g, as_int64(g, at_most(g, twice, integer(g, length))),
				 as_int64(g, both(g, less(g, integer(g, 0), twice),
						  less(g, twice, integer(g, length))))));
}

static struct value *fourier(struct node *node)
{
	bool inverse = integer_attribute(node, "inverse", 0),
	     onesided = integer_attribute(node, "onesided", 0);
	int axis = checked_axis(node,
				node->opset < 20	? integer_attribute(node, "axis", 1) :
				optional_input(node, 2) ? integer_input(node, 2) :
							  -2,
				rank_of(node->in[0]));
	struct graph *g = node->graph;
	struct complex_value x = parts_of(g, node->in[0]);
	int last = rank_of(x.real) - 1;
	s64 given = dim_of(node->in[0], axis),
	    length = inverse && onesided ? 2 * (given - 1) : given;

	if (optional_input(node, 1))
		length = integer_input(node, 1);
	if (axis > last || !graph_check_shape(g, &SHAPE(length)))
		return graph_invalid(
			g, "it cannot transform the axis of the real and imaginary parts");
	FOR_PARTS(part, x,
		  padded(g, move_axis(g, part, axis, last), last, 0, length - given,
			 like(g, part, 0)));
	if (inverse && onesided)
		FOR_PARTS(part, x, multiply(g, part, mirror_weights(g, length)));
	/* The inverse is the conjugate of the transform of the conjugate. */
	if (inverse && x.imaginary)
		x.imaginary = negative(g, x.imaginary);
	x = transform(g, x, onesided && !inverse);
	if (inverse) {
		x.imaginary = onesided ? NULL : negative(g, x.imaginary);
		FOR_PARTS(part, x, divide(g, part, like(g, part, (float)length)));
	}
	FOR_PARTS(part, x, move_axis(g, part, last, axis));
	return joined_parts(g, x);
}

static struct value *short_time_fourier(struct node *node)
{
	struct value *signal = node->in[0], *window = optional_input(node, 2);
	s64 step = integer_input(node, 1),
	    length = window ? shape_volume(shape_of(window)) : dim_of(signal, 1);
	struct graph *g = node->graph;
	struct complex_value x;
	struct shape frames;

	if (optional_input(node, 3))
		length = integer_input(node, 3);
	if (!require_rank(node, signal, 2, 3))
		return NULL;
	if (step < 1 || length < 1 || length > dim_of(signal, 1))
		return graph_invalid(g, "a signal of %lld has no frames of %lld, %lld apart",
				     dim_of(signal, 1), length, step);
	x = rank_of(signal) == 2 ? (struct complex_value){ signal } : parts_of(g, signal);
	step = min(step, dim_of(signal, 1));
	frames = SHAPE(dim_of(signal, 0), (dim_of(signal, 1) - length) / step + 1, length);
	FOR_PARTS(part, x,
		  build_view(g, part, &frames, (struct axis_map){ { 0, 1, 1 }, { 1, step, 1 } }));
	if (window)
		FOR_PARTS(part, x, apply_onto(g, VNEURON_FN_MUL, part, window));
	return joined_parts(g, transform(g, x, integer_attribute(node, "onesided", 1)));
}

static struct value *as_wanted(struct node *node, const struct shape *shape, const float *reals)
{
	s64 type = integer_attribute(node, "output_datatype", TYPE_FLOAT32);
	struct graph *g = node->graph;

	return typed_as(g, cast_to(g, constant_over(g, VNEURON_DTYPE_FLOAT32, shape, reals), type),
			type, true);
}

enum { HANN, HAMMING, BLACKMAN };

static struct value *window(struct node *node)
{
	static const float classic[][3] = { { 0.5f, 0.5f },
					    { 25.0f / 46, 21.0f / 46 },
					    { 0.42f, 0.5f, 0.08f } };
	const float *given = classic[node->variant];
	double terms[] = { given[0], given[1], given[2] };
	s64 size = integer_input(node, 0), period = size - !integer_attribute(node, "periodic", 1);
	float *reals;

	if (!graph_check_shape(node->graph, &SHAPE(size)))
		return NULL;
	if (node->variant == HAMMING && node->opset >= 29) {
		terms[0] = real_attribute(node, "alpha", 0.54f);
		terms[1] = real_attribute(node, "beta", 0.46f);
	}
	reals = graph_alloc_constant(node->graph, size, sizeof(*reals));
	for (s64 i = 0; reals && i < size; i++) {
		double angle = period > 0 ? 2 * M_PI * (double)i / (double)period : M_PI;

		reals[i] = (float)(terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle));
	}
	return as_wanted(node, &SHAPE(size), reals);
}

static double real_input(const struct node *node, size_t index)
{
	float real = 0;

	if (!is_scalar_constant(constant_input(node, index), &real))
		graph_invalid(node->graph, "its input %zu must be one number", index);
	return real;
}

/* Triangles whose corners are evenly spaced in mels, and then moved down to whole bins. */
static struct value *mel_weights(struct node *node)
{
	s64 bands = integer_input(node, 0), length = integer_input(node, 1);
	double rate = real_input(node, 2), low = log1p(real_input(node, 3) / 700);
	double step = (log1p(real_input(node, 4) / 700) - low) / ((double)bands + 2);
	struct shape shape = SHAPE(length / 2 + 1, bands);
	float *weights;

	if (!graph_check_shape(node->graph, &shape))
		return NULL;
	weights = graph_alloc_constant(node->graph, shape_volume(&shape), sizeof(*weights));
	for (s64 band = 0; weights && band < bands; band++) {
		double corner[3];

		for (int i = 0; i < 3; i++)
			corner[i] = floor(((double)length + 1) * 700 *
					  expm1(low + (double)(band + i) * step) / rate);
		for (s64 bin = 0; bin < shape.dim[0]; bin++) {
			double at = (double)bin, foot = corner[at < corner[1] ? 0 : 2];

			weights[bin * bands + band] =
				at == corner[1] ? 1 :
				at > corner[0] && at < corner[2] ?
						  (float)((at - foot) / (corner[1] - foot)) :
						  0;
		}
	}
	return as_wanted(node, &shape, weights);
}

const struct onnx_operator signal_operators[] = {
	{ "BlackmanWindow", window, 1, 1, BLACKMAN, .types_itself = true },
	{ "DFT", fourier, 1, 3, .widens = true },
	{ "HammingWindow", window, 1, 1, HAMMING, .types_itself = true },
	{ "HannWindow", window, 1, 1, HANN, .types_itself = true },
	{ "MelWeightMatrix", mel_weights, 5, 5, .types_itself = true },
	{ "STFT", short_time_fourier, 2, 4, .widens = true },
	{},
};
