// SPDX-License-Identifier: MIT
#include "compiler/graph/attention.h"

#define MAX_WORK_OF_A_ROW (1LL << 28)

bool attention_fuses(const struct attention *attention)
{
	s64 keys = dim_of(attention->keys, -1), depth = dim_of(attention->keys, -2);
	s64 width = dim_of(attention->values, -1);

	if (dtype_of(attention->queries) != VNEURON_DTYPE_FLOAT32 ||
	    dtype_of(attention->keys) != VNEURON_DTYPE_FLOAT32 ||
	    dtype_of(attention->values) != VNEURON_DTYPE_FLOAT32 ||
	    (attention->bias && dtype_of(attention->bias) != VNEURON_DTYPE_FLOAT32))
		return false;
	return keys && depth && width <= VNEURON_MAX_HEAD_WIDTH &&
	       max(keys, depth) <= VNEURON_MAX_DEPTH && keys * (depth + width) <= MAX_WORK_OF_A_ROW;
}

struct value *restricted(struct graph *g, struct value *bias, struct value *allowed)
{
	return build_select(g, allowed, bias ?: constant_scalar(g, VNEURON_DTYPE_FLOAT32, 0),
			    constant_scalar(g, VNEURON_DTYPE_FLOAT32, -INFINITY));
}

/* Makes the bias say what the lengths and the band do. */
static void limit_by_bias(struct graph *g, struct attention *attention, const struct shape *scores)
{
	s64 query_count = scores->dim[scores->rank - 2], key_count = shape_last(scores);
	struct value *keys = counting(g, key_count, 0, 1), *length = integer(g, key_count), *ahead;

	if (attention->lengths) {
		length = as_int64(g, attention->lengths);
		attention->bias = restricted(g, attention->bias, less(g, keys, length));
	}
	attention->lengths = NULL;
	if (attention->band.first == EVERY_KEY.first && attention->band.last == EVERY_KEY.last)
		return;
	ahead = along_axis(g, counting(g, query_count, -query_count, 1), 0, 2);
	ahead = subtract(g, keys, add(g, ahead, length));
	if (attention->band.first != EVERY_KEY.first)
		attention->bias = restricted(g, attention->bias,
					     at_most(g, integer(g, attention->band.first), ahead));
	if (attention->band.last != EVERY_KEY.last)
		attention->bias = restricted(g, attention->bias,
					     at_most(g, ahead, integer(g, attention->band.last)));
	attention->band = EVERY_KEY;
}

/* A NaN in the scores still gives NaN. */
static struct value *zero_where_blind(struct graph *g, struct value *x, struct value *bias)
{
	struct value *blind;

	if (!bias || !rank_of(bias))
		return x;
	blind = equal(g, build_reduce(g, VNEURON_FN_MAX, bias, BIT(rank_of(bias) - 1)),
		      like(g, bias, -INFINITY));
	return is_always(g, is_false(g, blind)) ? x : build_select(g, blind, like(g, x, 0), x);
}

static struct value *spell_out(struct graph *g, const struct attention *attention,
			       struct value **stages)
{
	float cap = attention->cap;

	stages[0] = times(g, build_matmul(g, attention->queries, attention->keys),
			  attention->scale);
	stages[1] = cap > 0 ?
			    times(g, build_unary(g, VNEURON_FN_TANH, times(g, stages[0], 1 / cap)),
				  cap) :
			    stages[0];
	stages[2] = attention->bias ? add(g, stages[1], attention->bias) : stages[1];
	stages[3] = build_normalize(g, attention->norm, stages[2], 0);
	if (attention->masks)
		stages[3] = zero_where_blind(g, stages[3], attention->bias);
	return build_matmul(g, stages[3], attention->values);
}

static bool broadcasts_to(struct graph *g, const struct value *x, const struct shape *shape)
{
	struct shape both;

	if (x && (!shape_broadcast(&both, shape, shape_of(x)) || !shape_equal(&both, shape)))
		graph_invalid(g, "%s does not broadcast to %s", shape_text(shape_of(x)).s,
			      shape_text(shape).s);
	return !g->err;
}

static bool find_scores(struct graph *g, const struct attention *attention, struct shape *scores)
{
	const struct value *queries = attention->queries, *keys = attention->keys,
			   *values = attention->values;
	struct shape of_keys = shape_prefix(*shape_of(keys), rank_of(keys) - 2);
	struct shape of_values = shape_prefix(*shape_of(values), rank_of(values) - 2);

	*scores = shape_prefix(*shape_of(queries), rank_of(queries) - 2);
	if (dim_of(queries, -1) != dim_of(keys, -2) || !shape_broadcast(scores, scores, &of_keys))
		return refuse_product(g, queries, keys);
	if (dim_of(keys, -1) != dim_of(values, -2) || !shape_broadcast(scores, scores, &of_values))
		return graph_invalid(g, "its keys and values differ in number");
	shape_append(scores, dim_of(queries, -2));
	shape_append(scores, dim_of(keys, -1));
	return broadcasts_to(g, attention->bias, scores) &&
	       broadcasts_to(g, attention->lengths, scores);
}

struct value *build_attention(struct graph *g, struct attention attention, struct value **stages)
{
	struct value *unwanted[ATTENTION_STAGES], *value, *limit;
	bool fuses = !stages && attention_fuses(&attention);
	struct shape shape;

	if (g->err || !find_scores(g, &attention, &shape))
		return NULL;
	if (!fuses || attention.bias)
		limit_by_bias(g, &attention, &shape);
	if (!fuses)
		return spell_out(g, &attention, stages ?: unwanted);

	shape.dim[shape.rank - 1] = dim_of(attention.values, -1);
	limit = attention.bias;
	if (attention.lengths) {
		/* As a mask would, a length beyond the keys means all of them. */
		limit = maximum(g, as_int64(g, attention.lengths), integer(g, 0));
		limit = build_cast(g, minimum(g, limit, integer(g, dim_of(attention.keys, -1))),
				   VNEURON_DTYPE_INT32);
	}
	value = value_new(g, VALUE_ATTENTION, VNEURON_DTYPE_FLOAT32, &shape,
			  INPUTS(attention.queries, attention.keys, attention.values, limit));
	if (!value)
		return NULL;
	value->function = attention.norm;
	/* A decoder's cache rounds by itself. */
	value->flags = g->decoder ? 0 : rounding_flags(g);
	value->band = attention.band;
	value->alpha = attention.cap > 0 ? attention.cap : 0;
	value->scale = attention.cap > 0 ? attention.scale / attention.cap : attention.scale;
	value = value_finish(g, value);
	return attention.masks ? zero_where_blind(g, value, attention.bias) : value;
}

struct value *rotated(struct graph *g, struct value *pairs, int side, struct value *cosines,
		      struct value *sines)
{
	struct value *signs = constant_of_reals(g, VNEURON_DTYPE_FLOAT32, &SHAPE(2),
						(float[]){ -1, 1 });
	struct value *result;

	sines = multiply(g, sines, along_axis(g, signs, side, rank_of(pairs)));
	result = build_rotation(g, (struct value *[]){ pairs, cosines, reversed(g, pairs, side),
						       sines });
	return broadcasts_to(g, result, shape_of(pairs)) ? result : NULL;
}
