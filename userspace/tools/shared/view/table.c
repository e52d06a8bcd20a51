// SPDX-License-Identifier: MIT
#include "tools/shared/view/table.h"

#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "common/error.h"

#define CELL_SIZE 1024
#define ELLIPSIS "..."

/* Returns the bytes that fit in @limit columns, and the columns that they take. */
static size_t measure(const char *text, int limit, int *width)
{
	static locale_t utf8;
	locale_t previous;
	size_t used = 0;

	/* Escaped text is UTF-8, whatever the user's locale is. */
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	previous = uselocale(utf8);
	for (*width = 0; text[used];) {
		wchar_t character = L'?';
		int length = mbtowc(&character, text + used, MB_LEN_MAX);
		int columns = abs(wcwidth(character));

		if (columns > limit - *width)
			break;
		*width += columns;
		used += max(length, 1);
	}
	uselocale(previous);
	return used;
}

size_t text_fit(const char *text, int width)
{
	int taken;

	return measure(text, width, &taken);
}

static int text_width(const char *text)
{
	int width;

	measure(text, INT_MAX, &width);
	return width;
}

void table_headings(struct table *table, const char *const *headings, size_t count)
{
	for (size_t i = 0; i < count && table->columns < TABLE_MAX_COLUMNS; i++)
		table->headings[table->columns++] = headings[i];
}

void table_cut_cell(struct table *table, const char *text, int width)
{
	char **cells = reallocarray(table->cells, table->count + 1, sizeof(*cells));
	char escaped[VN_ESCAPED_SIZE(CELL_SIZE)];

	vn_escape(escaped, sizeof(escaped), text);
	if (text_width(escaped) > width)
		memcpy(escaped + text_fit(escaped, width - (int)strlen(ELLIPSIS)), ELLIPSIS,
		       sizeof(ELLIPSIS));
	if (cells) {
		table->cells = cells;
		cells[table->count] = strdup(escaped);
	}
	if (cells && cells[table->count])
		table->count++;
	else
		table->out_of_memory = true;
}

void table_cell(struct table *table, const char *format, ...)
{
	char text[CELL_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	table_cut_cell(table, text, INT_MAX);
}

static struct vn_text heading_row(const char *heading, int row)
{
	const char *end = strchrnul(heading, '\n');
	struct vn_text text;

	if (row)
		snprintf(text.s, sizeof(text.s), "%s", *end ? end + 1 : end);
	else
		snprintf(text.s, sizeof(text.s), "%.*s", (int)(end - heading), heading);
	return text;
}

static void print_rule(const struct table *table, const int *widths)
{
	for (int column = 0; column < table->columns; column++) {
		putchar('+');
		for (int i = 0; i < widths[column] + 2; i++)
			putchar('-');
	}
	puts("+");
}

static void print_boxed(const struct table *table, const int *widths)
{
	int heading_rows = 1;

	for (int column = 0; column < table->columns; column++)
		if (strchr(table->headings[column], '\n'))
			heading_rows = 2;
	print_rule(table, widths);
	for (int row = 0; row < heading_rows; row++) {
		for (int column = 0; column < table->columns; column++) {
			struct vn_text text = heading_row(table->headings[column], row);
			int indent = (widths[column] - text_width(text.s)) / 2;

			printf("| %*s%-*s ", indent, "", widths[column] - indent, text.s);
		}
		puts("|");
	}
	print_rule(table, widths);
	for (size_t i = 0; i < table->count; i++) {
		int column = (int)(i % table->columns);

		printf("| %s%*s ", table->cells[i], widths[column] - text_width(table->cells[i]),
		       "");
		if (column == table->columns - 1)
			puts("|");
	}
	print_rule(table, widths);
}

static void print_plain_cell(const struct table *table, const int *widths, int column,
			     const char *text)
{
	if (column == table->columns - 1)
		puts(text);
	else
		printf("%s%*s  ", text, widths[column] - text_width(text), "");
}

static void print_plain(const struct table *table, const int *widths)
{
	for (int column = 0; column < table->columns; column++)
		print_plain_cell(table, widths, column, table->headings[column]);
	for (size_t i = 0; i < table->count; i++)
		print_plain_cell(table, widths, (int)(i % table->columns), table->cells[i]);
}

int table_print(struct table *table, enum table_style style)
{
	int widths[TABLE_MAX_COLUMNS] = {};

	for (int column = 0; column < table->columns; column++) {
		for (int row = 0; row < 2; row++)
			widths[column] =
				max(widths[column],
				    text_width(heading_row(table->headings[column], row).s));
		for (size_t i = column; i < table->count; i += table->columns)
			widths[column] = max(widths[column], text_width(table->cells[i]));
	}
	if (!table->out_of_memory)
		(style == TABLE_BOXED ? print_boxed : print_plain)(table, widths);
	while (table->count)
		free(table->cells[--table->count]);
	free(table->cells);
	return table->out_of_memory ? vn_out_of_memory() : 0;
}

struct vn_text id_ranges(u32 mask, unsigned int first)
{
	struct vn_text text = {};
	size_t used = 0;

	for (u64 rest = mask; rest && used < sizeof(text.s);) {
		unsigned int low = __builtin_ctzll(rest), count = __builtin_ctzll(~(rest >> low));

		used += snprintf(text.s + used, sizeof(text.s) - used,
				 count > 1 ? "%s%u-%u" : "%s%u", used ? "," : "", first + low,
				 first + low + count - 1);
		rest &= ~0ULL << (low + count);
	}
	return text;
}
