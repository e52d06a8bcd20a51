// SPDX-License-Identifier: MIT
/* One rank's runs. */
#include <stdlib.h>

#include "tools/nccom-test/nccom.h"

struct rank {
	const struct test *test;
	u32 number;
	struct vneuron *machine;
	unsigned int core;
	struct vneuron_world *world;
	u32 timeout_ms;
	double *times_us;
};

static void warn(const char *message)
{
	fprintf(stderr, "nccom-test: %s\n", message);
}

static int run(const struct rank *rank, struct vneuron_collective collective)
{
	collective.timeout_ms = rank->timeout_ms;
	return from_runtime(vneuron_world_run(rank->world, &collective));
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void summarise(const struct rank *rank, struct result *result)
{
	const struct test *test = rank->test;

	qsort(rank->times_us, test->iterations, sizeof(*rank->times_us), by_value);
	for (u64 i = 0; i < test->iterations; i++)
		result->mean_us += rank->times_us[i] / (double)test->iterations;
	for (u32 i = 0; i < test->statistic_count; i++) {
		double percentile = test->statistics[i].percentile;

		result->times_us[i] = percentile < 0 ?
					      result->mean_us :
					      rank->times_us[(u64)(percentile / 100 *
								   (double)(test->iterations - 1))];
	}
}

static int time_runs(const struct rank *rank, struct vneuron_collective collective)
{
	const struct test *test = rank->test;
	u64 then_ns, now_ns;
	int err = 0;

	for (u64 i = 0; i < test->warm_ups && !err; i++)
		err = run(rank, collective);
	if (!err)
		err = run(rank, (struct vneuron_collective){ VNEURON_BARRIER });
	then_ns = vn_clock_ns(CLOCK_MONOTONIC);
	for (u64 i = 0; i < test->iterations && !err; i++, then_ns = now_ns) {
		err = run(rank, collective);
		now_ns = vn_clock_ns(CLOCK_MONOTONIC);
		rank->times_us[i] = (double)(now_ns - then_ns) / 1e3;
	}
	return err;
}

/* All learn the verdict, so that a wrong result fails the test on every node. */
static int check(const struct rank *rank, const struct vneuron_collective *collective, u64 size)
{
	s32 culprit = is_right(rank->test, rank->number, collective->count, collective->output) ?
			      -1 :
			      (s32)rank->number;
	int err = run(rank, (struct vneuron_collective){ VNEURON_ALL_REDUCE, VNEURON_DTYPE_INT32, 1,
							 &culprit, &culprit, VNEURON_FN_MAX });

	if (!err && culprit >= 0)
		return vn_fail(-EIO, "rank %d has a wrong result at %llu bytes", culprit, size);
	return err;
}

static int measure(const struct rank *rank, u64 size, struct result *result)
{
	const struct test *test = rank->test;
	const struct operation *operation = test->operation;
	u64 blocks = operation->wide_input || operation->wide_output ? test->ranks : 1;
	struct vneuron_collective collective = {
		operation->kind,
		test->type->dtype,
		size ? max(size / test->type->size / blocks, 1ULL) : 0,
		.function = VNEURON_FN_ADD,
		.to = (rank->number + 1) % test->ranks,
		.from = (rank->number + test->ranks - 1) % test->ranks,
	};
	u64 block = collective.count * test->type->size;
	struct vneuron_tensor *input = NULL, *output = NULL;
	int err;

	*result = (struct result){ block * blocks, block * (operation->wide_input ? blocks : 1),
				   block * (operation->wide_output ? blocks : 1) };
	err = from_runtime(
		vneuron_tensor_alloc(rank->machine, rank->core, VNEURON_ON_DEVICE, result->input_size ?: 1, &input) ?:
			vneuron_tensor_alloc(rank->machine, rank->core, VNEURON_ON_DEVICE,
					     result->output_size ?: 1, &output));
	if (!err) {
		collective.input = vneuron_tensor_data(input);
		collective.output = vneuron_tensor_data(output);
		if (test->check)
			fill_input(test, rank->number, collective.count,
				   vneuron_tensor_data(input));
		err = time_runs(rank, collective);
	}
	if (!err && test->check)
		err = check(rank, &collective, result->size);
	if (!err)
		summarise(rank, result);
	vneuron_tensor_free(input);
	vneuron_tensor_free(output);
	return err;
}

static int measure_all(const struct rank *rank)
{
	const struct test *test = rank->test;
	struct report *report = rank->number ? NULL : report_start(test);
	int err = rank->number || report ? 0 : vn_out_of_memory();

	for (u64 size = test->least; size <= test->most && !err;
	     size = size && test->factor ? size * test->factor : size + test->step) {
		struct result result;

		err = measure(rank, size, &result);
		if (!err && report)
			report_add(report, &result);
	}
	return report ? report_end(report, err) : err;
}

static int read_timeout(u32 *timeout_ms)
{
	const char *text = getenv("NEURON_RT_EXEC_TIMEOUT");
	u64 seconds = 0;
	int err = text && *text ?
			  parse_count("NEURON_RT_EXEC_TIMEOUT", text, 0, INT32_MAX, &seconds) :
			  0;

	*timeout_ms = min_t(u64, seconds * 1000, UINT32_MAX);
	return err;
}

/* The node's ranks take its visible cores in order. */
static int claim(struct rank *rank)
{
	unsigned int cores[VNEURON_MAX_RANKS];
	int count = vneuron_visible_cores(rank->machine, cores, ARRAY_SIZE(cores));

	if (count < 0)
		return count;
	rank->core = cores[rank->number % (rank->test->ranks / rank->test->nodes)];
	return vneuron_claim(rank->machine, &rank->core, 1);
}

int run_rank(const struct test *test, u32 number, const char *root)
{
	const struct vneuron_rank settings = { number, test->ranks, root, .warn = warn };
	struct rank rank = { test, number, .times_us = calloc(test->iterations, sizeof(double)) };
	int err = rank.times_us ? read_timeout(&rank.timeout_ms) : vn_out_of_memory();

	if (!err)
		err = from_runtime(
			vneuron_open(&rank.machine) ?:
				claim(&rank)	    ?:
				vneuron_world_create(rank.machine, rank.core, &settings, &rank.world) ?:
				vneuron_world_join(rank.world));
	if (!err)
		err = measure_all(&rank);
	vneuron_world_free(rank.world);
	vneuron_close(rank.machine);
	free(rank.times_us);
	return err;
}
