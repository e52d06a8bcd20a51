// SPDX-License-Identifier: MIT
/* After the last attention no token looks at another, so the rest need only be done for the last. */
#include "compiler/decoder/decoder.h"

/* Whether @value is a row for each token, and no more. */
static bool has_token_rows(const struct value *value, s64 tokens)
{
	return rank_of(value) >= 2 && dim_of(value, -2) == tokens &&
	       shape_span(shape_of(value), 0, rank_of(value) - 1) == tokens;
}

static struct value *last_row(struct graph *g, struct value *x)
{
	if (x && x->twin)
		return x->twin;
	if (!x || rank_of(x) < 2)
		return x;
	return part_of(g, x, rank_of(x) - 2, dim_of(x, -2) - 1, 1);
}

/* NULL if it is no function of each row by itself. */
static struct value *for_last_row(struct graph *g, const struct value *value, s64 tokens)
{
	struct shape shape = *shape_of(value);
	struct value *row;

	shape.dim[shape.rank - 2] = 1;
	if (value->kind == VALUE_RESHAPE && has_token_rows(value->in[0], tokens))
		return build_reshape(g, last_row(g, value->in[0]), shape);
	if (value->kind != VALUE_ELEMENTWISE && value->kind != VALUE_NORMALIZE &&
	    value->kind != VALUE_MATMUL)
		return NULL;
	row = value_new(g, value->kind, dtype_of(value), &shape, NULL, 0);
	if (!row)
		return NULL;
	value_become(g, row, value);
	for (int i = 0; i < (value->kind == VALUE_ELEMENTWISE ? VNEURON_MAX_SOURCES : 1) && !g->err;
	     i++)
		row->in[i] = last_row(g, value->in[i]);
	return g->err ? NULL : row;
}

void keep_last_token(struct graph *graph)
{
	struct value *value = graph->last, **logits;
	s64 tokens;

	if (graph->err)
		return;
	tokens = graph->decoder->tokens;
	while (value && value->previous && !(value->kind == VALUE_ATTENTION && value->uses))
		value = value->previous;
	for (; value && tokens > 1 && !graph->err; value = value->next) {
		graph->label = value->label;
		if (value->uses && has_token_rows(value, tokens))
			value->twin = for_last_row(graph, value, tokens);
	}
	logits = &graph->ports[graph->input_count].value;
	if (!is_real(*logits) || !(has_token_rows(*logits, tokens) || has_token_rows(*logits, 1)))
		graph_unsupported(
			graph,
			"its logits are %s, and not a row of numbers for each token; export the model for text generation",
			shape_text(shape_of(*logits)).s);
	*logits = build_reshape(graph, last_row(graph, *logits), SHAPE(1, dim_of(*logits, -1)));
}
