// SPDX-License-Identifier: MIT
/* What the readers of all formats build on. */
#include "model/format.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");
static_assert(sizeof(struct vneff_header) == 56 && sizeof(struct vneff_section) == 24 &&
		      sizeof(struct vneff_info) == 56 && sizeof(struct vneff_tensor) == 48 &&
		      sizeof(struct vneff_state) == 56 && sizeof(struct vneff_bucket) == 24 &&
		      sizeof(struct vneff_step) == 32 && sizeof(struct vneff_constant) == 32,
	      "these are part of the format");

#define TABLE(records, count, flags)                                                    \
	{                                                                               \
		(void **)&model->records, &model->count, sizeof(*model->records), flags \
	}

struct vneff_table vneff_table_of(struct vneff *model, u32 kind)
{
	const struct vneff_table tables[VNEFF_SECTION_KINDS] = {
		[VNEFF_INFO] = TABLE(info, info_count, 0),
		[VNEFF_STRINGS] = TABLE(strings, strings_size, 0),
		[VNEFF_TENSORS] = TABLE(tensors, tensor_count, 0),
		[VNEFF_STATES] = TABLE(states, state_count, 0),
		[VNEFF_BUCKETS] = TABLE(buckets, bucket_count, 0),
		[VNEFF_STEPS] = TABLE(steps, step_count, 0),
		[VNEFF_INSTRUCTIONS] = TABLE(instructions, instruction_count, 0),
		[VNEFF_LABELS] = TABLE(labels, label_count, 0),
		[VNEFF_CONSTANTS] = TABLE(constants, constant_count, VNEFF_SECTION_OPTIONAL),
	};

	return tables[kind];
}

void vneff_free(struct vneff *model)
{
	for (u32 kind = 0; kind < VNEFF_SECTION_KINDS; kind++)
		free(*vneff_table_of(model, kind).records);
	*model = (struct vneff){};
}

int vneff_read_at(const struct vneff_file *file, u64 offset, void *data, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		return vneff_damaged("truncated");
	if (file->fd < 0) {
		memcpy(data, (const char *)file->data + offset, size);
		return 0;
	}
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(file->fd, (char *)data + done, size - done, (off_t)(offset + done)));

		if (got < 0)
			return vn_fail(-EIO, "cannot read the model: %m");
		if (!got)
			return vneff_damaged("truncated: it shrank while it was read");
		done += got;
	}
	return 0;
}

static int hash_up_to(XXH3_state_t *state, const struct vneff_file *file, u64 end)
{
	char piece[16384];

	XXH3_128bits_reset(state);
	for (u64 at = sizeof(struct vneff_prefix); at < end; at += sizeof(piece)) {
		size_t size = min_t(u64, sizeof(piece), end - at);
		int err = vneff_read_at(file, at, piece, size);

		if (err)
			return err;
		XXH3_128bits_update(state, piece, size);
	}
	return 0;
}

int vneff_verify_checksum(const struct vneff *model, const struct vneff_file *file, u64 end)
{
	XXH3_state_t *state = XXH3_createState();
	XXH128_canonical_t found;
	int err;

	if (!state)
		return vn_out_of_memory();
	err = hash_up_to(state, file, end);
	XXH128_canonicalFromHash(&found, XXH3_128bits_digest(state));
	XXH3_freeState(state);
	if (!err && memcmp(found.digest, model->uuid, sizeof(model->uuid)) != 0)
		return vneff_mismatch();
	return err;
}

int vneff_read_table(struct vneff_table table, const struct vneff_file *file, u64 offset, u64 count)
{
	if (*table.records || count > UINT32_MAX || offset > file->size ||
	    count * table.record_size > file->size - offset)
		return vneff_contradiction();
	*table.records = malloc(count * table.record_size + 1);
	if (!*table.records)
		return vn_out_of_memory();
	*table.count = count;
	return vneff_read_at(file, offset, *table.records, count * table.record_size);
}
