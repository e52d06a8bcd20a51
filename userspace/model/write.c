// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "common/hugepages.h"
#include "model/format.h"

#define SECTION_ALIGN 8

struct vneff_writer {
	struct vneff_target target;
	u64 blocks;
	struct vneff_trailer sum;
	size_t filled;
	char block[VNEFF_BLOCK_SIZE];
};

struct head {
	struct vneff_header header;
	struct vneff_section sections[VNEFF_SECTION_KINDS];
};

static void note_needs(struct vneff *model)
{
	for (u32 i = 0; i < model->instruction_count; i++) {
		const struct vneuron_instruction *insn = &model->instructions[i];

		model->info->opcodes |= BIT_ULL(insn->opcode);
		for (u32 source = 0; source < VNEURON_MAX_SOURCES; source++)
			model->info->layouts |= BIT_ULL(insn->src[source].layout);
	}
}

static struct head lay_out(struct vneff *model)
{
	struct head head = { .header = { .prefix.version = VNEFF_VERSION,
					 .section_count = VNEFF_SECTION_KINDS } };
	u64 end = sizeof(head);

	for (u32 kind = 0; kind < VNEFF_SECTION_KINDS; kind++) {
		struct vneff_table table = vneff_table_of(model, kind);
		u64 size = *table.count * table.record_size;

		head.sections[kind] = (struct vneff_section){ kind, table.flags, end, size };
		end = round_up(end + size, SECTION_ALIGN);
	}
	memcpy(head.header.prefix.magic, VNEFF_MAGIC, sizeof(head.header.prefix.magic));
	head.header.weights_start = round_up(end, VNEFF_WEIGHTS_ALIGN);
	head.header.prefix.file_size = head.header.weights_start + model->weights_size +
				       sizeof(struct vneff_trailer);
	return head;
}

static int put(const struct vneff_writer *writer, const void *data, size_t size)
{
	struct vn_blob *memory = writer->target.memory;

	if (!memory)
		return vn_write_all(writer->target.fd, data, size);
	memcpy((char *)memory->data + memory->size, data, size);
	memory->size += size;
	return 0;
}

static int write_tables(struct vneff_writer *writer, struct vneff *model, const struct head *head)
{
	size_t size = head->header.weights_start, start = sizeof(struct vneff_prefix);
	char *bytes = calloc(1, size);
	int err;

	if (!bytes)
		return -ENOMEM;
	memcpy(bytes, head, sizeof(*head));
	for (u32 kind = 0; kind < VNEFF_SECTION_KINDS; kind++)
		if (head->sections[kind].size)
			memcpy(bytes + head->sections[kind].offset,
			       *vneff_table_of(model, kind).records, head->sections[kind].size);
	XXH128_canonicalFromHash((void *)(bytes + offsetof(struct vneff_prefix, checksum)),
				 XXH3_128bits(bytes + start, size - start));
	err = put(writer, bytes, size);
	free(bytes);
	return err;
}

int vneff_write_start(struct vneff_writer **writer, struct vneff_target target, struct vneff *model)
{
	struct head head = lay_out(model);

	*writer = calloc(1, sizeof(**writer));
	if (!*writer)
		return -ENOMEM;
	(*writer)->target = target;
	if (target.memory) {
		*target.memory = (struct vn_blob){ malloc(head.header.prefix.file_size) };
		if (!target.memory->data)
			return -ENOMEM;
		vn_prefer_hugepages(target.memory->data, head.header.prefix.file_size);
	}
	note_needs(model);
	return write_tables(*writer, model, &head);
}

static int write_block(struct vneff_writer *writer)
{
	size_t size = writer->filled;

	writer->filled = 0;
	vneff_add_block(&writer->sum, XXH3_128bits_withSeed(writer->block, size, writer->blocks++));
	return put(writer, writer->block, size);
}

int vneff_write_weights(struct vneff_writer *writer, const void *data, size_t size)
{
	int err = 0;

	for (size_t done = 0; done < size && !err;) {
		size_t part = min(size - done, sizeof(writer->block) - writer->filled);

		memcpy(writer->block + writer->filled, (const char *)data + done, part);
		writer->filled += part;
		done += part;
		if (writer->filled == sizeof(writer->block))
			err = write_block(writer);
	}
	return err;
}

int vneff_write_end(struct vneff_writer *writer, int err)
{
	if (!err && writer->filled)
		err = write_block(writer);
	if (!err)
		err = put(writer, &writer->sum, sizeof(writer->sum));
	free(writer);
	return err;
}
