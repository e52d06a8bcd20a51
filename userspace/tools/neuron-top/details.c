// SPDX-License-Identifier: MIT
/* Memory by process, and under each its models. */
#include "tools/neuron-top/top.h"

#define ROW_FORMAT "%8s %10s %10s  "

/* The list is walked whole, and only what falls within the rows is drawn. */
struct window {
	int first_row;
	int end_row;
	int row; /* of the next line, which may be above or below those */
};

static bool next_line(struct window *window)
{
	int row = window->row++;

	return row >= window->first_row && row < window->end_row && move(row, 0) == OK;
}

static void draw_models(struct window *window, const struct core *core)
{
	for (const struct drm_vneuron_model_info *model = core->models;
	     model < core->models + core->model_count; model++) {
		bool running = core->tenancy.running_since_ns &&
			       core->tenancy.running_program == model->program;

		if (!next_line(window))
			continue;
		put(A_NORMAL, ROW_FORMAT, "", "",
		    vn_size_text(model->code_size + model->constants_size + model->scratch_size).s);
		put(running ? COLOR_PAIR(COLOUR_BUSY) : A_NORMAL, "  core %u: %s", core->id,
		    model->name);
	}
}

static void draw_process(struct window *window, const struct process *process)
{
	char pid[16];

	if (!next_line(window))
		return;
	snprintf(pid, sizeof(pid), process->pid ? "%u" : "NA", process->pid);
	put(A_NORMAL, ROW_FORMAT "%s", pid, vn_size_text(sum_of(process->memory, ON_HOST)).s,
	    vn_size_text(sum_of(process->memory, ON_DEVICE)).s, process->command);
}

/* Returns how many lines there are. */
static int walk(const struct top *top, int first_row, int end_row)
{
	struct window window = { first_row, end_row, first_row - top->scroll };

	for_each_process(process, top->interval.now) {
		if (!is_shown(top, process))
			continue;
		draw_process(&window, process);
		for_each_core(core, top->interval.now)
			if (core->owner == process && !top->folded)
				draw_models(&window, core);
	}
	return window.row - (first_row - top->scroll);
}

void draw_details(struct top *top, int row, int end)
{
	int lines = walk(top, 0, 0), room = end - row - 1;

	top->scroll = max(min(top->scroll, lines - room), 0);
	move(row, 0);
	put(A_REVERSE, ROW_FORMAT "COMMAND, MODELS", "PID", "HOST", "DEVICE");
	if (lines > room)
		put(A_REVERSE, "  (%d-%d of %d; m: more)", top->scroll + 1, top->scroll + room,
		    lines);
	put(A_REVERSE, "%*s", min(COLS, 1000), "");
	walk(top, row + 1, end);
}
