// SPDX-License-Identifier: MIT
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/neuron-top/top.h"
#include "tools/shared/view/table.h"

#define PERIOD_NS NSEC_PER_SEC
/* The title, the summary, two rows of details and the tabs. It leaves 16 of 24 rows for cores. */
#define OTHER_ROWS 8

void put(attr_t style, const char *format, ...)
{
	char text[2048], escaped[VN_ESCAPED_SIZE(sizeof(text))];
	int row = getcury(stdscr), room = COLS - getcurx(stdscr);
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	vn_escape(escaped, sizeof(escaped), text);
	/* The last column stays empty, so that the cursor never wraps. */
	attrset(style);
	addnstr(escaped, (int)text_fit(escaped, room - 1));
	/* Outside UTF-8 the library spells out other bytes, and takes more room than that. */
	if (getcury(stdscr) != row) {
		move(row + 1, 0);
		clrtobot();
		move(row, COLS - 1);
	}
}

static void draw(struct top *top)
{
	const struct snapshot *now = top->interval.now;
	int row = 1;

	erase();
	move(0, 0);
	put(A_BOLD, "neuron-top " VNEURON_VERSION "  ");
	if (*now->error) {
		attrset(COLOR_PAIR(COLOUR_BROKEN));
		mvaddstr(row, 0, now->error);
		return;
	}
	put(A_NORMAL, "%s  %s backend  %s", now->devices[0].info.profile, now->backend,
	    instance_id(now).s);
	if (LINES <= OTHER_ROWS) {
		draw_cores(top, row, LINES - row);
		return;
	}
	if (!top->memory_only)
		row = draw_cores(top, row, LINES - OTHER_ROWS);
	row = draw_summary(top, row);
	draw_details(top, row, LINES - 1);
	draw_tabs(top, LINES - 1);
}

static void press(struct top *top, int key)
{
	top->as_flops ^= key == 'f';
	top->folded ^= key == 'x';
	top->memory_only ^= key == 'm';
	top->scroll += (key == KEY_DOWN) - (key == KEY_UP);
	if (key == 'd' || key == KEY_RIGHT)
		select_tab(top, (current_tab(top) + 1) % tab_count(top));
	if (key == 'a' || key == KEY_LEFT)
		select_tab(top, (current_tab(top) ?: tab_count(top)) - 1);
	if (key >= '1' && key <= '9')
		select_tab(top, key - '1');
}

static int sample(struct top *top)
{
	int err;

	snapshot_assign(&top->interval.before, top->interval.now);
	err = snapshot_take_anyway(&top->interval.now);
	record_history(top);
	if (!current_tab(top))
		select_tab(top, 0);
	return err;
}

static int interact(struct top *top)
{
	int key = ERR, err = 0;

	/* A terminal that has gone gives no key, and does not wait for one either. */
	while (!err && key != 'q' && isatty(STDIN_FILENO)) {
		u64 age = vn_clock_ns(CLOCK_MONOTONIC) - top->interval.now->monotonic_ns;

		if (age >= PERIOD_NS) {
			err = sample(top);
			continue;
		}
		draw(top);
		timeout((int)DIV_ROUND_UP(PERIOD_NS - age, NSEC_PER_MSEC));
		key = getch();
		press(top, key);
	}
	return err;
}

/* The tarball's ncurses names its folders unlike any system's, and so comes with a database. */
static void add_own_terminfo(void)
{
	char bin[PATH_MAX], *folders;

	if (!own_folder(bin) &&
	    asprintf(&folders, "%s:%s/../share/terminfo", getenv("TERMINFO_DIRS") ?: "", bin) > 0) {
		setenv("TERMINFO_DIRS", folders, true);
		free(folders);
	}
}

static int on_screen(struct top *top)
{
	SCREEN *screen;
	int err;

	setlocale(LC_CTYPE, "");
	top->unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	add_own_terminfo();
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return vn_fail(-EINVAL, "the terminal type '%s' is unknown here; try TERM=xterm",
			       getenv("TERM") ?: "");
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	if (start_color() == OK && use_default_colors() == OK) {
		init_pair(COLOUR_BUSY, COLOR_GREEN, -1);
		init_pair(COLOUR_BROKEN, COLOR_RED, -1);
	}
	record_history(top);
	err = interact(top);
	endwin();
	delscreen(screen);
	return err;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { {} };
	static struct top top;
	int err = parse_options(argc, argv, "", options, NULL, NULL);

	if (!err)
		err = no_operands(argc, argv);
	if (!err && (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)))
		err = vn_fail(
			-ENOTTY,
			"this needs a terminal; in a script, use neuron-monitor or 'vneuron watch'");
	if (!err)
		err = snapshot_take(&top.interval.now);
	if (!err)
		err = interval_advance(&top.interval, GLANCE_NS);
	if (!err)
		err = on_screen(&top);
	interval_end(&top.interval);
	return err;
}

static const struct command neuron_top = {
	.name = "neuron-top",
	.help = "Usage: neuron-top\n\n"
		"Shows the use of each virtual NeuronCore, memory by process and model, and faults,\n"
		"anew each second. The keys are:\n\n"
		"  q          quit\n"
		"  f          show GFLOPS in place of percentages, or back\n"
		"  m          give the cores' rows to the memory details, or back\n"
		"  x          fold or unfold the models\n"
		"  Up, Down   scroll the memory details\n"
		"  a, d, 1-9  show all processes, or those with one NEURON_PROCESS_TAG\n\n"
		"Example: VNEURON_STATE_DIR=/var/lib/vneuron neuron-top\n",
	.run = run,
};

int main(int argc, char **argv)
{
	return command_main(neuron_top.name, &neuron_top, argc, argv);
}
