// SPDX-License-Identifier: MIT
/*
 * A table of embeddings is the transposition of a product's weights, and often the very same
 * numbers as the output layer's. Here its rows come to be read from the panels of such a product.
 */
#include <stdlib.h>
#include <string.h>

#include "chip/kernels/kernels.h"
#include "compiler/graph/compose.h"
#include "compiler/graph/narrow.h"
#include "compiler/lowering/packing.h"
#include "compiler/passes/passes.h"

#define PANEL VN_PANEL
/* Smaller tables are not worth the steps. */
#define MIN_ELEMENTS 2048
/* A model has one vocabulary or a few, and each costs a search. */
#define MAX_TABLES 16
#define SQUARE 64

static bool reads_table(const struct value *value)
{
	const struct value *table = value->in[0];

	return value->kind == VALUE_GATHER && value->uses && !value->axis && is_constant(table) &&
	       is_real(table) && rank_of(table) == 2 && rank_of(value) + 3 <= MAX_RANK &&
	       shape_volume(shape_of(table)) >= MIN_ELEMENTS &&
	       shape_volume(shape_of(table)) <= VNEURON_MAX_DIM / 2;
}

/* As the file has it. */
static struct tensor stored(const struct value *matrix)
{
	struct narrow narrow = narrow_of(matrix);

	return narrow.bits == 16 ? narrow.codes : matrix->tensor;
}

/* With constant sizes, these are no calls. */
static bool differ(const char *a, const char *b, s64 size)
{
	if (size == sizeof(u16))
		return memcmp(a, b, sizeof(u16)) != 0;
	return memcmp(a, b, sizeof(u32)) != 0;
}

/* Square by square, for the caches' sake. */
static bool is_transposition(const struct tensor *a, const struct tensor *b)
{
	const char *first = a->storage->contents->given, *second = b->storage->contents->given;
	s64 rows = a->shape.dim[0], columns = a->shape.dim[1], size = vneuron_dtype_size(a->dtype);

	for (s64 top = 0; top < rows; top += SQUARE)
		for (s64 column = 0; column < columns; column++)
			for (s64 row = top; row < min(top + SQUARE, rows); row++)
				if (differ(first + (row * columns + column) * size,
					   second + (column * rows + row) * size, size))
					return false;
	return true;
}

static bool are_tied(const struct value *table, const struct value *weights)
{
	struct tensor a = stored(table), b = stored(weights),
		      turned = tensor_permute(&b, (const int[]){ 1, 0 });
	struct contents *contents = a.storage->contents;

	if (a.dtype != b.dtype || !shape_equal(&a.shape, &turned.shape))
		return false;
	if (contents == b.storage->contents)
		return a.offset == turned.offset && a.stride[0] == turned.stride[0] &&
		       a.stride[1] == turned.stride[1];
	/* Some exporters write the output layer's copy out. */
	if (!contents->given || !b.storage->contents->given || !tensor_is_whole_storage(&a) ||
	    !tensor_is_whole_storage(&b))
		return false;
	if (contents->compared_with != b.storage->contents) {
		contents->compared_with = b.storage->contents;
		contents->is_its_transposition = is_transposition(&a, &b);
		contents_drop_pages(contents);
		contents_drop_pages(b.storage->contents);
	}
	return contents->is_its_transposition;
}

/* Returns the weights that it is tied to, if any, and tells whether a product takes rows so long. */
static struct value *find_product(const struct graph *graph, const struct value *table,
				  bool *is_embedding)
{
	*is_embedding = false;
	for (const struct value *value = graph->last; value; value = value->previous) {
		struct value *weights = value->in[IN_RIGHT];

		if (value->kind != VALUE_MATMUL || is_byte_product(value) || !value->uses ||
		    !is_constant(weights) || rank_of(weights) != 2 ||
		    dim_of(weights, 0) != dim_of(table, 1))
			continue;
		*is_embedding = true;
		if (are_tied(table, weights))
			return weights;
	}
	return NULL;
}

struct lookup {
	struct graph *g;
	const struct packed *packed;
	struct value *panel; /* for each row that is wanted */
	struct value *lane;
};

static struct vneuron_operand format_of(const struct packed *packed)
{
	return (struct vneuron_operand){ .dtype = packed->matrices.dtype,
					 .layout = packed->layout,
					 .blocks = packed->blocks };
}

/* @shape elements of @dtype, @steps apart, from the row's own among the 16 at byte @start of its panel. */
static struct value *read_lanes(const struct lookup *lookup, u32 dtype, s64 start,
				struct shape shape, const s64 *steps)
{
	const struct vneuron_operand format = format_of(lookup->packed);
	struct contents *contents = lookup->packed->matrices.storage->contents;
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): lanes have a type */
	s64 size = vneuron_dtype_size(dtype), count = (s64)contents->size / size;
	s64 panel = vn_panel_length(&format, lookup->packed->depth) * 4 / size;
	struct graph *g = lookup->g;
	struct value *places = integer(g, start / size), *firsts;
	struct shape spread = *shape_of(lookup->lane);

	for (int axis = 0; axis < shape.rank; axis++) {
		struct value *offsets = counting(g, shape.dim[axis], 0, steps[axis] / size);

		places = add(g, places, along_axis(g, offsets, axis, shape.rank));
		shape_append(&spread, 1);
	}
	firsts = add(g, multiply(g, lookup->panel, integer(g, panel)), lookup->lane);
	places = add(g, build_cast(g, build_reshape(g, firsts, spread), VNEURON_DTYPE_INT32),
		     build_cast(g, places, VNEURON_DTYPE_INT32));
	return build_gather(g, constant_with(g, dtype, &SHAPE(count), contents), places, 0);
}

