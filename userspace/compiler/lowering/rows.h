/* SPDX-License-Identifier: MIT */
/* An instruction as rows that can be computed apart: the turns of its outermost axis. */
#ifndef VN_ROWS_H
#define VN_ROWS_H

#include "compiler/graph/graph.h"

struct rows {
	int axis;
	s64 count;		  /* 0 if it has none, or they are not worth having */
	s64 pitch[OPERAND_COUNT]; /* in bytes, for each operand */
	u64 source_volume;
	u64 volume; /* of its largest tensor */
	bool has_weights;
	/* If its source is an image, whose rows it reads through this. Otherwise all zero. */
	struct vneuron_window window;
};

struct rows rows_of(struct instruction *code);
/* Whether each row keeps to its own share of the operand's storage, but for a window's margins. */
bool goes_in_step(struct instruction *code, const struct rows *rows, int index);
/* Makes @code compute only the rows from @first up to @end. */
void keep_rows(struct instruction *code, const struct rows *rows, s64 first, s64 end);

/* How many rows of its source it reads beyond its own, above them and below. */
static inline s64 rows_behind(const struct rows *rows)
{
	return rows->window.pad;
}

static inline s64 rows_ahead(const struct rows *rows)
{
	const struct vneuron_window *window = &rows->window;

	return window->size ? max(window_reach(window) - window->pad - window->stride, 0LL) : 0;
}

#endif
