/* SPDX-License-Identifier: MIT */
/* A compiled model, in memory and as a .vneff file. docs/vneff.md describes the file. */
#ifndef VN_VNEFF_H
#define VN_VNEFF_H

#include "common/file.h"
#include "vneuron_accel.h"

#define VNEFF_VERSION 1
#define VNEFF_MAX_RANK 8

/* The inputs follow these, and then the outputs. */
enum {
	VNEFF_SLOT_CONSTANTS,
	VNEFF_SLOT_SCRATCH,
	VNEFF_FIRST_TENSOR_SLOT
};
#define VNEFF_MAX_TENSORS (VNEURON_MAX_SLOTS - VNEFF_FIRST_TENSOR_SLOT)

/* An input or an output: dense, in row-major order. */
struct vneff_tensor {
	u32 name; /* like every name here, an offset into the strings */
	u32 dtype;
	u32 rank;
	u32 pad;
	u32 dim[VNEFF_MAX_RANK];
};

struct vneff_header {
	u8 magic[8];
	u32 version;
	u32 pad;
	u64 file_size;
	u8 checksum[16]; /* of all that follows it */
	u64 opcodes;
	u64 layouts;
	u64 constants_size;
	u64 scratch_size;
	u32 input_count;
	u32 output_count;
	u32 instruction_count;
	u32 strings_size;
	u32 name;
	u32 producer;
};

/*
 * The sections of a file. They point into its bytes and are only as aligned as
 * those are: read them through the accessors, unless the bytes came from malloc().
 */
struct vneff {
	struct vneff_header header;
	void *tensors;
	void *instructions;
	void *labels; /* a name for each instruction */
	char *strings;
	void *constants;
};

/* Whether the bytes are, or were meant to be, a compiled model: ours or AWS's. */
bool vneff_recognise(const void *data, size_t size);
/* Fails with -EBADMSG for damage and -EPROTONOSUPPORT for another format or version. */
int vneff_parse(struct vneff *model, const void *data, size_t size);

/* Makes a zeroed file with the counts and sizes of model->header, for the caller to fill. */
int vneff_allocate(struct vneff *model, struct vn_blob *file);
/* Records what the instructions need, and writes the header. */
void vneff_seal(struct vneff *model, const struct vn_blob *file);

static inline u32 vneff_tensor_count(const struct vneff *model)
{
	return model->header.input_count + model->header.output_count;
}

struct vneff_tensor vneff_tensor(const struct vneff *model, u32 index);
u64 vneff_tensor_size(const struct vneff_tensor *tensor);
u32 vneff_label(const struct vneff *model, u32 instruction);
/* As the device counts it. */
u64 vneff_code_size(const struct vneff *model);
u64 vneff_device_memory(const struct vneff *model);

#endif
