// SPDX-License-Identifier: MIT
/*
 * The best k of n, by a bitonic network, since a program has no branches.
 *
 * The candidates are a matrix whose columns are lists of k, rounded up to a power
 * of two. All lists are sorted at once. Then pairs of them merge, keeping the
 * better half, until one is left for each row of the input.
 */
#include <math.h>

#include "compiler/graph/compose.h"

struct entries {
	struct value *key;
	struct value *position;
};

struct sorter {
	struct graph *g;
	bool largest;
};

static s64 power_of_two_from(s64 least)
{
	s64 power = 1;

	while (power < least)
		power *= 2;
	return power;
}

/* One half of the middle axis of @entries, taken as @shape. The second may be turned round. */
static struct entries half_of(struct graph *g, struct entries entries, struct shape shape, int half,
			      int turned_axis)
{
	struct value **fields[] = { &entries.key, &entries.position };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		*fields[i] = part_of(g, build_reshape(g, *fields[i], shape), 1, half, 1);
		if (half && turned_axis >= 0)
			*fields[i] = reversed(g, *fields[i], turned_axis);
	}
	return entries;
}

static struct value *beats(const struct sorter *sorter, struct entries a, struct entries b)
{
	struct graph *g = sorter->g;

	return build_select(g, equal(g, a.key, b.key), less(g, a.position, b.position),
			    sorter->largest ? less(g, b.key, a.key) : less(g, a.key, b.key));
}

static struct entries choose(struct graph *g, struct value *condition, struct entries yes,
			     struct entries no)
{
	return (struct entries){ build_select(g, condition, yes.key, no.key),
				 build_select(g, condition, yes.position, no.position) };
}

/* In each run of twice @distance places, moves the better of each pair to the first half. */
static struct entries exchange(const struct sorter *sorter, struct entries entries, s64 length,
			       s64 distance, bool mirrored)
{
	s64 lists = shape_volume(shape_of(entries.key)) / length;
	struct shape shape = SHAPE(length / distance / 2, 2, distance, lists);
	struct graph *g = sorter->g;
	struct entries a = half_of(g, entries, shape, 0, -1);
	struct entries b = half_of(g, entries, shape, 1, mirrored ? 2 : -1);
	struct value *first = beats(sorter, a, b);
	struct entries better = choose(g, first, a, b), worse = choose(g, first, b, a);

	return (struct entries){ build_concat(g, INPUTS(better.key, worse.key), 1),
				 build_concat(g, INPUTS(better.position, worse.position), 1) };
}

/* Sorts each run of @size places, which rises and then falls. */
static struct entries settle(const struct sorter *sorter, struct entries entries, s64 length,
			     s64 size)
{
	for (s64 distance = size / 2; distance; distance /= 2)
		entries = exchange(sorter, entries, length, distance, false);
	return entries;
}

struct value *top_positions(struct graph *g, struct value *x, int axis, s64 k, bool largest)
{
	s64 count = dim_of(x, axis), all = power_of_two_from(count), length = power_of_two_from(k);
	const struct sorter sorter = { g, largest };
	struct entries entries;
	struct shape result;

	x = move_axis(g, x, axis, 0);
	result = *shape_of(x);
	result.dim[0] = length;
	if (is_real(x))
		x = build_select(g, is_nan(g, x), like(g, x, INFINITY), x);
	/* The padding comes last among equals. */
	entries.key = padded(g, x, 0, 0, all - count, like(g, x, largest ? -INFINITY : INFINITY));
	entries.position =
		build_expand(g, build_cast(g, positions(g, entries.key, 0), VNEURON_DTYPE_INT32),
			     *shape_of(entries.key));

	for (s64 size = 2; size <= length; size *= 2)
		entries = settle(&sorter, exchange(&sorter, entries, length, size / 2, true),
				 length, size / 2);
	for (; all > length; all /= 2) {
		struct shape shape = SHAPE(length, 2,
					   shape_volume(shape_of(entries.key)) / length / 2);
		struct entries a = half_of(g, entries, shape, 0, -1);
		struct entries b = half_of(g, entries, shape, 1, 0);

		entries = settle(&sorter, choose(g, beats(&sorter, a, b), a, b), length, length);
	}
	x = part_of(g, build_reshape(g, entries.position, result), 0, 0, k);
	return as_int64(g, move_axis(g, x, 0, axis));
}
