// SPDX-License-Identifier: MIT
/* Matrix products. They are spelt out in simple steps, which fusion puts together again. */
#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "compiler/onnx/node.h"

static struct value *matmul(struct node *node)
{
	return product_of(node->graph, node->in[0], node->in[1]);
}

static struct value *gemm(struct node *node)
{
	float alpha = real_attribute(node, "alpha", 1), beta = real_attribute(node, "beta", 1);
	struct value *a = node->in[0], *b = node->in[1], *c = optional_input(node, 2), *product;
	struct graph *g = node->graph;

	if (node->opset < 7)
		attribute(node, "broadcast");
	if (!require_rank(node, a, 1, MAX_RANK) || !require_rank(node, b, 2, 2))
		return NULL;
	if (!is_real(a) && (alpha != 1 || beta != 1))
		return graph_unsupported(g, "it scales integers; cast its operands");
	if (integer_attribute(node, "transA", 0) && rank_of(a) > 1)
		a = build_swap_axes(g, a, rank_of(a) - 2, rank_of(a) - 1);
	b = build_swap_axes(g, b, 0, integer_attribute(node, "transB", 0) != 0);
	product = times(g, product_of(g, a, b), alpha);
	return c && beta != 0 ? apply_onto(g, VNEURON_FN_ADD, product, times(g, c, beta)) : product;
}

/* By Gauss's elimination, unrolled, with the largest element of each column as its pivot. */
static struct value *determinant(struct node *node)
{
	struct value *x = node->in[0], *result;
	struct graph *g = node->graph;
	struct shape batch;

	if (!require_rank(node, x, 2, MAX_RANK) || dim_of(x, -1) != dim_of(x, -2))
		return graph_invalid(g, "its matrices, %s, are not square",
				     shape_text(shape_of(x)).s);
	batch = shape_prefix(*shape_of(x), rank_of(x) - 2);
	x = merge_axes(g, x, 0, batch.rank);
	result = build_filled(g, dtype_of(x), SHAPE(dim_of(x, 0), 1, 1), 1);
	for (s64 size = dim_of(x, 1); size > 0 && !g->err; size--) {
		struct value *best = top_positions(g, magnitude(g, part_of(g, x, 2, 0, 1)), 1, 1,
						   true);
		struct value *row = build_pick(g, x, build_expand(g, best, SHAPE(1, 1, size)), 1);
		struct value *pivot = part_of(g, row, 2, 0, 1), *shares;

		result = multiply(g, result,
				  build_select(g, is_false(g, best), pivot, negative(g, pivot)));
		x = build_select(g, equal(g, positions(g, x, 1), best), part_of(g, x, 1, 0, 1), x);
		x = part_of(g, x, 1, 1, size - 1);
		shares = divide(g, part_of(g, x, 2, 0, 1),
				build_select(g, is_false(g, pivot), like(g, x, 1), pivot));
		x = part_of(g, subtract(g, x, multiply(g, shares, row)), 2, 1, size - 1);
	}
	return build_reshape(g, result, batch);
}

/* Einsum. The axes under an ellipsis get these labels, counted from the right. */
static const char unnamed[] = "01234567";
static_assert(sizeof(unnamed) == MAX_RANK + 1, "each axis needs a label");

#define LABELS 128

struct term {
	struct value *value;
	char labels[LABELS];
};

struct equation {
	struct graph *g;
	s64 size[LABELS];
	u32 uses[LABELS]; /* by the terms that are still to come, and the result */
	int unnamed_count;
};

static void append_label(char *labels, char label)
{
	size_t length = strlen(labels);

	if (length < LABELS - 1) {
		labels[length] = label;
		labels[length + 1] = '\0';
	}
}

/* Reads one list of labels. An ellipsis stands for what @rank leaves, or in the result for all. */
static const char *read_labels(struct equation *equation, const char *text, char *labels, int rank)
{
	size_t length = strcspn(text, ",-");
	int spare = rank;

	for (size_t i = 0; i < length; i++)
		spare -= isalpha((u8)text[i]) != 0;
	if (rank < 0)
		spare = equation->unnamed_count;
	for (size_t i = 0; i < length; i++) {
		if (!strncmp(text + i, "...", 3) && spare >= 0) {
			equation->unnamed_count = max(equation->unnamed_count, spare);
			for (const char *at = unnamed + MAX_RANK - spare; *at; at++)
				append_label(labels, *at);
			spare = -1;
			i += 2;
		} else if (isascii(text[i]) && isalpha((u8)text[i])) {
			append_label(labels, text[i]);
		} else if (text[i] != ' ') {
			graph_invalid(equation->g, "its equation does not fit its operands");
		}
	}
	return text + length;
}

static void read_term(struct equation *equation, struct term *term)
{
	if (strlen(term->labels) != (size_t)rank_of(term->value))
		graph_invalid(equation->g, "its equation does not fit its operands");
	for (int axis = 0; !equation->g->err && axis < rank_of(term->value); axis++) {
		u8 label = term->labels[axis];

		if (!equation->uses[label]++ || equation->size[label] == 1)
			equation->size[label] = dim_of(term->value, axis);
	}
}

