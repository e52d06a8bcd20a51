// SPDX-License-Identifier: MIT
#include "model/questions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

static const char *const names[] = {
	[VN_KEPT] = VN_PART_PORT "kept:",
	[VN_SIZE] = VN_PART_PORT "size:",
	[VN_NONZERO] = VN_PART_PORT "nonzero:",
	[VN_UNIQUE] = VN_PART_PORT "unique:",
	[VN_SORTED_UNIQUE] = VN_PART_PORT "sorted-unique:",
	[VN_SUPPRESS] = VN_PART_PORT "suppress:",
};

const char *vn_question_name(enum vn_question kind)
{
	return names[kind];
}

enum vn_question vn_question_of(const char *port)
{
	enum vn_question kind = VN_KEPT;

	while (kind < VN_NO_QUESTION && strncmp(port, names[kind], strlen(names[kind])) != 0)
		kind++;
	return kind;
}

bool vn_is_part_port(const char *port)
{
	return vn_question_of(port) != VN_NO_QUESTION || !strcmp(port, VN_DRAW_PORT);
}

static s64 list_nonzero(const u8 *flags, s64 count, s64 *positions)
{
	s64 found = 0;

	for (s64 i = 0; i < count; i++)
		if (flags[i])
			positions[found++] = i;
	return found;
}

struct rows {
	const s64 *keys;
	s64 width;
};

static int compare_rows(const struct rows *rows, s64 first, s64 second)
{
	const s64 *a = rows->keys + first * rows->width, *b = rows->keys + second * rows->width;

	for (s64 i = 0; i < rows->width; i++)
		if (a[i] != b[i])
			return a[i] < b[i] ? -1 : 1;
	return 0;
}

static int by_row_then_position(const void *first, const void *second, void *rows)
{
	s64 a = *(const s64 *)first, b = *(const s64 *)second;

	return compare_rows(rows, a, b) ?: (a > b) - (a < b);
}

static s64 list_unique(struct rows rows, s64 count, bool sorted, s64 *classes)
{
	s64 *firsts = classes + count, *order = firsts + count, found = 0;

	for (s64 i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), by_row_then_position, &rows);
	for (s64 i = 0; i < count; i++) {
		if (!i || compare_rows(&rows, order[i - 1], order[i]))
			firsts[found++] = order[i];
		classes[order[i]] = found - 1;
	}
	if (sorted)
		return count + found;

	memcpy(order, firsts, found * sizeof(*order));
	found = 0;
	for (s64 i = 0; i < count; i++) {
		s64 first = order[classes[i]];

		classes[i] = first == i ? found : classes[first];
		if (first == i)
			firsts[found++] = i;
	}
	return count + found;
}

struct box {
	float low[2];
	float high[2];
	float area;
	float score;
	u32 number;
};

static int by_falling_score(const void *first, const void *second)
{
	const struct box *a = first, *b = second;

	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

static bool overlap_exceeds(const struct box *a, const struct box *b, float most)
{
	float shared = 1;

	for (int axis = 0; axis < 2; axis++) {
		float side = min(a->high[axis], b->high[axis]) - max(a->low[axis], b->low[axis]);

		if (!(side > 0))
			return false;
		shared *= side;
	}
	return shared / (a->area + b->area - shared) > most;
}

/* Leaves those that are kept at the start of @boxes, and returns how many. */
static s64 keep_best(const float *rows, const float *scores, s64 count, struct box *boxes)
{
	s64 candidates = 0, kept = 0;

	for (s64 i = 0; i < count; i++) {
		struct box box = { { rows[VN_LOW_Y * count + i], rows[VN_LOW_X * count + i] },
				   { rows[VN_HIGH_Y * count + i], rows[VN_HIGH_X * count + i] },
				   .score = scores[i],
				   i };

		box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
		if (!isnan(box.score))
			boxes[candidates++] = box;
	}
	qsort(boxes, candidates, sizeof(*boxes), by_falling_score);
	for (s64 i = 0; i < candidates && (float)kept < rows[VN_MOST_BOXES * count]; i++) {
		s64 better = 0;

		while (better < kept &&
		       !overlap_exceeds(&boxes[better], &boxes[i], rows[VN_MOST_OVERLAP * count]))
			better++;
		if (better == kept)
			boxes[kept++] = boxes[i];
	}
	return kept;
}

static s64 suppress(const float *rows, const u32 *dim, s64 *triples)
{
	struct box *boxes = calloc(dim[2] + 1UL, sizeof(*boxes));
	s64 length = 0, count = dim[2];

	if (!boxes)
		return vn_out_of_memory();
	for (s64 batch = 0; batch < dim[0]; batch++, rows += dim[1] * count) {
		for (s64 row = VN_SCORES; row < dim[1]; row++) {
			s64 kept = keep_best(rows, rows + row * count, count, boxes);

			for (s64 i = 0; i < kept; i++) {
				triples[length++] = batch;
				triples[length++] = row - VN_SCORES;
				triples[length++] = boxes[i].number;
			}
		}
	}
	free(boxes);
	return length;
}

s64 vn_answer(enum vn_question kind, const u32 *dim, const void *data, s64 *answer)
{
	if (kind == VN_NONZERO)
		return list_nonzero(data, dim[0], answer);
	if (kind == VN_SUPPRESS)
		return suppress(data, dim, answer);
	return list_unique((struct rows){ data, dim[1] }, dim[0], kind == VN_SORTED_UNIQUE, answer);
}
