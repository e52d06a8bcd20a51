// SPDX-License-Identifier: MIT
#include "models.h"

#include <check.h>
#include <string.h>

struct port {
	const char *name;
	struct vneff_tensor tensor;
};

static struct vn_blob build(struct vneff_header header, const struct port *ports,
			    const struct vneuron_instruction *instruction)
{
	struct vneff model = { .header = header };
	u32 count = vneff_tensor_count(&model);
	struct vneff_tensor *tensors;
	struct vn_blob file;
	u32 at = 1; /* past the empty string, which every other name is */

	model.header.instruction_count = !!instruction;
	model.header.strings_size = at;
	for (u32 i = 0; i < count; i++)
		model.header.strings_size += strlen(ports[i].name) + 1;
	ck_assert_int_eq(vneff_allocate(&model, &file), 0);

	tensors = model.tensors;
	for (u32 i = 0; i < count; i++) {
		size_t size = strlen(ports[i].name) + 1;

		tensors[i] = ports[i].tensor;
		tensors[i].name = at;
		memcpy(model.strings + at, ports[i].name, size);
		at += size;
	}
	if (instruction)
		memcpy(model.instructions, instruction, sizeof(*instruction));
	vneff_seal(&model, &file);
	return file;
}

static struct vneuron_operand operand(u16 port, u8 dtype, s32 stride)
{
	return (struct vneuron_operand){
		.slot = VNEFF_FIRST_TENSOR_SLOT + port,
		.dtype = dtype,
		.stride = { stride },
	};
}

struct vn_blob subtraction_model(void)
{
	struct vneff_tensor matrix = { .dtype = VNEURON_DTYPE_FLOAT32, .rank = 2, .dim = { 2, 3 } };
	struct port ports[] = { { "a", matrix }, { "b", matrix }, { "difference", matrix } };
	struct vneuron_instruction subtract = {
		.opcode = VNEURON_OP_ELEMENTWISE,
		.function = VNEURON_FN_SUB,
		.rank = 1,
		.dim = { OPERAND_LENGTH },
		.src = { operand(0, matrix.dtype, 1), operand(1, matrix.dtype, 1) },
		.dst = operand(2, matrix.dtype, 1),
	};

	return build((struct vneff_header){ .input_count = 2, .output_count = 1 }, ports,
		     &subtract);
}

struct vn_blob lookup_model(void)
{
	struct port ports[] = {
		{ "table",
		  { .dtype = VNEURON_DTYPE_FLOAT32, .rank = 1, .dim = { OPERAND_LENGTH } } },
		{ "index", { .dtype = VNEURON_DTYPE_INT32 } },
		{ "value", { .dtype = VNEURON_DTYPE_FLOAT32 } },
	};
	struct vneuron_instruction gather = {
		.opcode = VNEURON_OP_GATHER,
		.rank = 1,
		.dim = { 1 },
		.src = { operand(0, VNEURON_DTYPE_FLOAT32, 0), operand(1, VNEURON_DTYPE_INT32, 0) },
		.dst = operand(2, VNEURON_DTYPE_FLOAT32, 1),
	};

	gather.param.gather = (struct vneuron_gather){ .extent = OPERAND_LENGTH, .stride = 1 };
	return build((struct vneff_header){ .input_count = 2, .output_count = 1 }, ports, &gather);
}

struct vn_blob idle_model(const char *input, u32 dtype, u64 scratch_size)
{
	struct vneff_header header = { .input_count = 1, .scratch_size = scratch_size };

	return build(header, &(struct port){ input, { .dtype = dtype } }, NULL);
}
