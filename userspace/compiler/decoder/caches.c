// SPDX-License-Identifier: MIT
/* A cache is kept in panels, so that attention multiplies by it as it lies. */
#include "compiler/decoder/band.h"
#include "compiler/decoder/decoder.h"

#define PANEL VNEURON_PANEL_WIDTH
#define NO_CACHE "; pass the cache in and out, without --max-tokens"

struct keeper {
	struct graph *g;
	struct value *positions;
	struct value *key_places; /* of the same, within the panels of a head of that width */
	s64 key_width;
	struct value *length;
	struct known_mask *masks;
};

/* An element, by its number in row-major order. */
struct element {
	const struct value *value;
	s64 number;
};

static const struct value *only_part(const struct value *concat)
{
	for (int i = 0; i < concat->in_count && concat->in[i]; i++)
		if (shape_equal(shape_of(concat->in[i]), shape_of(concat)))
			return concat->in[i];
	return NULL;
}

static s64 number_in_source(const struct value *view, s64 number)
{
	const struct shape *source = shape_of(view->in[0]);
	s64 result = 0;

	for (int axis = 0; axis < source->rank; axis++)
		result += view->map.start[axis] * shape_span(source, axis + 1, source->rank);
	for (int axis = rank_of(view); axis--; number /= dim_of(view, axis))
		if (view->map.from[axis] >= 0)
			result += number % dim_of(view, axis) * view->map.step[axis] *
				  shape_span(source, view->map.from[axis] + 1, source->rank);
	return result;
}

/* Where an element comes from, through all that only moves or repeats it. */
static struct element origin_of(const struct value *value, s64 number)
{
	for (;;) {
		if (value->kind == VALUE_VIEW)
			number = number_in_source(value, number);
		if (value->kind == VALUE_VIEW || value->kind == VALUE_RESHAPE)
			value = value->in[0];
		else if (value->kind == VALUE_CONCAT && only_part(value))
			value = only_part(value);
		else
			return (struct element){ value, number };
	}
}

static bool comes_from(const struct value *value, s64 number, const struct value *source,
		       s64 its_number)
{
	struct element origin = origin_of(value, number);

	return origin.value == source && origin.number == its_number;
}

/* Whether @value, which is [..., time, width], has each head of @source in turn, equally often. */
static bool repeats_heads(const struct value *value, const struct value *source)
{
	s64 time = dim_of(source, 2), width = dim_of(source, 3), groups = dim_of(source, 1);
	s64 heads = shape_span(shape_of(value), 0, rank_of(value) - 2), size = time * width;
	bool same = dim_of(value, -2) == time && dim_of(value, -1) == width && heads % groups == 0;

	for (s64 head = 0; same && head < heads; head++) {
		s64 group = head / (heads / groups);

		same = comes_from(value, head * size, source, group * size) &&
		       comes_from(value, (head + 1) * size - 1, source, (group + 1) * size - 1);
	}
	/* Views are linear in each axis that they split, so a few places tell. */
	for (s64 at = 1; same && at < size; at = at < width ? at + 1 : 2 * at)
		same = comes_from(value, at, source, at);
	return same;
}

/* @read is [..., time, width]. Gives the new tokens' part of it too. */
static struct cache *find_cache(struct graph *g, const struct value *read, struct value **news)
{
	const struct value *whole = g->err ? NULL : origin_of(read, 0).value;

	if (!whole || whole->kind != VALUE_CONCAT || rank_of(whole) != 4 || whole->axis != 2 ||
	    !whole->in[1] || whole->in[2] || dim_of(whole->in[1], 2) != g->decoder->tokens ||
	    !repeats_heads(read, whole))
		return NULL;
	for (struct cache *cache = g->decoder->caches;
	     cache < g->decoder->caches + g->decoder->cache_count; cache++) {
		if (origin_of(whole->in[0], 0).value != cache->past.value ||
		    !repeats_heads(whole->in[0], cache->past.value) ||
		    !shape_equal(shape_of(cache->present.value), shape_of(whole)) ||
		    !repeats_heads(cache->present.value, whole))
			continue;
		*news = whole->in[1];
		return cache;
	}
	return NULL;
}

