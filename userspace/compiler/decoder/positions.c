// SPDX-License-Identifier: MIT
/*
 * The graph and its probe have the same values in the same order by now, unless the model does
 * something with the length of its cache that no program can. Where their constants differ, the
 * folding is undone, back to numbers that differ just as the two lengths do.
 */
#include "compiler/decoder/decoder.h"

#define MAX_STEPS 64
/* How far back a constant that looks fixed is searched for positions. Every weight pays for this. */
#define MAX_SEARCH 8

struct answer {
	const struct value *constant;
	struct value *computed;
	struct answer *next;
};

struct follower {
	struct graph *g;
	s64 distance;		/* between the two lengths */
	struct value *offset;	/* from the graph's length to the real one */
	struct answer *answers; /* as layers ask for the same */
};

static struct value *known_answer(const struct follower *follower, const struct value *constant)
{
	for (const struct answer *answer = follower->answers; answer; answer = answer->next)
		if (is_same_constant(answer->constant, constant))
			return answer->computed;
	return NULL;
}

static struct value *note_answer(struct follower *follower, const struct value *constant,
				 struct value *computed)
{
	struct answer *answer = computed ? graph_alloc(follower->g, 1, sizeof(*answer)) : NULL;

	if (answer) {
		*answer = (struct answer){ constant, computed, follower->answers };
		follower->answers = answer;
	}
	return computed;
}

static double number_at(const struct value *constant, s64 index)
{
	return is_real(constant) ? constant_real(constant, index) :
				   (double)constant_integer(constant, index);
}

/* Over the elements of @b, which come first in @a. */
static bool exceeds_by(const struct value *a, const struct value *b, s64 distance)
{
	for (s64 i = 0; i < shape_volume(shape_of(b)); i++)
		if (number_at(a, i) != number_at(b, i) + (double)distance)
			return false;
	return true;
}

static bool have_same_form(const struct value *a, const struct value *b)
{
	return dtype_of(a) == dtype_of(b) && shape_equal(shape_of(a), shape_of(b));
}

/* Over the elements of @b, likewise. */
static bool have_same_numbers(const struct value *a, const struct value *b)
{
	return is_same_constant(a, b) || exceeds_by(a, b, 0);
}

/* Whether @a is the table @b, and perhaps more rows. */
static bool extends(const struct value *a, const struct value *b)
{
	int axis = 0;

	while (axis < rank_of(a) - 1 && dim_of(a, axis) == 1)
		axis++;
	if (!is_constant(a) || !is_constant(b) || !rank_of(a) || rank_of(a) != rank_of(b) ||
	    dtype_of(a) != dtype_of(b))
		return false;
	for (int other = 0; other < rank_of(a); other++)
		if (other == axis ? dim_of(a, other) < dim_of(b, other) :
				    dim_of(a, other) != dim_of(b, other))
			return false;
	return have_same_numbers(a, b);
}

static enum value_kind kind_of(const struct value *value)
{
	return is_constant(value) ? value->folded_from : value->kind;
}

static bool have_same_map(const struct value *a, const struct value *b, int moving_axis)
{
	for (int axis = 0; axis < MAX_RANK; axis++)
		if (a->map.from[axis] != b->map.from[axis] ||
		    a->map.step[axis] != b->map.step[axis] ||
		    (axis != moving_axis && a->map.start[axis] != b->map.start[axis]))
			return false;
	return true;
}

static bool are_alike(const struct value *a, const struct value *b)
{
	return kind_of(a) == kind_of(b) && have_same_form(a, b) && a->in_count == b->in_count &&
	       a->function == b->function && a->axis == b->axis && a->alpha == b->alpha &&
	       a->beta == b->beta && a->scale == b->scale && have_same_map(a, b, -1);
}

