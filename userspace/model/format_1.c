// SPDX-License-Identifier: MIT
/* Format 1, which release 0.1 wrote: one program, read as one bucket with a plan of one step. */
#include <assert.h>
#include <stdlib.h>

#include "model/format.h"

struct header {
	struct vneff_prefix prefix;
	u64 opcodes;
	u64 layouts;
	u64 weights_size;
	u64 scratch_size;
	u32 input_count;
	u32 output_count;
	u32 instruction_count;
	u32 strings_size;
	u32 name;
	u32 producer;
};

static_assert(sizeof(struct header) == 96, "this is part of the format");

static int read_tables(struct vneff *model, const struct vneff_file *file,
		       const struct header *header)
{
	const struct {
		u32 kind;
		u64 count;
	} sections[] = {
		{ VNEFF_TENSORS, (u64)header->input_count + header->output_count },
		{ VNEFF_INSTRUCTIONS, header->instruction_count },
		{ VNEFF_LABELS, header->instruction_count },
		{ VNEFF_STRINGS, header->strings_size },
	};
	u64 offset = sizeof(*header);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		struct vneff_table table = vneff_table_of(model, sections[i].kind);
		int err = vneff_read_table(table, file, offset, sections[i].count);

		if (err)
			return err;
		offset += sections[i].count * table.record_size;
	}
	model->weights_start = round_up(offset, VNEFF_WEIGHTS_ALIGN);
	model->weights_size = header->weights_size;
	if (model->weights_start > file->size ||
	    model->weights_size != file->size - model->weights_start)
		return vneff_contradiction();
	return 0;
}

static int make_plan(struct vneff *model, const struct header *header)
{
	model->info = malloc(sizeof(*model->info));
	model->buckets = malloc(sizeof(*model->buckets));
	model->steps = malloc(sizeof(*model->steps));
	if (!model->info || !model->buckets || !model->steps)
		return vn_out_of_memory();
	model->info_count = model->bucket_count = model->step_count = 1;

	*model->info = (struct vneff_info){
		.opcodes = header->opcodes,
		.layouts = header->layouts,
		.name = header->name,
		.producer = header->producer,
		.input_count = header->input_count,
		.output_count = header->output_count,
	};
	/* The last byte of the strings is an empty one. */
	*model->buckets = (struct vneff_bucket){
		.scratch_size = header->scratch_size,
		.name = header->strings_size - 1,
		.step_count = 1,
	};
	*model->steps = (struct vneff_step){ VNEFF_STEP_RUN, header->instruction_count };
	return 0;
}

int vneff_read_format_1(struct vneff *model, const struct vneff_file *file)
{
	struct header header;
	int err = vneff_verify_checksum(model, file, file->size);

	if (!err)
		err = vneff_read_at(file, 0, &header, sizeof(header));
	if (!err)
		err = read_tables(model, file, &header);
	if (!err)
		err = make_plan(model, &header);
	return err;
}