static void read_result(struct equation *equation, const char *text, char *labels)
{
	if (!*text) {
		for (int label = 0; label < LABELS; label++)
			if (isdigit(label) ? equation->uses[label] : equation->uses[label] == 1)
				append_label(labels, (char)label);
	} else if (strncmp(text, "->", 2) != 0 || *read_labels(equation, text + 2, labels, -1)) {
		graph_invalid(equation->g, "its equation does not fit its operands");
	}
	for (const char *at = labels; *at; at++)
		if (!equation->uses[(u8)*at]++ || strchr(at + 1, *at))
			graph_invalid(equation->g, "its result has a label twice, or a new one");
}

static struct shape sizes_of(const struct equation *equation, const char *labels)
{
	struct shape shape = {};

	for (; *labels; labels++)
		shape_append(&shape, equation->size[(u8)*labels]);
	return shape;
}

/* Broadcasts the term, and leaves one axis for each label by taking diagonals. */
static void take_up(struct equation *equation, struct term *term)
{
	struct graph *g = equation->g;

	term->value = build_expand(g, term->value, sizes_of(equation, term->labels));
	for (char *at = term->labels; *at; at++)
		equation->uses[(u8)*at]--;
	for (char *at = term->labels, *again; *at; at++) {
		while ((again = strchr(at + 1, *at))) {
			int axis = (int)(at - term->labels);
			s64 size = equation->size[(u8)*at];
			struct value *square = move_axis(g, term->value,
							 (int)(again - term->labels), axis + 1);

			term->value = build_slice(g, merge_axes(g, square, axis, axis + 2), axis, 0,
						  size, size + 1);
			memmove(again, again + 1, strlen(again));
		}
	}
}

/* The term's axes in the order of @labels, summed over the others. */
static struct value *arranged(const struct equation *equation, const struct term *term,
			      const char *labels)
{
	int order[MAX_RANK] = {}, count = 0;
	struct graph *g = equation->g;
	u32 summed = 0;

	if (g->err)
		return NULL;
	for (const char *at = labels; *at; at++)
		order[count++] = (int)(strchr(term->labels, *at) - term->labels);
	for (int axis = 0; term->labels[axis]; axis++) {
		if (!strchr(labels, term->labels[axis])) {
			summed |= BIT(axis);
			order[count++] = axis;
		}
	}
	return build_reshape(
		g, build_transpose(g, build_reduce(g, VNEURON_FN_ADD, term->value, summed), order),
		sizes_of(equation, labels));
}

static struct value *as_matrices(const struct equation *equation, const struct term *term,
				 const char *batch, const char *down, const char *across)
{
	int first = (int)strlen(batch);
	char labels[3 * LABELS];
	struct value *x;

	snprintf(labels, sizeof(labels), "%s%s%s", batch, down, across);
	x = arranged(equation, term, labels);
	x = merge_axes(equation->g, x, first + (int)strlen(down), rank_of(x));
	return merge_axes(equation->g, x, first, first + (int)strlen(down));
}

static void contract(const struct equation *equation, struct term *a, const struct term *b)
{
	char batch[LABELS] = "", rows[LABELS] = "", depth[LABELS] = "", columns[LABELS] = "";
	struct value *product;

	for (const char *at = a->labels; *at; at++) {
		if (strchr(b->labels, *at))
			append_label(equation->uses[(u8)*at] ? batch : depth, *at);
		else if (equation->uses[(u8)*at])
			append_label(rows, *at);
	}
	for (const char *at = b->labels; *at; at++)
		if (!strchr(a->labels, *at) && equation->uses[(u8)*at])
			append_label(columns, *at);

	product = product_of(equation->g, as_matrices(equation, a, batch, rows, depth),
			     as_matrices(equation, b, batch, depth, columns));
	stpcpy(stpcpy(stpcpy(a->labels, batch), rows), columns);
	a->value = build_reshape(equation->g, product, sizes_of(equation, a->labels));
}

static struct value *einsum(struct node *node)
{
	const char *text = text_attribute(node, "equation", "");
	size_t count = node->proto->n_inputs;
	struct equation equation = { node->graph };
	struct term *terms = graph_alloc(node->graph, count, sizeof(*terms));
	char result[LABELS] = "";

	for (size_t i = 0; i < count && !node->graph->err; i++) {
		if (i && *text++ != ',')
			return graph_invalid(node->graph, "its equation has too few terms");
		terms[i].value = node->in[i];
		text = read_labels(&equation, text, terms[i].labels, rank_of(node->in[i]));
		read_term(&equation, &terms[i]);
	}
	read_result(&equation, text, result);
	for (size_t i = 0; i < count && !node->graph->err; i++) {
		take_up(&equation, &terms[i]);
		if (i)
			contract(&equation, terms, &terms[i]);
	}
	return arranged(&equation, terms, result);
}

const struct onnx_operator product_operators[] = {
	{ "Det", determinant, 1, 1, .widens = true },
	{ "Einsum", einsum, 1, VARIADIC, .widens = true },
	{ "Gemm", gemm, 2, 3, .widens = true },
	{ "MatMul", matmul, 2, 2, .widens = true },
	{},
};