static u32 cache_dtype(const struct graph *g, const struct cache *cache)
{
	u32 precision = g->options->precision;

	if (cache->dtype != VNEURON_DTYPE_FLOAT32 || !precision)
		return cache->dtype;
	return precision == VNEURON_DTYPE_BFLOAT16 ? precision : VNEURON_DTYPE_FLOAT16;
}

static struct value *new_state(struct graph *g, struct cache *cache, struct shape shape)
{
	cache->state = &g->states[g->state_count++];
	*cache->state = (struct state_pair){ cache->past, cache->present };
	cache->state->input.value = value_new(g, VALUE_INPUT, cache_dtype(g, cache), &shape, NULL,
					      0);
	return cache->state->input.value;
}

/* [groups, 1, panels of tokens, width, 16] */
static void add_keys(struct keeper *keeper, struct cache *cache, struct value *news)
{
	s64 groups = dim_of(news, 1), width = dim_of(news, 3),
	    panels = DIV_ROUND_UP(keeper->g->options->max_tokens, PANEL);
	struct graph *g = keeper->g;
	struct value *state = new_state(g, cache, SHAPE(groups, 1, panels, width, PANEL));

	if (keeper->key_width != width)
		keeper->key_places = add(g,
					 multiply(g,
						  divide(g, keeper->positions, integer(g, PANEL)),
						  integer(g, (width - 1) * PANEL)),
					 keeper->positions);
	keeper->key_width = width;
	news = build_reshape(g, build_cast(g, news, dtype_of(state)),
			     SHAPE(groups, 1, 1, dim_of(news, 2), width));
	state = build_scatter(g, VNEURON_FN_IDENTITY, state, keeper->key_places,
			      build_swap_axes(g, news, 3, 4), 4);
	if (state)
		state->extent = ((panels - 1) * width + 1) * PANEL;
	cache->state->output.value = state;
}

/* [groups, 1, panels of the width, tokens, 16] */
static void add_values(const struct keeper *keeper, struct cache *cache, struct value *news)
{
	s64 groups = dim_of(news, 1), width = dim_of(news, 3), panels = DIV_ROUND_UP(width, PANEL);
	struct graph *g = keeper->g;
	struct value *state = new_state(g, cache,
					SHAPE(groups, 1, panels, g->options->max_tokens, PANEL));

	news = padded(g, news, 3, 0, panels * PANEL - width, like(g, news, 0));
	news = build_reshape(g, build_cast(g, news, dtype_of(state)),
			     SHAPE(groups, 1, dim_of(news, 2), panels, PANEL));
	cache->state->output.value = build_scatter(g, VNEURON_FN_IDENTITY, state,
						   along_axis(g, keeper->positions, 0, 2),
						   build_swap_axes(g, news, 2, 3), 3);
}

/* With the result's leading axes. */
static struct value *for_each_head(struct graph *g, struct value *x, const struct value *attention)
{
	struct shape shape = shape_prefix(*shape_of(attention), rank_of(attention) - 2);

	shape_append_axes(&shape, shape_of(x), rank_of(x) - 2, rank_of(x));
	return build_expand(g, x, shape);
}

