// SPDX-License-Identifier: MIT
/* AWS's columns, as a table and as JSON. */
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "tools/nccom-test/nccom.h"
#include "tools/shared/json.h"

#define LEAST_WIDTH 11

struct report {
	const struct test *test;
	json_t *rows;
	double bus_total;
};

struct report *report_start(const struct test *test)
{
	struct report *report = malloc(sizeof(*report));

	if (report)
		*report = (struct report){ test, json_array() };
	return report;
}

static void print_row(json_t *row, bool as_heading)
{
	const char *title;
	json_t *cell;

	json_object_foreach(row, title, cell) {
		int width = 4 + max_t(int, strlen(title), LEAST_WIDTH);

		if (as_heading || json_is_string(cell))
			printf("%*s", width, as_heading ? title : json_string_value(cell));
		else
			printf("%*.*f", width, json_is_real(cell) ? 2 : 0, json_number_value(cell));
	}
	putchar('\n');
	fflush(stdout);
}

void report_add(struct report *report, const struct result *result)
{
	const struct test *test = report->test;
	double rate = result->mean_us > 0 ? (double)result->size / result->mean_us / 1e3 : 0,
	       bus = rate;
	json_t *row = json_pack("{sI sI ss}", "size(B)", (json_int_t)result->size, "count(elems)",
				(json_int_t)(result->size / test->type->size), "type",
				test->type->name);

	if (test->operation->passes)
		bus *= test->operation->passes * (double)(test->ranks - 1) / (double)test->ranks;
	for (u32 i = 0; i < test->statistic_count; i++) {
		char title[48];

		snprintf(title, sizeof(title), "time:%.32s(us)", test->statistics[i].name);
		json_object_set_new(row, title, json_real(result->times_us[i]));
	}
	json_object_set_new(row, "algbw(GB/s)", json_real(rate));
	json_object_set_new(row, "busbw(GB/s)", json_real(bus));
	/* Every rank talks to every other itself. */
	if (test->shows_algorithm)
		json_object_set_new(row, "algorithm", json_string("mesh"));
	if (test->shows_sides) {
		json_object_set_new(row, "input_size(B)",
				    json_integer((json_int_t)result->input_size));
		json_object_set_new(row, "output_size(B)",
				    json_integer((json_int_t)result->output_size));
	}
	if (!json_array_size(report->rows))
		print_row(row, true);
	print_row(row, false);
	report->bus_total += bus;
	json_array_append_new(report->rows, row);
}

static int write_json(const char *path, json_t *rows)
{
	json_t *document = json_pack("{sO}", "results", rows);
	char *text = json_dumps(document, JSON_INDENT(2));
	struct vn_staged_file file = {};
	int err =
		text ? vn_file_stage(&file, path, (struct vn_blob[]){ { text, strlen(text) }, { "\n", 1 } }, 2) ?:
		       vn_file_commit(&file) :
		       vn_out_of_memory();

	vn_file_discard(&file);
	free(text);
	json_decref(document);
	return err;
}

int report_end(struct report *report, int err)
{
	if (!err) {
		printf("Avg bus bandwidth:\t%.4fGB/s\n",
		       report->bus_total / (double)json_array_size(report->rows));
		err = flush_output();
	}
	if (!err && report->test->report)
		err = write_json(report->test->report, report->rows);
	json_decref(report->rows);
	free(report);
	return err;
}
