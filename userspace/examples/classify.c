// SPDX-License-Identifier: MIT
/*
 * Classifies Fashion-MNIST images with libnrt. IMAGES holds 28x28 bytes for each
 * image, and LABELS one byte. scripts/demo makes all three files and runs this.
 *
 *	cc classify.c $(pkg-config --cflags --libs nrt) -o classify \
 *		-Wl,-rpath,$(pkg-config --variable libdir nrt)
 */
#include <err.h>
#include <nrt/nrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PIXELS = 28 * 28, CLASSES = 10, SHOWN = 16 };

static const char *const names[CLASSES] = {
	"T-shirt", "trouser", "pullover", "dress", "coat",
	"sandal",  "shirt",   "sneaker",  "bag",   "ankle boot",
};

/* libnrt has already printed the cause. */
static void check(NRT_STATUS status)
{
	if (status != NRT_SUCCESS)
		errx(1, "%s", nrt_get_status_as_str(status));
}

static unsigned char *read_file(const char *path, size_t *size)
{
	FILE *file = fopen(path, "rb");
	unsigned char *data;

	if (!file || fseek(file, 0, SEEK_END))
		err(1, "%s", path);
	*size = ftell(file);
	rewind(file);
	data = malloc(*size);
	if (!data || fread(data, 1, *size, file) != *size)
		err(1, "%s", path);
	fclose(file);
	return data;
}

static nrt_tensor_set_t *set_of_one(const char *name, size_t size, nrt_tensor_t **tensor)
{
	nrt_tensor_set_t *set;

	check(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_VIRTUAL, -1, size, name, tensor));
	check(nrt_allocate_tensor_set(&set));
	check(nrt_add_tensor_to_tensor_set(set, name, *tensor));
	return set;
}

static double milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void classify(nrt_model_t *model, const unsigned char *images, const unsigned char *labels,
		     size_t count)
{
	float pixels[PIXELS], odds[CLASSES];
	nrt_tensor_t *input, *output;
	nrt_tensor_set_t *inputs = set_of_one("image", sizeof(pixels), &input);
	nrt_tensor_set_t *outputs = set_of_one("probabilities", sizeof(odds), &output);
	double elapsed = 0, start;
	size_t right = 0;

	printf("image  predicted   sure  true\n");
	for (size_t i = 0; i < count; i++) {
		int best = 0;

		for (int p = 0; p < PIXELS; p++)
			pixels[p] = images[i * PIXELS + p] / 255.0f;
		start = milliseconds();
		check(nrt_tensor_write(input, pixels, 0, sizeof(pixels)));
		check(nrt_execute(model, inputs, outputs));
		check(nrt_tensor_read(output, odds, 0, sizeof(odds)));
		elapsed += milliseconds() - start;

		for (int c = 1; c < CLASSES; c++)
			best = odds[c] > odds[best] ? c : best;
		right += best == labels[i];
		if (i < SHOWN)
			printf("%5zu  %-10s  %3.0f%%  %s\n", i, names[best], odds[best] * 100,
			       labels[i] < CLASSES ? names[labels[i]] : "?");
	}
	printf("accuracy: %.1f%% (%zu of %zu)\n", 100.0 * right / count, right, count);
	printf("latency:  %.3f ms for each image, on average\n", elapsed / count);

	nrt_tensor_free(&input);
	nrt_tensor_free(&output);
	nrt_destroy_tensor_set(&inputs);
	nrt_destroy_tensor_set(&outputs);
}

int main(int argc, char **argv)
{
	size_t vneff_size, images_size, count;
	unsigned char *vneff, *images, *labels;
	nrt_model_t *model;

	if (argc != 4)
		errx(2, "usage: classify MODEL.vneff IMAGES LABELS");
	vneff = read_file(argv[1], &vneff_size);
	images = read_file(argv[2], &images_size);
	labels = read_file(argv[3], &count);
	if (!count || images_size != count * PIXELS)
		errx(1, "%s must hold %d bytes for each label in %s", argv[2], PIXELS, argv[3]);

	check(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", ""));
	check(nrt_load(vneff, vneff_size, -1, -1, &model));
	classify(model, images, labels, count);
	check(nrt_unload(model));
	nrt_close();

	free(vneff);
	free(images);
	free(labels);
	return 0;
}
