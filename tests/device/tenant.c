// SPDX-License-Identifier: MIT
/*
 * A known load for the tools to watch. MODEL has one input and one output.
 *
 *   tenant MODEL CORE...      holds the cores, and takes orders, one on each line
 *   tenant --churn N MODEL    forks N clients in turn, each for one inference on core 0
 *
 * An order is a number of inferences for each core, where -1 means until the next
 * order. Each is answered with the inferences and their running time in ns so far.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "libvneuron/vneuron.h"

#define MOST_CORES 64

struct seat {
	struct vneuron_model *model;
	struct vneuron_tensor *x;
	struct vneuron_tensor *y;
};

static struct vneuron *machine;
static struct vn_blob vneff;
static struct seat seats[MOST_CORES];
static int seat_count;
static u64 inferences, running_ns;

static void must_succeed(int err)
{
	if (!err)
		return;
	fprintf(stderr, "tenant: %s\n", vneuron_error());
	exit(EXIT_FAILURE);
}

static void take_seat(unsigned int core)
{
	struct seat *seat = &seats[seat_count++];

	must_succeed(vneuron_claim(machine, &core, 1));
	must_succeed(vneuron_model_load(machine, core, vneff.data, vneff.size, &seat->model));
	vneuron_model_check_nan(seat->model, true);
	must_succeed(vneuron_tensor_alloc(machine, core, VNEURON_ON_DEVICE,
					  vneuron_model_port(seat->model, VNEURON_INPUT, 0)->size,
					  &seat->x));
	must_succeed(vneuron_tensor_alloc(machine, core, VNEURON_ON_HOST,
					  vneuron_model_port(seat->model, VNEURON_OUTPUT, 0)->size,
					  &seat->y));
}

static void infer(void)
{
	for (struct seat *seat = seats; seat < seats + seat_count; seat++) {
		struct drm_vneuron_completion completion;
		int err = vneuron_run(seat->model, &seat->x, &seat->y, &completion);

		must_succeed(err == -EDOM ? 0 : err);
		running_ns += completion.device_ns;
		inferences++;
	}
}

static void take_orders(void)
{
	struct pollfd orders = { .fd = STDIN_FILENO, .events = POLLIN };
	char line[32];

	/* Or an order could wait in the buffer, where poll() does not look. */
	setvbuf(stdin, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		long count = strtol(line, NULL, 10);

		for (long done = 0; done < count; done++)
			infer();
		dprintf(STDOUT_FILENO, "%llu %llu\n", inferences, running_ns);
		while (count < 0 && !poll(&orders, 1, 0))
			infer();
	}
}

static int churn(long count)
{
	int status = 0;

	while (count-- && !status) {
		pid_t child = fork();

		if (!child) {
			must_succeed(vneuron_open(&machine));
			take_seat(0);
			infer();
			_exit(EXIT_SUCCESS);
		}
		if (child < 0 || waitpid(child, &status, 0) < 0)
			return EXIT_FAILURE;
	}
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	bool churning = argc == 4 && !strcmp(argv[1], "--churn");

	if (argc < 3 || argc > 2 + MOST_CORES || vn_file_read(argv[churning ? 3 : 1], &vneff)) {
		fputs("usage: tenant MODEL CORE..., or tenant --churn N MODEL\n", stderr);
		return EXIT_FAILURE;
	}
	if (churning)
		return churn(strtol(argv[2], NULL, 10));
	must_succeed(vneuron_open(&machine));
	for (int i = 2; i < argc; i++)
		take_seat(strtoul(argv[i], NULL, 10));
	take_orders();
	return EXIT_SUCCESS;
}
