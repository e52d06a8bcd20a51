/* SPDX-License-Identifier: MIT */
#ifndef VN_NCCOM_H
#define VN_NCCOM_H

#include "tools/shared/command.h"

#define MAX_STATISTICS 16
#define NO_NODE UINT64_MAX

struct operation {
	const char *name;
	const char *short_name;
	u32 kind;
	bool wide_input; /* a block for each rank */
	bool wide_output;
	int passes; /* of the data over the bus, times (r - 1) / r. 0 for just once */
};

struct element_type {
	const char *name;
	u32 dtype;
	u32 size;
};

enum check { CHECK_NOTHING, CHECK_RANDOM, CHECK_ONES };

struct statistic {
	const char *name;
	double percentile; /* negative for the mean */
};

struct test {
	const struct operation *operation;
	const struct element_type *type;
	u64 ranks, nodes, node;
	u64 least, most, step, factor;
	u64 iterations, warm_ups, seed;
	enum check check;
	struct statistic statistics[MAX_STATISTICS];
	u32 statistic_count;
	char *hosts; /* with commas */
	bool under_slurm, shows_algorithm, shows_sides;
	const char *report;
};

/* One size's outcome, as rank 0 saw it. */
struct result {
	u64 size, input_size, output_size;
	double mean_us;
	double times_us[MAX_STATISTICS];
};

int read_test(struct test *test, int argc, char **argv);
/* Starts the ranks of this node, and of the others if need be. */
int launch(struct test *test, char **argv);
int run_rank(const struct test *test, u32 rank, const char *root);

/* A rank's input, and whether its output is what all the inputs make. */
void fill_input(const struct test *test, u32 rank, u64 count, void *input);
bool is_right(const struct test *test, u32 rank, u64 count, const void *output);

struct report;
struct report *report_start(const struct test *test);
void report_add(struct report *report, const struct result *result);
/* Frees it, and completes it unless @err, which it passes on. */
int report_end(struct report *report, int err);

#endif
