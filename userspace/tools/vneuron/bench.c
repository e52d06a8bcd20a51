// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tools/vneuron/inference.h"
#include "tools/vneuron/subcommands.h"

#define MAX_RUNS 10000000
#define MIN_RUNS 10
#define MAX_IN_FLIGHT 1024
#define DEFAULT_NS (3 * NSEC_PER_SEC)

struct bench {
	struct inference inference;
	u64 wanted_runs; /* 0 for as many as fit in DEFAULT_NS */
	u64 in_flight;
	u64 runs;
	u64 elapsed_ns;
	u64 *total_ns;
	u64 *device_ns;
};

static int handle(void *context, int letter, char *argument)
{
	struct bench *bench = context;

	if (letter == 'n')
		return parse_count("--runs", argument, 1, MAX_RUNS, &bench->wanted_runs);
	if (letter == 'f')
		return parse_count("--in-flight", argument, 1, MAX_IN_FLIGHT, &bench->in_flight);
	return inference_option(&bench->inference, letter, argument);
}

static bool wants_more(const struct bench *bench, u64 started)
{
	if (bench->wanted_runs)
		return started < bench->wanted_runs;
	return started < MIN_RUNS || (bench->elapsed_ns < DEFAULT_NS && started < MAX_RUNS);
}

static int one_at_a_time(struct bench *bench, u64 start)
{
	int err = 0;

	for (; !err && wants_more(bench, bench->runs); bench->runs++) {
		struct drm_vneuron_completion completion = {};
		u64 before = bench->elapsed_ns;

		err = inference_run(&bench->inference, &completion);
		bench->elapsed_ns = vn_clock_ns(CLOCK_MONOTONIC) - start;
		bench->total_ns[bench->runs] = bench->elapsed_ns - before;
		bench->device_ns[bench->runs] = completion.device_ns;
	}
	return err;
}

/* Waits for the runs before @end, the last one first, so that the others need no system call. */
static int collect(struct bench *bench, struct vneuron_job **jobs, u64 end, u64 start, int err)
{
	for (u64 run = end; run-- > bench->runs;) {
		struct drm_vneuron_completion completion = {};
		int outcome = vneuron_wait(jobs[run % MAX_IN_FLIGHT], VNEURON_FOREVER, &completion);

		if (!err)
			err = from_runtime(outcome);
		if (run == end - 1)
			bench->elapsed_ns = vn_clock_ns(CLOCK_MONOTONIC) - start;
		bench->total_ns[run] = bench->elapsed_ns - bench->total_ns[run];
		bench->device_ns[run] = completion.device_ns;
	}
	bench->runs = end;
	return err;
}

/* Fills the queue, and refills it whenever half has drained. */
static int many_at_a_time(struct bench *bench, u64 start)
{
	struct inference *inference = &bench->inference;
	struct vneuron_job *jobs[MAX_IN_FLIGHT];
	u64 started = 0;
	int err = 0;

	while (!err && wants_more(bench, started)) {
		err = from_runtime(vneuron_submit_bucket(inference->model, inference->bucket,
							 inference->tensors[VNEURON_INPUT],
							 inference->tensors[VNEURON_OUTPUT], -1,
							 &jobs[started % MAX_IN_FLIGHT]));
		if (!err)
			bench->total_ns[started++] = bench->elapsed_ns;
		if (started - bench->runs == bench->in_flight)
			err = collect(bench, jobs, started - bench->in_flight / 2, start, err);
	}
	return collect(bench, jobs, started, start, err);
}

static int measure(struct bench *bench)
{
	/* The first run pays for cold caches and page faults, and is not counted. */
	int err = inference_run(&bench->inference, NULL);
	u64 start = vn_clock_ns(CLOCK_MONOTONIC);

	if (err)
		return err;
	bench->total_ns = calloc(bench->wanted_runs ?: MAX_RUNS, sizeof(u64));
	bench->device_ns = calloc(bench->wanted_runs ?: MAX_RUNS, sizeof(u64));
	if (!bench->total_ns || !bench->device_ns)
		return vn_out_of_memory();
	return bench->in_flight > 1 ? many_at_a_time(bench, start) : one_at_a_time(bench, start);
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

	if (count < 0)
		return from_runtime(count);
	printf("backend: %s, %s, %u thread%s\n", vneuron_backend(machine), device.isa,
	       device.threads, device.threads == 1 ? "" : "s");
	printf("runs: %llu, %.1f a second\n", bench->runs,
	       (double)bench->runs * 1e9 / (double)bench->elapsed_ns);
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
		{ "in-flight", required_argument, NULL, 'f' },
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
		err = measure(&bench);
	if (!err)
		err = report(&bench);
	inference_finish(&bench.inference);
	free(bench.total_ns);
	free(bench.device_ns);
	return err;
}

const struct command bench_command = {
	.name = "bench",
	.summary = "measure a model's latency",
	.help = "Usage: vneuron bench MODEL [OPTION]...\n\n"
		"Runs a .vneff or .onnx model over and over. The figures are this host's, and\n"
		"say nothing about a real Inferentia. Without inputs, it times the first bucket.\n\n"
		"  -n, --runs N           how many times (default: for three seconds, at least 10)\n"
		"  --in-flight N          keep up to N executions queued (default: 1)\n"
		"  -i, --input NAME=FILE  an input; give all of them, or none for zeroes\n" SOURCE_HELP
			INFERENCE_HELP
		"\nExample: VNEURON_THREADS=1 vneuron bench resnet.onnx --dim batch=1\n",
	.run = benchmark,
};
