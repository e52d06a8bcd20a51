// SPDX-License-Identifier: MIT
/*
 * Keeps a core busy with libvneuron: while it computes one input, this reads the next.
 * The model has one input and one output, whose raw bytes come and go on standard input
 * and output.
 *
 *	cc pipeline.c $(pkg-config --cflags --libs vneuron) -o pipeline \
 *		-Wl,-rpath,$(pkg-config --variable libdir vneuron)
 *	./pipeline MODEL.vneff <inputs >outputs
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vneuron/vneuron.h>

#define IN_FLIGHT 4

struct stage {
	struct vneuron_tensor *input, *output;
	struct vneuron_job *job;
};

static struct vneuron *machine;
static struct vneuron_model *model;
static unsigned int core;

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", vneuron_error());
}

static void load(const char *path)
{
	int fd = open(path, O_RDONLY);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
	void *vneff = size < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (vneff == MAP_FAILED)
		err(1, "cannot read %s", path);
	check(vneuron_model_load(machine, core, vneff, size, &model));
	munmap(vneff, size);
	close(fd);
}

static struct vneuron_tensor *allocate(enum vneuron_direction direction)
{
	struct vneuron_tensor *tensor;

	if (vneuron_model_port_count(model, direction) != 1)
		errx(1, "the model must have one input and one output");
	check(vneuron_tensor_alloc(machine, core, VNEURON_ON_HOST,
				   vneuron_model_port(model, direction, 0)->size, &tensor));
	return tensor;
}

/* Returns false at the end of the inputs. */
static bool start(struct stage *stage)
{
	size_t size = vneuron_tensor_size(stage->input);
	size_t got = fread(vneuron_tensor_data(stage->input), 1, size, stdin);

	if (!got)
		return false;
	if (got < size)
		errx(1, "the last input has %zu bytes, and the model needs %zu", got, size);
	check(vneuron_submit(model, &stage->input, &stage->output, &stage->job));
	return true;
}

static void finish(struct stage *stage)
{
	if (!stage->job)
		return;
	check(vneuron_wait(stage->job, VNEURON_FOREVER, NULL));
	stage->job = NULL;
	fwrite(vneuron_tensor_data(stage->output), 1, vneuron_tensor_size(stage->output), stdout);
}

int main(int argc, char **argv)
{
	struct stage stages[IN_FLIGHT] = {};
	unsigned int next = 0;

	if (argc != 2)
		errx(2, "usage: pipeline MODEL.vneff <inputs >outputs");
	check(vneuron_open(&machine));
	check(vneuron_claim_any(machine, &core));
	load(argv[1]);
	for (int i = 0; i < IN_FLIGHT; i++) {
		stages[i].input = allocate(VNEURON_INPUT);
		stages[i].output = allocate(VNEURON_OUTPUT);
	}

	while (start(&stages[next])) {
		next = (next + 1) % IN_FLIGHT;
		finish(&stages[next]);
	}
	for (int i = 0; i < IN_FLIGHT; i++) {
		struct stage *stage = &stages[(next + i) % IN_FLIGHT];

		finish(stage);
		vneuron_tensor_free(stage->input);
		vneuron_tensor_free(stage->output);
	}
	vneuron_model_unload(model);
	vneuron_close(machine);
	if (fflush(stdout) || ferror(stdout))
		err(1, "cannot write the outputs");
	return 0;
}