static struct value *read_blocks(const struct lookup *lookup)
{
	const struct vneuron_operand format = format_of(lookup->packed);
	s64 bits = format.blocks.bits, header = vn_header_size(&format), shifts[8];
	const s64 steps[] = { vn_panel_length(&format, format.blocks.depth) * 4, 4L * PANEL, 0 };
	struct shape blocks = SHAPE(lookup->packed->depth / format.blocks.depth, 1, 1),
		     lines = blocks;
	struct graph *g = lookup->g;
	struct value *x, *zero_point;

	lines.dim[1] = format.blocks.depth * bits / 32;
	for (int i = 0; i < 8; i++)
		shifts[i] = i % 4 * 8 + i / 4 * 4;
	x = read_lanes(lookup, VNEURON_DTYPE_INT32, header, lines, steps);
	x = build_binary(g, VNEURON_FN_SHIFT_RIGHT, x,
			 constant_of_integers(g, VNEURON_DTYPE_INT32, &SHAPE(32 / bits), shifts));
	x = as_float32(g, build_with_scalar(g, VNEURON_FN_AND, x, (float)((1 << bits) - 1)));
	zero_point = format.blocks.has_zero_points ?
			     as_float32(g, read_lanes(lookup, VNEURON_DTYPE_UINT8, header - PANEL,
						      blocks, steps)) :
			     like(g, x, (float)(1 << (bits - 1)));
	x = multiply(g, subtract(g, x, zero_point),
		     as_float32(g, read_lanes(lookup, format.dtype, 0, blocks, steps)));
	return merge_axes(g, x, rank_of(x) - 3, rank_of(x));
}

static void read_from_panels(struct graph *g, struct value *gather, struct value *weights)
{
	/* This checks the indices, and counts the negative ones from the end. */
	struct value *rows =
		as_int64(g, build_gather(g,
					 build_cast(g, counting(g, dim_of(weights, 1), 0, 1),
						    VNEURON_DTYPE_INT32),
					 gather->in[1], 0));
	struct lookup lookup = { g, pack_weights(g, weights), divide(g, rows, integer(g, PANEL)),
				 build_binary(g, VNEURON_FN_REMAINDER, rows, integer(g, PANEL)) };
	u32 dtype;

	if (g->err)
		return;
	dtype = lookup.packed->matrices.dtype;
	if (lookup.packed->layout == VNEURON_LAYOUT_BLOCKS)
		rows = read_blocks(&lookup);
	else
		rows = read_lanes(&lookup, dtype, 0, SHAPE(lookup.packed->depth),
				  (s64[]){ (s64)PANEL * vneuron_dtype_size(dtype) });
	rows = part_of(g, rows, rank_of(rows) - 1, 0, dim_of(weights, 0));
	value_replace(g, gather, build_cast(g, rows, dtype_of(gather)));
}

/* The file's own 16 bits are read where they lie. */
static void read_halves(struct graph *g, struct value *gather, const struct narrow *narrow)
{
	struct value *table = constant_viewing(g, &narrow->codes);

	value_replace(g, gather, as_float32(g, build_gather(g, table, gather->in[1], 0)));
}

static int by_falling_size(const void *a, const void *b)
{
	const struct value *first = *(struct value *const *)a, *second = *(struct value *const *)b;
	s64 more = shape_volume(shape_of(second->in[0])) - shape_volume(shape_of(first->in[0]));

	return more ? (more > 0) - (more < 0) : (int)first->number - (int)second->number;
}

void look_up_rows(struct graph *graph)
{
	struct value **gathers = graph_alloc(graph, graph->value_count, sizeof(void *));
	const struct contents *vocabulary = NULL;
	u32 count = 0;

	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		if (reads_table(value)) {
			value->number = count;
			gathers[count++] = value;
		}
	}
	if (count)
		qsort(gathers, count, sizeof(void *), by_falling_size);
	for (u32 i = 0; i < count && !graph->err; i++) {
		struct value *table = gathers[i]->in[0], *turned, *tied = NULL;
		struct narrow narrow = narrow_of(table);
		bool is_embedding = false;

		graph->label = gathers[i]->label;
		turned = build_swap_axes(graph, table, 0, 1);
		if (i < MAX_TABLES)
			tied = find_product(graph, table, &is_embedding);
		/* The other tables, such as those of positions, are small and would suffer more. */
		if (is_embedding && !vocabulary)
			vocabulary = table->tensor.storage->contents;
		if (graph->err)
			return;
		if (tied || is_quantized(&narrow) ||
		    (vocabulary == table->tensor.storage->contents && may_narrow(graph, turned)))
			read_from_panels(graph, gathers[i], tied ?: turned);
		else if (narrow.bits)
			read_halves(graph, gathers[i], &narrow);
	}
}
