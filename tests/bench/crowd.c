// SPDX-License-Identifier: MIT
/*
 * crowd MODEL THREADS: threads share a model of one input and one output, each calling it
 * as fast as it can. Prints the process's CPU time for each inference, in nanoseconds.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/atomic.h"
#include "common/file.h"
#include "libvneuron/vneuron.h"

#define WARM_UP_US 100000
#define TIMED_US 400000

static struct vneuron *machine;
static struct vneuron_model *model;
static unsigned int core;
static pthread_barrier_t ready;
static atomic64_t inferences;

static void must_succeed(int err)
{
	if (!err)
		return;
	fprintf(stderr, "crowd: %s\n", vneuron_error());
	exit(EXIT_FAILURE);
}

static void *keep_calling(void *unused)
{
	struct vneuron_tensor *x, *y;

	must_succeed(vneuron_tensor_alloc(machine, core, VNEURON_ON_HOST,
					  vneuron_model_port(model, VNEURON_INPUT, 0)->size, &x));
	must_succeed(vneuron_tensor_alloc(machine, core, VNEURON_ON_HOST,
					  vneuron_model_port(model, VNEURON_OUTPUT, 0)->size, &y));
	pthread_barrier_wait(&ready);
	for (;;) {
		must_succeed(vneuron_run(model, &x, &y, NULL));
		atomic64_add(1, &inferences);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	struct vn_blob vneff;
	pthread_t thread;
	u64 cpu_ns, count;

	if (threads < 1 || vn_file_read(argv[1], &vneff)) {
		fputs("usage: crowd MODEL THREADS\n", stderr);
		return EXIT_FAILURE;
	}
	must_succeed(vneuron_open(&machine));
	must_succeed(vneuron_claim_any(machine, &core));
	must_succeed(vneuron_model_load(machine, core, vneff.data, vneff.size, &model));
	pthread_barrier_init(&ready, NULL, threads + 1);
	while (threads--)
		if (pthread_create(&thread, NULL, keep_calling, NULL))
			return EXIT_FAILURE;
	pthread_barrier_wait(&ready);

	usleep(WARM_UP_US);
	count = atomic64_read(&inferences);
	cpu_ns = vn_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	usleep(TIMED_US);
	cpu_ns = vn_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns;
	count = atomic64_read(&inferences) - count;
	printf("%llu\n", cpu_ns / max(count, 1ULL));
	return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
