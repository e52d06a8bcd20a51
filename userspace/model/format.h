/* SPDX-License-Identifier: MIT */
/* How a .vneff is put together, for those that read and write one. */
#ifndef VN_VNEFF_FORMAT_H
#define VN_VNEFF_FORMAT_H

#include "common/error.h"
#include "model/hash.h"
#include "model/vneff.h"

/* As in PNG, the odd bytes show up a transfer in text mode. */
#define VNEFF_MAGIC "\x89VNEFF\r\n"
#define VNEFF_WEIGHTS_ALIGN 64
#define VNEFF_MAX_SECTIONS 256
/* No device has this much, and sums of such sizes cannot wrap. */
#define VNEFF_MAX_SIZE (1ULL << 48)

/* Every format starts so, which lets each release refuse a later one's files by their version. */
struct vneff_prefix {
	u8 magic[8];
	u32 version;
	u32 pad;
	u64 file_size;
	u8 checksum[16]; /* of what follows it: all in format 1, and up to the weights since */
};

struct vneff_header {
	struct vneff_prefix prefix;
	u64 weights_start;
	u32 section_count;
	u32 pad;
};

/* A reader that does not know the section may do without it. */
#define VNEFF_SECTION_OPTIONAL (1U << 0)

struct vneff_section {
	u32 kind;
	u32 flags;
	u64 offset;
	u64 size;
};

enum vneff_section_kind {
	VNEFF_INFO,
	VNEFF_STRINGS,
	VNEFF_TENSORS,
	VNEFF_STATES,
	VNEFF_BUCKETS,
	VNEFF_STEPS,
	VNEFF_INSTRUCTIONS,
	VNEFF_LABELS,
	VNEFF_CONSTANTS,
	VNEFF_SECTION_KINDS
};

/* The members of a struct vneff that hold one kind of section. */
struct vneff_table {
	void **records;
	u32 *count;
	size_t record_size;
	u32 flags;
};

struct vneff_table vneff_table_of(struct vneff *model, u32 kind);

/* The file's last bytes: the sums of the two halves of each block's hash. */
struct vneff_trailer {
	u64 low;
	u64 high;
};

static inline void vneff_add_block(struct vneff_trailer *sum, XXH128_hash_t hash)
{
	sum->low += hash.low64;
	sum->high += hash.high64;
}

#define vneff_damaged(what, ...)                                                \
	vn_fail(-EBADMSG,                                                       \
		"the model is " what "; copy it again, or make a new one with " \
		"'vneuron compile'",                                            \
		##__VA_ARGS__)
#define vneff_mismatch() vneff_damaged("damaged: its checksum does not match")
#define vneff_contradiction() vneff_damaged("damaged: its tables contradict each other")
#define vneff_too_new(what, ...)                                               \
	vn_fail(-EPROTONOSUPPORT,                                              \
		"the model has " what ", which vneuron " VNEURON_VERSION       \
		" does not know; upgrade vneuron, or compile the model again", \
		__VA_ARGS__)

int vneff_read_at(const struct vneff_file *file, u64 offset, void *data, size_t size);
/* Compares the prefix's checksum, which the model has as its id, with the file up to @end. */
int vneff_verify_checksum(const struct vneff *model, const struct vneff_file *file, u64 end);
/* Allocates the table and reads it. */
int vneff_read_table(struct vneff_table table, const struct vneff_file *file, u64 offset,
		     u64 count);
int vneff_read_format_1(struct vneff *model, const struct vneff_file *file);
/* Whatever a runtime relies on. */
int vneff_check_tables(const struct vneff *model);

#endif