/* For a slice of a table that starts at the length, or a fixed way from it. */
static struct value *moving_slice(const struct follower *follower, struct value *a,
				  const struct value *b)
{
	struct graph *g = follower->g;

	if (kind_of(a) != VALUE_VIEW || kind_of(b) != VALUE_VIEW ||
	    rank_of(a) != rank_of(a->in[0]) || !extends(a->in[0], b->in[0]))
		return NULL;
	for (int axis = 0; axis < rank_of(a); axis++) {
		struct axis_map map = a->map;
		struct shape whole = *shape_of(a);

		if (map.start[axis] - b->map.start[axis] != follower->distance ||
		    map.from[axis] != axis || map.step[axis] != 1 || !have_same_map(a, b, axis))
			continue;
		map.start[axis] = 0;
		whole.dim[axis] = dim_of(a->in[0], axis);
		return build_gather(g, build_view(g, a->in[0], &whole, map),
				    add(g, counting(g, dim_of(a, axis), a->map.start[axis], 1),
					follower->offset),
				    axis);
	}
	return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_STEPS bounds it */
static struct value *follow(struct follower *follower, struct value *a, const struct value *b,
			    int steps);

/* Two lengths do not show what was made of positions: position % 2 may be the same at both. */
static bool comes_of_positions(const struct value *a, const struct value *b, int steps)
{
	if (!a->folded_from || !are_alike(a, b) || steps == MAX_SEARCH)
		return false;
	for (int i = 0; i < a->in_count; i++) {
		const struct value *x = a->in[i], *y = b->in[i];

		if (x && y && have_same_form(x, y) &&
		    (!have_same_numbers(x, y) || comes_of_positions(x, y, steps + 1)))
			return true;
	}
	return false;
}

/* Gives @value, which is like @b, inputs that hold for any length. */
static bool follow_inputs(struct follower *follower, struct value *value, const struct value *b,
			  int steps)
{
	for (int i = 0; i < value->in_count; i++) {
		if (!value->in[i] != !b->in[i] ||
		    is_constant(value->in[i]) != is_constant(b->in[i]))
			return false;
		if (!is_constant(value->in[i]) ||
		    (value->kind == VALUE_GATHER && !i && extends(value->in[i], b->in[i])))
			continue;
		value->in[i] = follow(follower, value->in[i], b->in[i], steps + 1);
		if (!value->in[i])
			return false;
	}
	return true;
}

static struct value *unfold(struct follower *follower, const struct value *a, const struct value *b,
			    int steps)
{
	struct value *value;

	if (!a->folded_from || !are_alike(a, b) || steps == MAX_STEPS)
		return NULL;
	value = value_new(follower->g, a->folded_from, dtype_of(a), shape_of(a), NULL, 0);
	if (!value)
		return NULL;
	value_become(follower->g, value, a);
	value->kind = a->folded_from;
	return !follower->g->err && follow_inputs(follower, value, b, steps) ? value : NULL;
}

/* What the constant @a, which is @b in the probe, is for any length. NULL if that cannot be told. */
static struct value *follow(struct follower *follower, struct value *a, const struct value *b,
			    int steps)
{
	struct graph *g = follower->g;
	struct value *computed;
	bool is_derived;

	if (g->err || !have_same_form(a, b))
		return NULL;
	is_derived = comes_of_positions(a, b, 0);
	if (have_same_numbers(a, b))
		return is_derived ? unfold(follower, a, b, steps) : a;
	computed = known_answer(follower, a);
	if (computed)
		return computed;
	if (!is_derived && exceeds_by(a, b, follower->distance))
		computed = add(g, a, build_cast(g, follower->offset, dtype_of(a)));
	else
		computed = moving_slice(follower, a, b) ?: unfold(follower, a, b, steps);
	return note_answer(follower, a, computed);
}
/* NOLINTEND(misc-no-recursion) */

/* The probe's cache may be too short to show a window. */
static bool bands_agree(const struct value *value, const struct value *in_probe,
			const struct decoder *probe)
{
	return value->band.first == in_probe->band.first ||
	       (in_probe->band.first == INT32_MIN &&
		value->band.first <= 1 - probe->past - probe->tokens);
}

void follow_positions(struct graph *graph, const struct graph *probe)
{
	struct follower follower = { graph, graph->decoder->past - probe->decoder->past };
	const struct value *twin = probe->first;

	graph->label = "the positions of the new tokens";
	follower.offset = subtract(graph, graph->decoder->start,
				   integer(graph, graph->decoder->past));
	for (struct value *value = graph->first; value && !graph->err;
	     value = value->next, twin = twin->next) {
		graph->label = value->label;
		if (!twin || !are_alike(value, twin) || !bands_agree(value, twin, probe->decoder) ||
		    !follow_inputs(&follower, value, twin, 0)) {
			graph_unsupported(
				graph,
				"%s changes with the length of the cache, other than by the tokens' positions; lower --max-tokens, if the model treats long texts differently, or else pass the cache in and out, without it",
				value->label);
			return;
		}
	}
	graph_reorder(graph);
}
