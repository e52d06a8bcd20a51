/* SPDX-License-Identifier: MIT */
/*
 * A compiled model: weights, and for each bucket a plan whose steps run programs.
 * docs/vneff.md describes the file, whose records these are. Every name is an
 * offset into the strings.
 */
#ifndef VN_VNEFF_H
#define VN_VNEFF_H

#include "common/file.h"
#include "vneuron_accel.h"

#define VNEFF_VERSION 2
#define VNEFF_MAX_RANK 8
#define VNEFF_MAX_BUCKETS 256
#define VNEFF_MAX_STAGES 64
/* Small enough to be still in the cache when it is checked, after it was copied. */
#define VNEFF_BLOCK_SIZE (128U << 10)
/* In all buckets together. Each may be a program, and so take one of the client's handles. */
#define VNEFF_MAX_STEPS 16384

/* The inputs follow these, then the outputs, the states, and last the lender's weights. */
enum { VNEFF_SLOT_CONSTANTS, VNEFF_SLOT_SCRATCH, VNEFF_FIRST_TENSOR_SLOT };
#define VNEFF_MAX_TENSORS (VNEURON_MAX_SLOTS - VNEFF_FIRST_TENSOR_SLOT)

struct vneff_info {
	u64 opcodes; /* a bit for each that the instructions use */
	u64 layouts;
	u32 name;
	u32 producer;
	u32 input_count;
	u32 output_count;
	u8 lender[16]; /* the id of the model whose weights it uses too, or zeroes */
	u64 lender_size;
};

/* Dense, in row-major order. */
struct vneff_tensor {
	u32 name;
	u32 dtype;
	u32 rank;
	u32 pad;
	u32 dim[VNEFF_MAX_RANK];
};

/* It has the name of the input that it stands for, and of the output that renews it. */
struct vneff_state {
	struct vneff_tensor tensor;
	u32 output;
	u32 pad;
};

struct vneff_bucket {
	u64 scratch_size;
	u32 name; /* such as "batch=1 sequence=128"; empty for a model's only one */
	u32 first_step;
	u32 step_count;
	u32 pad;
};

/**
 * enum vneff_step_kind - what a step of a plan does
 * @VNEFF_STEP_RUN: runs the program of `count` instructions from instruction `where` on
 * @VNEFF_STEP_SKIP: leaves out the next `count` steps, if byte `where` of the scratch is zero
 * @VNEFF_STEP_REPEAT: goes back by `count` steps, unless that byte is zero
 * @VNEFF_STEP_ALL_REDUCE: a collective on blocks of `count` elements, from `where` in the scratch
 * @VNEFF_STEP_ALL_GATHER: likewise
 * @VNEFF_STEP_REDUCE_SCATTER: likewise
 * @VNEFF_STEP_ALL_TO_ALL: likewise
 * @VNEFF_STEP_PASS: goes on on the next core, and takes the scratch from `where` on along
 * @VNEFF_STEP_KINDS: the first that needs a later runtime
 */
enum vneff_step_kind {
	VNEFF_STEP_RUN,
	VNEFF_STEP_SKIP,
	VNEFF_STEP_REPEAT,
	VNEFF_STEP_ALL_REDUCE,
	VNEFF_STEP_ALL_GATHER,
	VNEFF_STEP_REDUCE_SCATTER,
	VNEFF_STEP_ALL_TO_ALL,
	VNEFF_STEP_PASS,
	VNEFF_STEP_KINDS
};

struct vneff_collective {
	u64 result; /* in the scratch */
	u32 ranks; /* a name, such as "0,2,1,3": all groups' in a row. If it is empty, they count up */
	u16 group_size; /* an all-reduce has 0 for the whole world */
	u8 dtype;
	u8 function; /* of a reduction, or 0 */
};

struct vneff_step {
	u32 kind;
	u32 count;
	u64 where;
	union { /* zeroes for the other kinds */
		struct vneff_collective collective;
		struct {
			u64 size;	   /* of what it takes along */
			u64 weights_start; /* of the next stage, at the start of a block */
		} pass;
	};
};

static inline bool vneff_is_collective(const struct vneff_step *step)
{
	return step->kind >= VNEFF_STEP_ALL_REDUCE && step->kind <= VNEFF_STEP_ALL_TO_ALL;
}

/* What one core has of a model: all of it, unless that is a pipeline. */
struct vneff_stage {
	u32 first_step;
	u32 end_step;
	u64 weights_start;
	u64 weights_size;
};

