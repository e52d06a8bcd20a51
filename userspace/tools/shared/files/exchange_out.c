// SPDX-License-Identifier: MIT
/* Saving the outputs, or showing them. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "tools/shared/command.h"
#include "tools/shared/files/exchange.h"

#define SHOWN_ELEMENTS 10

/* Stages file @first, and with it any later ones that go to the same archive. */
static int stage_file(const struct side *outputs, const struct tensor_file *first,
		      struct vn_staged_file *staged)
{
	static struct array_to_save arrays[VNEFF_MAX_TENSORS];
	void *converted[VNEFF_MAX_TENSORS] = {};
	unsigned int count = 0;
	int err = 0;

	for (const struct tensor_file *file = outputs->files;
	     file < outputs->files + outputs->file_count && !err; file++) {
		const struct vneuron_port *port = outputs->ports[file->index];

		if (strcmp(file->path, first->path) != 0)
			continue;
		if (file < first)
			return 0;
		arrays[count] = (struct array_to_save){ port, outputs->data[file->index],
							npy_type_for(port->dtype),
							vneuron_dtype_size(port->dtype),
							port->size };
		if (outputs->stands_for[file->index]) {
			err = array_as_declared(&arrays[count], outputs->stands_for[file->index]);
			converted[count] = arrays[count].data;
		}
		count++;
	}
	err = err ?: arrays_stage(staged, first->path, arrays, count);
	while (count--)
		free(converted[count]);
	return err;
}

/* Each staged file takes a descriptor, and a model can have more outputs than the usual limit. */
static void allow_most_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int exchange_save(const struct exchange *exchange, int (*last_step)(void *context), void *context)
{
	static struct vn_staged_file staged[VNEFF_MAX_TENSORS];
	const struct side *outputs = &exchange->sides[VNEURON_OUTPUT];
	int err = 0;

	allow_most_descriptors();
	for (unsigned int i = 0; i < outputs->file_count && !err; i++)
		err = stage_file(outputs, &outputs->files[i], &staged[i]);
	if (!err && last_step)
		err = last_step(context);
	for (unsigned int i = 0; i < outputs->file_count; i++) {
		if (!err)
			err = vn_file_commit(&staged[i]);
		vn_file_discard(&staged[i]);
	}
	return err;
}

static void print_element(const void *data, u32 dtype, const char *stands_for, size_t index)
{
	switch (dtype) {
	case VNEURON_DTYPE_FLOAT32:
		printf(" %.6g", ((const float *)data)[index]);
		break;
	case VNEURON_DTYPE_INT64:
		printf(stands_for ? " %llu" : " %lld", ((const s64 *)data)[index]);
		break;
	case VNEURON_DTYPE_INT32:
		printf(" %d", ((const s32 *)data)[index]);
		break;
	case VNEURON_DTYPE_INT8:
		printf(" %d", ((const s8 *)data)[index]);
		break;
	case VNEURON_DTYPE_FLOAT16:
	case VNEURON_DTYPE_BFLOAT16:
		printf(" %.5g", vn_real_of((const u16 *)data + index, dtype));
		break;
	default:
		printf(" %u", ((const u8 *)data)[index]);
	}
}

void exchange_print(const struct exchange *exchange)
{
	const struct side *outputs = &exchange->sides[VNEURON_OUTPUT];

	for (unsigned int i = 0; i < outputs->port_count; i++) {
		const struct vneuron_port *port = outputs->ports[i];
		size_t count = 1;

		if (!outputs->data[i])
			continue;
		for (u32 axis = 0; axis < port->rank; axis++)
			count *= port->shape[axis];
		vn_print_escaped(stdout, port->name);
		printf(": %s %s:", outputs->stands_for[i] ?: vn_dtype_name(port->dtype),
		       vn_shape_text(port->rank, port->shape).s);
		for (size_t at = 0; at < min_t(size_t, count, SHOWN_ELEMENTS); at++)
			print_element(outputs->data[i], port->dtype, outputs->stands_for[i], at);
		puts(count > SHOWN_ELEMENTS ? " ..." : "");
	}
}
