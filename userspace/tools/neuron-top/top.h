/* SPDX-License-Identifier: MIT */
/* What the parts of neuron-top share. */
#ifndef VN_TOOL_TOP_H
#define VN_TOOL_TOP_H

#include <curses.h>

#include "common/core_list.h"
#include "tools/shared/view/activity.h"

#define HISTORY 64

enum colour {
	COLOUR_BUSY = 1,
	COLOUR_BROKEN,
};

struct top {
	struct interval interval;
	/* Percentages by core, the newest last. */
	u8 history[VN_MAX_LISTED_CORES][HISTORY];
	/* The tab: the tag of the processes to show, or empty for all. */
	struct drm_vneuron_client_label tab;
	int scroll;
	bool unicode;
	bool as_flops;
	bool folded;
	bool memory_only;
};

bool is_shown(const struct top *top, const struct process *process);
/* Writes at the cursor, escaped, and cut at the screen's edge. */
void put(attr_t style, const char *format, ...) __attribute__((format(printf, 2, 3)));

void record_history(struct top *top);
/* These two start at @row, and return the next. */
int draw_cores(const struct top *top, int row, int most_rows);
int draw_summary(const struct top *top, int row);
/* Fills the rows before @end, and keeps the scrolling within bounds. */
void draw_details(struct top *top, int row, int end);

void draw_tabs(const struct top *top, int row);
/* Tab 0 is all processes. It is also what a tag without processes falls back to. */
int current_tab(const struct top *top);
int tab_count(const struct top *top);
void select_tab(struct top *top, int tab);

#endif