static void attend_to_state(struct keeper *keeper, struct value *value)
{
	struct graph *g = keeper->g;
	struct value *keys = for_each_head(g, value->in[IN_KEYS], value),
		     *queries = for_each_head(g, value->in[IN_QUERIES], value);
	struct value *new_keys = NULL, *new_values = NULL, *result;
	struct cache *of_keys = find_cache(
		g, build_swap_axes(g, keys, rank_of(keys) - 2, rank_of(keys) - 1), &new_keys);
	struct cache *of_values = find_cache(g, for_each_head(g, value->in[IN_VALUES], value),
					     &new_values);
	s64 groups = dim_of(new_keys, 1), tokens = g->decoder->tokens;
	struct shape shape;

	if (!of_keys || !of_values || of_keys == of_values || groups != dim_of(new_values, 1) ||
	    dim_of(value, -2) != tokens) {
		graph_unsupported(
			g,
			"its keys and values are not a past with the new tokens joined to it, as the outputs have them" NO_CACHE);
		return;
	}
	if (!of_keys->state)
		add_keys(keeper, of_keys, new_keys);
	if (!of_values->state)
		add_values(keeper, of_values, new_values);

	shape = SHAPE(1, groups, shape_span(shape_of(value), 0, rank_of(value) - 2) / groups,
		      tokens, dim_of(queries, -1));
	queries = build_reshape(g, queries, shape);
	shape.dim[4] = dim_of(value, -1);
	result = value_new(g, VALUE_ATTENTION, dtype_of(value), &shape,
			   INPUTS(queries, of_keys->state->output.value,
				  of_values->state->output.value, keeper->length));
	if (!result)
		return;
	result->function = value->function;
	result->scale = value->scale;
	result->alpha = value->alpha;
	result->band = find_band(g, value, &keeper->masks);
	result->in_panels = true;
	result = build_reshape(g, result, *shape_of(value));
	if (result)
		value_become(g, value, result);
}

static void check_pasts_unused(struct graph *g)
{
	for (const struct value *value = g->first; value && !g->err; value = value->next)
		for (int i = 0; i < value->in_count; i++)
			if (value->in[i] && value->in[i]->kind == VALUE_INPUT && value->in[i]->twin)
				graph_unsupported(
					g,
					"%s reads a cache, and leads to no attention that the device has: a softmax of scaled and masked products, with heads of up to %d" NO_CACHE,
					value->label, VNEURON_MAX_HEAD_WIDTH);
}

void keep_caches(struct graph *graph)
{
	struct decoder *decoder = graph->decoder;
	struct keeper keeper = { graph };
	struct value *start, *room;

	for (const struct value *value = graph->first; value && !graph->err; value = value->next)
		if (value->kind == VALUE_MARK)
			graph_unsupported(graph, "%s branches or loops on the data" NO_CACHE,
					  value->label);
	graph->states = graph_alloc(graph, decoder->cache_count, sizeof(*graph->states));
	if (graph->err)
		return;

	/* This checks the start before anything is written, as an index that is neither too large nor negative. */
	graph->label = "the check that past_length and the new tokens fit the cache";
	start = as_scalar(graph, graph->ports[1].value);
	start = build_select(graph, is_negative(graph, start), integer(graph, INT32_MAX), start);
	room = build_cast(graph, counting(graph, graph->options->max_tokens, 0, 1),
			  VNEURON_DTYPE_INT32);
	room = part_of(graph, room, 0, 0, dim_of(room, 0) - decoder->tokens + 1);
	start = as_int64(graph, build_gather(graph, room, start, 0));
	decoder->start = start;
	keeper.positions = add(graph, start, counting(graph, decoder->tokens, 0, 1));
	keeper.length = build_reshape(graph,
				      build_cast(graph,
						 add(graph, start, integer(graph, decoder->tokens)),
						 VNEURON_DTYPE_INT32),
				      SHAPE(1, 1));

	for (struct value *value = graph->first; value && !graph->err; value = value->next) {
		graph->label = value->label;
		if (value->kind == VALUE_ATTENTION && value->uses)
			attend_to_state(&keeper, value);
		if (graph->err)
			vn_error_locate("%s", value->label);
	}
	graph_reorder(graph);
	for (u32 i = 0; i < decoder->cache_count; i++)
		decoder->caches[i].past.value->twin = decoder->caches[i].past.value;
	check_pasts_unused(graph);
}
