// SPDX-License-Identifier: MIT
#include "programs.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "must.h"

#define FLOAT_ONE 0x3f800000

static struct vneuron_operand vector(u16 slot, u8 dtype)
{
	return (struct vneuron_operand){ .slot = slot, .dtype = dtype, .stride = { 1 } };
}

struct program doubling_program(void)
{
	struct vneuron_operand input = vector(SLOT_INPUT, VNEURON_DTYPE_FLOAT32);
	struct program program = { .count = 1 };

	program.slot_sizes[SLOT_INPUT] = BYTES;
	program.slot_sizes[SLOT_OUTPUT] = BYTES;
	program.instructions[0] = (struct vneuron_instruction){
		.opcode = VNEURON_OP_ELEMENTWISE,
		.function = VNEURON_FN_ADD,
		.rank = 1,
		.dim = { LENGTH },
		.dst = vector(SLOT_OUTPUT, VNEURON_DTYPE_FLOAT32),
		.src = { input, input },
	};
	return program;
}

struct program endless_program(void)
{
	struct program program = doubling_program();
	struct vneuron_instruction *repeat = &program.instructions[program.count++];

	*repeat = program.instructions[0];
	repeat->rank = 3;
	repeat->dim[1] = 1 << 20;
	repeat->dim[2] = 1 << 20;
	return program;
}

struct program lookup_program(void)
{
	struct vneuron_operand table = { .slot = SLOT_INPUT, .dtype = VNEURON_DTYPE_INT32 };
	struct program program = doubling_program();

	program.instructions[program.count++] = (struct vneuron_instruction){
		.opcode = VNEURON_OP_GATHER,
		.rank = 1,
		.dim = { LENGTH },
		.param.gather = { .extent = LENGTH, .stride = 1 },
		.dst = vector(SLOT_OUTPUT, VNEURON_DTYPE_INT32),
		.src = { table, vector(SLOT_INPUT, VNEURON_DTYPE_INT32) },
	};
	return program;
}

static struct vneuron_operand matrix(u16 slot, u32 rank, s32 width)
{
	struct vneuron_operand operand = { .slot = slot, .dtype = VNEURON_DTYPE_FLOAT32 };

	operand.stride[rank - 2] = width;
	operand.stride[rank - 1] = 1;
	return operand;
}

struct program dense_program(void)
{
	const u32 rows = 131, columns = 275, depth = 150;
	struct program program = { .count = 2 };

	program.slot_sizes[VNEFF_SLOT_CONSTANTS] = sizeof(float) * depth * columns;
	program.slot_sizes[VNEFF_SLOT_SCRATCH] = sizeof(float) * rows * columns;
	program.slot_sizes[SLOT_INPUT] = sizeof(float) * rows * depth;
	program.slot_sizes[SLOT_OUTPUT] = sizeof(float) * rows * columns;
	program.instructions[0] = (struct vneuron_instruction){
		.opcode = VNEURON_OP_MATMUL,
		.rank = 5,
		.dim = { 1, 1, rows, columns, depth },
		.param.matmul.scale = FLOAT_ONE,
		.dst = matrix(VNEFF_SLOT_SCRATCH, 4, columns),
		.src = { matrix(SLOT_INPUT, 4, depth), matrix(VNEFF_SLOT_CONSTANTS, 4, columns) },
	};
	program.instructions[1] = (struct vneuron_instruction){
		.opcode = VNEURON_OP_NORMALIZE,
		.function = VNEURON_NORM_SOFTMAX,
		.rank = 2,
		.dim = { rows, columns },
		.dst = matrix(SLOT_OUTPUT, 2, columns),
		.src = { matrix(VNEFF_SLOT_SCRATCH, 2, columns) },
	};
	return program;
}

static struct vneff_tensor port(u32 name, u64 size)
{
	return (struct vneff_tensor){ .name = name,
				      .dtype = VNEURON_DTYPE_FLOAT32,
				      .rank = 1,
				      .dim = { size / sizeof(float) } };
}

static void save(struct vneff_target target, struct vneff *model, const void *weights)
{
	struct vneff_writer *writer;

	must(!vneff_write_start(&writer, target, model));
	must(!vneff_write_end(writer, vneff_write_weights(writer, weights, model->weights_size)));
}

int vneff_descriptor(struct vneff *model, const void *weights)
{
	int fd = memfd_create("vneff", MFD_CLOEXEC);

	save((struct vneff_target){ fd }, model, weights);
	return fd;
}

struct vn_blob vneff_bytes(struct vneff *model, const void *weights)
{
	struct vn_blob file;

	save((struct vneff_target){ .memory = &file }, model, weights);
	return file;
}

struct vn_blob make_vneff(struct program program)
{
	char strings[] = "test\0x\0y\0first\0second";
	struct vneff_tensor ports[] = { port(5, program.slot_sizes[SLOT_INPUT]),
					port(7, program.slot_sizes[SLOT_OUTPUT]) };
	struct vneff model = {
		.weights_size = program.slot_sizes[VNEFF_SLOT_CONSTANTS],
		ONE_RECORD(info, info_count, .input_count = 1, .output_count = 1),
		ONE_RECORD(buckets, bucket_count, program.slot_sizes[VNEFF_SLOT_SCRATCH],
			   .step_count = 1),
		ONE_RECORD(steps, step_count, VNEFF_STEP_RUN, program.count),
		RECORDS(strings, strings_size, strings),
		RECORDS(tensors, tensor_count, ports),
		.instructions = program.instructions,
		.instruction_count = program.count,
		.labels = (u32[]){ 9, 15 },
		.label_count = program.count,
	};
	float *weights = calloc(1, model.weights_size + 1);
	struct vn_blob file;

	must(weights);
	fill_noise(weights, model.weights_size / sizeof(float));
	file = vneff_bytes(&model, weights);
	free(weights);
	return file;
}

void fill_ramp(float *values, size_t count, float start)
{
	for (size_t i = 0; i < count; i++)
		values[i] = start + (float)i;
}

void fill_noise(float *values, size_t count)
{
	u32 state = count;

	for (size_t i = 0; i < count; i++) {
		state = state * 1664525 + 1013904223;
		values[i] = (float)(s32)state * 0x1p-31f;
	}
}

bool is_doubled_ramp(const float *values, float start)
{
	for (size_t i = 0; i < LENGTH; i++)
		if (values[i] != 2 * (start + (float)i))
			return false;
	return true;
}
