// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tools/inference.h"

#define MAX_RUNS 10000000
#define MIN_RUNS 10
#define DEFAULT_NS (3 * NSEC_PER_SEC)

struct bench {
	struct inference inference;
	u64 wanted_runs; /* 0 for as many as fit in DEFAULT_NS */
	u64 runs;
	u64 *total_ns;
	u64 *device_ns;
};

static int handle(void *context, int letter, char *argument)
{
	struct bench *bench = context;

	if (letter == 'n')
		return parse_count("--runs", argument, 1, MAX_RUNS, &bench->wanted_runs);
	return inference_option(&bench->inference, letter, argument);
}

static bool wants_more(const struct bench *bench, u64 elapsed_ns)
{
	if (bench->wanted_runs)
		return bench->runs < bench->wanted_runs;
	return bench->runs < MIN_RUNS || (elapsed_ns < DEFAULT_NS && bench->runs < MAX_RUNS);
}

static int measure(struct bench *bench)
{
	/* The first run pays for cold caches and page faults, and is not counted. */
	int err = inference_run(&bench->inference, NULL);
	u64 start = vn_clock_ns(CLOCK_MONOTONIC), now = start;

	bench->total_ns = calloc(bench->wanted_runs ?: MAX_RUNS, sizeof(u64));
	bench->device_ns = calloc(bench->wanted_runs ?: MAX_RUNS, sizeof(u64));
	if (!bench->total_ns || !bench->device_ns)
		return vn_out_of_memory();
	for (; !err && wants_more(bench, now - start); bench->runs++) {
		struct drm_vneuron_completion completion = {};
		u64 before = now;

		err = inference_run(&bench->inference, &completion);
		now = vn_clock_ns(CLOCK_MONOTONIC);
		bench->total_ns[bench->runs] = now - before;
		bench->device_ns[bench->runs] = completion.device_ns;
	}
	return err;
}

static int ascending(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static void print_percentiles(const char *title, u64 *ns, u64 count)
{
	static const struct {
		const char *name;
		u64 percent;
	} points[] = {
		{ "min", 0 }, { "median", 50 }, { "p90", 90 }, { "p99", 99 }, { "max", 100 }
	};

	qsort(ns, count, sizeof(*ns), ascending);
	printf("%s (ms):", title);
	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		u64 nearest = ((count - 1) * points[i].percent + 50) / 100;

		printf("%s %s %.4f", i ? "," : "", points[i].name, (double)ns[nearest] / 1e6);
	}
	putchar('\n');
}

static int report(struct bench *bench)
{
	struct vneuron *machine = bench->inference.machine;
	struct drm_vneuron_device_info device;
	int count = vneuron_query(machine, 0, VNEURON_QUERY_DEVICE, &device, sizeof(device), 1);
	u64 sum_ns = 0;

	if (count < 0)
		return from_runtime(count);
	for (u64 i = 0; i < bench->runs; i++)
		sum_ns += bench->total_ns[i];
	printf("backend: %s, %s, %u thread%s\n", vneuron_backend(machine), device.isa,
	       device.threads, device.threads == 1 ? "" : "s");
	printf("runs: %llu, %.1f a second\n", bench->runs,
	       (double)bench->runs * 1e9 / (double)sum_ns);
	print_percentiles("latency", bench->total_ns, bench->runs);
	print_percentiles("on device", bench->device_ns, bench->runs);
	return 0;
}

static int benchmark(int argc, char **argv)
{
	static const struct option options[] = {
		INFERENCE_OPTIONS,
		SOURCE_OPTIONS,
		{ "runs", required_argument, NULL, 'n' },
		{},
	};
	static struct bench bench;
	int err = parse_options(argc, argv, "i:n:v", options, handle, &bench);

	bench.inference.zero_missing_inputs = true;
	if (!err)
		err = model_operand(argc, argv, &bench.inference.source.path);
	if (!err)
		err = inference_prepare(&bench.inference);
	if (!err)
		err = measure(&bench) ?: report(&bench);
	inference_finish(&bench.inference);
	free(bench.total_ns);
	free(bench.device_ns);
	return err;
}

const struct command bench_command = {
	.name = "bench",
	.summary = "measure a model's latency",
	.help = "Usage: vneuron bench MODEL [OPTION]...\n\n"
		"Runs a .vneff or .onnx model over and over, one execution at a time. The figures\n"
		"are this host's, and say nothing about a real Inferentia.\n\n"
		"  -n, --runs N           how many times (default: for three seconds, at least 10)\n"
		"  -i, --input NAME=FILE  an input; give all of them, or none for zeroes\n" SOURCE_HELP
			INFERENCE_HELP
		"\nExample: VNEURON_THREADS=1 vneuron bench resnet.onnx --dim batch=1\n",
	.run = benchmark,
};
