// SPDX-License-Identifier: MIT
/*
 * Usage: million MODEL.vneff
 *
 * The model doubles 64 floats. This runs it a million times, loading it anew for each
 * thousand. After each tenth it prints the KiB of its heap, of its resident memory, and
 * of the kernel's slabs, vmalloc areas and page tables.
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "lib/programs.h"

static void run_thousand(const struct vn_blob *vneff)
{
	nrt_tensor_t *x, *y;
	nrt_tensor_set_t *inputs = set_of_one(0, "x", BYTES, &x);
	nrt_tensor_set_t *outputs = set_of_one(0, "y", BYTES, &y);
	nrt_model_t *model;

	must_succeed(nrt_load(vneff->data, vneff->size, 0, 1, &model));
	for (int i = 0; i < 1000; i++) {
		float values[LENGTH];

		fill_ramp(values, LENGTH, (float)i);
		must_succeed(nrt_tensor_write(x, values, 0, BYTES));
		must_succeed(nrt_execute(model, inputs, outputs));
		must_succeed(nrt_tensor_read(y, values, 0, BYTES));
		must_succeed(!is_doubled_ramp(values, (float)i));
	}
	must_succeed(nrt_unload(model));
	nrt_tensor_free(&x);
	nrt_tensor_free(&y);
	nrt_destroy_tensor_set(&inputs);
	nrt_destroy_tensor_set(&outputs);
}

static long kib_in(const char *path, const char *key)
{
	struct vn_blob text;
	const char *line;
	long kib;

	must_succeed(vn_file_read(path, &text));
	line = strstr(text.data, key);
	must_succeed(!line);
	kib = strtol(line + strlen(key), NULL, 10);
	free(text.data);
	return kib;
}

int main(int argc, char **argv)
{
	struct vn_blob vneff;

	must_succeed(argc != 2 || vn_file_read(argv[1], &vneff));
	/* A buffer would count as growth. */
	setvbuf(stdout, NULL, _IONBF, 0);
	must_succeed(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", ""));
	for (int thousand = 1; thousand <= 1000; thousand++) {
		run_thousand(&vneff);
		if (thousand % 100)
			continue;
		printf("%zu %ld %ld\n", mallinfo2().uordblks >> 10,
		       kib_in("/proc/self/status", "VmRSS:"),
		       kib_in("/proc/meminfo", "SUnreclaim:") +
			       kib_in("/proc/meminfo", "VmallocUsed:") +
			       kib_in("/proc/meminfo", "\nPageTables:"));
	}
	nrt_close();
	return 0;
}
