/* SPDX-License-Identifier: MIT */
/* Tables whose columns line up, and stay text, whatever bytes go into them. */
#ifndef VN_TOOL_TABLE_H
#define VN_TOOL_TABLE_H

#include "common/text.h"

#define TABLE_MAX_COLUMNS 16

/* All zeroes is an empty one. */
struct table {
	const char *headings[TABLE_MAX_COLUMNS];
	int columns;
	size_t count;
	char **cells;
	bool out_of_memory;
};

enum table_style {
	TABLE_PLAIN,
	TABLE_BOXED, /* as AWS's tools draw them; a newline splits a heading over two rows */
};

/* All of these come before the first cell. */
void table_headings(struct table *table, const char *const *headings, size_t count);
#define table_columns(table, ...)                                   \
	table_headings(table, (const char *const[]){ __VA_ARGS__ }, \
		       sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *))

/* Cells fill each row from the left. */
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* One that ends in "..." if @text is wider than @width. */
void table_cut_cell(struct table *table, const char *text, int width);
/* Prints the table and frees it. */
int table_print(struct table *table, enum table_style style);

/* "4-6,8" for the bits of @mask, where bit 0 stands for @first */
struct vn_text id_ranges(u32 mask, unsigned int first);
/* How many bytes of an escaped @text fit in @width columns of a terminal. */
size_t text_fit(const char *text, int width);

#endif
