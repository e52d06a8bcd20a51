// SPDX-License-Identifier: MIT
/* A cell for each core: its id, a bar, its history and a reading. */
#include <string.h>

#include "tools/neuron-top/top.h"

#define ID_WIDTH 3
#define READING_WIDTH 5
#define GAP 2
/* Narrower cells hold only the id and the reading. */
#define MIN_GRAPHS_WIDTH 6
#define MIN_CELL_WIDTH (ID_WIDTH + READING_WIDTH + 1)
#define WIDEST_CELL 100
#define LEVELS 8

void record_history(struct top *top)
{
	for_each_core(core, top->interval.now) {
		u8 *history = top->history[core->id % ARRAY_SIZE(top->history)];

		memmove(history, history + 1, HISTORY - 1);
		history[HISTORY - 1] = (u8)(core_percent(&top->interval, core) + 0.5);
	}
}

static void draw_bar(const struct top *top, int percent, int width)
{
	int filled = DIV_ROUND_UP(percent * width, 100);

	for (int i = 0; i < width; i++) {
		if (i < filled)
			put(COLOR_PAIR(COLOUR_BUSY), "%s", top->unicode ? "█" : "#");
		else
			put(A_DIM, "%s", top->unicode ? "·" : ".");
	}
}

static void draw_history(const struct top *top, const u8 *history, int width)
{
	static const char *const blocks[LEVELS + 1] = {
		" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"
	};
	static const char plain[LEVELS + 2] = " _.-:=+*%";

	for (int i = HISTORY - width; i < HISTORY; i++) {
		int level = DIV_ROUND_UP(history[i] * LEVELS, 100);

		if (top->unicode)
			put(A_NORMAL, "%s", blocks[level]);
		else
			put(A_NORMAL, "%c", plain[level]);
	}
}

static void draw_reading(const struct top *top, const struct core *core, int percent)
{
	if (device_is_lost(core->device) || core->counters.health)
		put(COLOR_PAIR(COLOUR_BROKEN) | A_BOLD, "%*s", READING_WIDTH,
		    device_is_lost(core->device) ? "LOST" : "DOWN");
	else if (!core->owner && !percent)
		put(A_DIM, "%*s", READING_WIDTH, "free");
	else if (top->as_flops)
		put(A_NORMAL, "%*.0fG", READING_WIDTH - 1,
		    core_flops_per_second(&top->interval, core) / 1e9);
	else
		put(A_NORMAL, "%*d%%", READING_WIDTH - 1, percent);
}

static void draw_cell(const struct top *top, const struct core *core, int width)
{
	const u8 *history = top->history[core->id % ARRAY_SIZE(top->history)];
	int graphs = width - ID_WIDTH - READING_WIDTH - GAP;

	put(core->owner && is_shown(top, core->owner) ? A_BOLD : A_DIM, "%*u ", ID_WIDTH - 1,
	    core->id);
	if (graphs >= MIN_GRAPHS_WIDTH) {
		draw_bar(top, history[HISTORY - 1], graphs / 2);
		put(A_NORMAL, " ");
		draw_history(top, history, graphs - graphs / 2 - 1);
	}
	draw_reading(top, core, history[HISTORY - 1]);
}

int draw_cores(const struct top *top, int row, int most_rows)
{
	const struct snapshot *now = top->interval.now;
	int count = (int)now->core_count, columns = 1, rows, width;

	if (most_rows < 1 || !count)
		return row;
	/* While the cells stay wide, the rows are better spent on the details. */
	while (columns < count && COLS / (2 * columns) >= MIN_CELL_WIDTH &&
	       (DIV_ROUND_UP(count, columns) > most_rows ||
		(DIV_ROUND_UP(count, columns) > most_rows / 2 &&
		 COLS / (2 * columns) >= WIDEST_CELL / 3)))
		columns *= 2;
	rows = min(DIV_ROUND_UP(count, columns), most_rows);
	width = min(COLS / columns, WIDEST_CELL);
	for (int id = 0; id < min(count, rows * columns); id++) {
		move(row + id / columns, id % columns * width);
		draw_cell(top, &now->cores[id], width);
	}
	return row + rows;
}