/* Where the weights hold a constant. Equal keys mean equal bytes. Only the compiler cares. */
struct vneff_constant {
	u8 key[16];
	u64 offset;
	u64 size;
};

/* All of a model but the weights themselves. Each table is an allocation of its own. */
struct vneff {
	u32 version;
	u8 uuid[16];
	u64 weights_start;
	u64 weights_size;

	struct vneff_info *info;
	char *strings;
	struct vneff_tensor *tensors; /* for each bucket the inputs, then the outputs */
	struct vneff_state *states;
	struct vneff_bucket *buckets;
	struct vneff_step *steps;
	struct vneuron_instruction *instructions;
	u32 *labels; /* a name for each instruction */
	struct vneff_constant *constants;

	u32 info_count;
	u32 strings_size;
	u32 tensor_count;
	u32 state_count;
	u32 bucket_count;
	u32 step_count;
	u32 instruction_count;
	u32 label_count;
	u32 constant_count;
};

/* The bytes of a .vneff: in memory, or else in a file that can be read at any offset. */
struct vneff_file {
	const void *data;
	u64 size;
	int fd;
};

#define vneff_in_memory(data, size) ((struct vneff_file){ data, size, -1 })
int vneff_in_file(struct vneff_file *file, int fd);

/* Whether the bytes are, or were meant to be, a compiled model: ours or AWS's. */
bool vneff_recognise(const void *data, size_t size);
/*
 * Reads and checks the tables, of any format. The instructions are left to the device's
 * verifier. Fails with -EBADMSG for damage, and -EPROTONOSUPPORT for what needs another version.
 */
int vneff_read(struct vneff *model, const struct vneff_file *file);
/* Copies each stage's weights to its own @weights on up to @threads, and checks them. Or only checks. */
int vneff_read_weights(const struct vneff *model, const struct vneff_file *file,
		       void *const *weights, u32 threads);
int vneff_verify_weights(const struct vneff *model, const struct vneff_file *file);
/* Also after a failure. */
void vneff_free(struct vneff *model);

/* A file is written from front to back, so that it can go down a pipe. */
struct vneff_writer;

/* A descriptor, or else memory that the writer allocates and the caller frees, whatever happens. */
struct vneff_target {
	int fd;
	struct vn_blob *memory;
};

/*
 * These return an errno and leave no message. The first writes the tables, after noting in
 * them what the instructions need. All of model->weights_size must follow, in any pieces.
 */
int vneff_write_start(struct vneff_writer **writer, struct vneff_target target,
		      struct vneff *model);
int vneff_write_weights(struct vneff_writer *writer, const void *data, size_t size);
/* Frees @writer, which may be NULL. It completes the file unless @err, which it passes on. */
int vneff_write_end(struct vneff_writer *writer, int err);

static inline u32 vneff_port_count(const struct vneff *model)
{
	return model->info->input_count + model->info->output_count;
}

static inline const struct vneff_tensor *vneff_ports(const struct vneff *model, u32 bucket)
{
	return model->tensors + (size_t)bucket * vneff_port_count(model);
}

static inline bool vneff_borrows(const struct vneff *model)
{
	return memchr_inv(model->info->lender, 0, sizeof(model->info->lender));
}

static inline u32 vneff_slot_count(const struct vneff *model)
{
	return VNEFF_FIRST_TENSOR_SLOT + vneff_port_count(model) + model->state_count +
	       vneff_borrows(model);
}

/* Returns how many. @stages may be NULL. */
u32 vneff_stages(const struct vneff *model, struct vneff_stage *stages);
u64 vneff_tensor_size(const struct vneff_tensor *tensor);
bool vneff_same_type_and_shape(const struct vneff_tensor *a, const struct vneff_tensor *b);
/* Whether the two can share their state. */
bool vneff_same_states(const struct vneff *a, const struct vneff *b);
/* Fills in vneff_slot_count() sizes. */
void vneff_slot_sizes(const struct vneff *model, u32 bucket, u64 *sizes);

/* Device memory, in bytes. The buckets share one scratch, and a borrower its lender's state. */
u64 vneff_scratch_size(const struct vneff *model);
u64 vneff_state_size(const struct vneff *model);
u64 vneff_program_size(const struct vneff *model, const struct vneff_step *step);
u64 vneff_code_size(const struct vneff *model);
/* With each part rounded up, as the device counts it. */
u64 vneff_device_memory(const struct vneff *model);

#endif
