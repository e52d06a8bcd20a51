// SPDX-License-Identifier: MIT
#include <string.h>

#include "compiler/lowering/lowering.h"

#define PRODUCER "vneuron " VNEURON_VERSION
/* Names come from the model. This keeps every offset within 32 bits. */
#define MAX_LABEL 1024

/* Adds a string and returns its offset. With no table yet, it only counts. */
static u32 add_string(struct vneff *file, const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);
	u32 offset = file->header.strings_size;

	if (file->strings)
		memcpy(file->strings + offset, text, length);
	file->header.strings_size += length + 1;
	return offset;
}

static struct vneff_tensor describe_port(const struct port *port, u32 name)
{
	struct vneff_tensor tensor = { name, dtype_of(port->value), rank_of(port->value) };

	for (u32 axis = 0; axis < tensor.rank; axis++)
		tensor.dim[axis] = shape_of(port->value)->dim[axis];
	return tensor;
}

/* Runs twice: to size the strings, and then to fill the file. */
static void write_names(const struct graph *graph, const char *name, struct vneff *file)
{
	struct vneff_tensor *tensors = file->tensors;
	u32 *labels = file->labels;

	file->header.strings_size = 0;
	file->header.name = add_string(file, name, MAX_LABEL);
	file->header.producer = add_string(file, PRODUCER, MAX_LABEL);
	for (u32 i = 0; i < graph->port_count; i++) {
		u32 offset = add_string(file, graph->ports[i].name, INT32_MAX);

		if (tensors)
			tensors[i] = describe_port(&graph->ports[i], offset);
	}
	for (const struct instruction *code = graph->code; code; code = code->next) {
		u32 offset = add_string(file, code->label, MAX_LABEL);

		if (labels)
			*labels++ = offset;
	}
}

void write_vneff(struct graph *graph, const char *name, struct vn_blob *blob)
{
	struct vneff file = { .header = {
				      .constants_size = graph->constants_size,
				      .scratch_size = graph->scratch_size,
				      .input_count = graph->input_count,
				      .output_count = graph->port_count - graph->input_count,
				      .instruction_count = graph->instruction_count,
			      } };
	struct vneuron_instruction *insn;

	if (graph->err)
		return;
	write_names(graph, name, &file);
	graph->err = vneff_allocate(&file, blob);
	if (graph->err)
		return;
	write_names(graph, name, &file);

	insn = file.instructions;
	for (const struct instruction *code = graph->code; code; code = code->next) {
		*insn++ = code->insn;
		for (int i = 0; i < OPERAND_COUNT; i++) {
			const struct storage *storage = code->storage[i];

			if (storage && storage->kind == STORAGE_CONSTANT &&
			    storage->last_use == code)
				memcpy((char *)file.constants + storage->offset, storage->data,
				       storage->size);
		}
	}
	vneff_seal(&file, blob);
}
