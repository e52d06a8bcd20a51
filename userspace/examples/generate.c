// SPDX-License-Identifier: MIT
/*
 * Continues a text with libnrt, greedily. It takes and prints token ids.
 *
 *	vneuron compile model.onnx -o model.vneff --max-tokens 1024 --weights int8
 *	cc generate.c $(pkg-config --cflags --libs nrt) -o generate \
 *		-Wl,-rpath,$(pkg-config --variable libdir nrt)
 *	./generate model.vneff COUNT ID...
 */
#include <err.h>
#include <fcntl.h>
#include <nrt/nrt.h>
#include <nrt/nrt_experimental.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A decoder reads any power of two of tokens at once, up to this and to half of its room. */
#define MAX_CHUNK 128

struct decoder {
	nrt_model_t *model;
	float *logits;
	size_t vocabulary;
	int64_t past_length;
};

/* libnrt has already printed the cause. */
static void check(NRT_STATUS status)
{
	if (status != NRT_SUCCESS)
		errx(1, "%s", nrt_get_status_as_str(status));
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, NULL);
	return memory;
}

static void load(struct decoder *decoder, const char *path)
{
	nrt_tensor_info_array_t *ports;
	int fd = open(path, O_RDONLY);
	struct stat status;
	void *vneff;

	if (fd < 0 || fstat(fd, &status))
		err(1, "%s", path);
	vneff = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (vneff == MAP_FAILED)
		err(1, "%s", path);
	check(nrt_load(vneff, status.st_size, -1, 1, &decoder->model));
	munmap(vneff, status.st_size);
	close(fd);

	check(nrt_get_model_tensor_info(decoder->model, &ports));
	if (ports->tensor_count != 3 || strcmp(ports->tensor_array[1].name, "past_length") != 0)
		errx(1, "%s is no decoder; compile it with --max-tokens", path);
	decoder->vocabulary = ports->tensor_array[2].size / sizeof(float);
	decoder->logits = allocate(decoder->vocabulary, sizeof(float));
	nrt_free_model_tensor_info(ports);
}

static nrt_tensor_t *add_tensor(nrt_tensor_set_t *set, const char *name, void *data, size_t size)
{
	nrt_tensor_t *tensor;

	check(nrt_tensor_allocate_empty(name, &tensor));
	check(nrt_tensor_attach_buffer(tensor, data, size));
	check(nrt_add_tensor_to_tensor_set(set, name, tensor));
	return tensor;
}

/* The size of input_ids chooses the bucket. The cache stays on the device. */
static void step(struct decoder *decoder, int64_t *ids, size_t count)
{
	nrt_tensor_set_t *inputs, *outputs;
	nrt_tensor_t *tensors[3];

	check(nrt_allocate_tensor_set(&inputs));
	check(nrt_allocate_tensor_set(&outputs));
	tensors[0] = add_tensor(inputs, "input_ids", ids, count * sizeof(*ids));
	tensors[1] = add_tensor(inputs, "past_length", &decoder->past_length, sizeof(int64_t));
	tensors[2] = add_tensor(outputs, "logits", decoder->logits,
				decoder->vocabulary * sizeof(float));
	check(nrt_execute(decoder->model, inputs, outputs));
	decoder->past_length += (int64_t)count;

	for (int i = 0; i < 3; i++)
		nrt_tensor_free(&tensors[i]);
	nrt_destroy_tensor_set(&inputs);
	nrt_destroy_tensor_set(&outputs);
}

static void read_prompt(struct decoder *decoder, int64_t *ids, size_t count)
{
	size_t chunk = MAX_CHUNK;

	for (size_t done = 0; done < count; done += chunk) {
		while (chunk > 1 && (chunk > count - done || 2 * chunk > count))
			chunk /= 2;
		step(decoder, ids + done, chunk);
	}
}

static int64_t likeliest(const struct decoder *decoder)
{
	size_t best = 0;

	for (size_t token = 1; token < decoder->vocabulary; token++)
		best = decoder->logits[token] > decoder->logits[best] ? token : best;
	return (int64_t)best;
}

static int64_t number(const char *text)
{
	char *end;
	long long value = strtoll(text, &end, 10);

	if (end == text || *end || value < 0)
		errx(2, "'%s' is no whole number", text);
	return value;
}

int main(int argc, char **argv)
{
	struct decoder decoder = { 0 };
	int64_t *ids, count;

	if (argc < 4)
		errx(2, "usage: generate MODEL.vneff COUNT ID...");
	count = number(argv[2]);
	ids = allocate(argc - 3, sizeof(*ids));
	for (int i = 3; i < argc; i++)
		ids[i - 3] = number(argv[i]);

	check(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", ""));
	load(&decoder, argv[1]);
	read_prompt(&decoder, ids, argc - 3);
	while (count--) {
		int64_t token = likeliest(&decoder);

		printf("%lld%c", (long long)token, count ? ' ' : '\n');
		fflush(stdout);
		if (count)
			step(&decoder, &token, 1);
	}
	check(nrt_unload(decoder.model));
	nrt_close();

	free(decoder.logits);
	free(ids);
	return 0;
}
