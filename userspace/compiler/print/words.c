// SPDX-License-Identifier: MIT
#include "compiler/print/print.h"

void print_quoted(const char *before, const char *name)
{
	printf("%s'", before);
	vn_print_escaped(stdout, name);
	putchar('\'');
}

void print_indent(int *depth, enum mark mark)
{
	*depth -= mark == MARK_END || mark == MARK_REPEAT;
	printf("%*s", 2 * *depth, "");
	*depth += mark == MARK_SKIP;
}

const char *mark_text(enum mark mark)
{
	static const char *const texts[] = {
		[MARK_SKIP] = "if ",
		[MARK_END] = "end",
		[MARK_REPEAT] = "repeat if ",
	};

	return texts[mark];
}

void print_window(const struct vneuron_window window[2])
{
	printf(" window=%ux%u stride=%ux%u dilation=%ux%u pad=%ux%u", window[0].size,
	       window[1].size, window[0].stride, window[1].stride, window[0].dilation,
	       window[1].dilation, window[0].pad, window[1].pad);
}

void print_real(const char *name, float real, float usual)
{
	if (real != usual)
		printf(" %s=%.9g", name, real);
}

void print_label(const char *label)
{
	if (label) {
		fputs("  # ", stdout);
		vn_print_escaped(stdout, label);
	}
	putchar('\n');
}

void print_band(struct band band)
{
	if (band.first != EVERY_KEY.first)
		printf(" first=%d", band.first);
	if (band.last != EVERY_KEY.last)
		printf(" last=%d", band.last);
}
