// SPDX-License-Identifier: MIT
#include "models.h"

#include <check.h>
#include <string.h>

#include "lib/programs.h"

struct port {
	const char *name;
	struct vneff_tensor tensor;
};

#define MAX_PORTS 3

/* With a @collective, that comes between two instructions. */
static struct vn_blob build_plan(struct vneff_info info, u64 scratch_size, const struct port *ports,
				 struct vneuron_instruction *instructions,
				 const struct vneff_step *collective)
{
	struct vneff_step steps[3] = {
		{ VNEFF_STEP_RUN, !!instructions }, [2] = { VNEFF_STEP_RUN, 1, 1 }
	};
	u32 count = !!instructions + !!collective, step_count = collective ? 3 : 1;
	struct vneff_tensor tensors[MAX_PORTS];
	char strings[1024] = "";
	struct vneff model = {
		.info = &info,
		.info_count = 1,
		ONE_RECORD(buckets, bucket_count, scratch_size, .step_count = step_count),
		.steps = steps,
		.step_count = step_count,
		.strings = strings,
		.strings_size = 1, /* the empty string, which every other name is */
		.tensors = tensors,
		.tensor_count = info.input_count + info.output_count,
		.instructions = instructions,
		.instruction_count = count,
		.labels = (u32[2]){},
		.label_count = count,
	};

	if (collective)
		steps[1] = *collective;
	for (u32 i = 0; i < model.tensor_count; i++) {
		size_t size = strlen(ports[i].name) + 1;

		ck_assert_uint_le(model.strings_size + size, sizeof(strings));
		tensors[i] = ports[i].tensor;
		tensors[i].name = model.strings_size;
		memcpy(strings + model.strings_size, ports[i].name, size);
		model.strings_size += size;
	}
	return vneff_bytes(&model, NULL);
}

static struct vn_blob build(struct vneff_info info, u64 scratch_size, const struct port *ports,
			    struct vneuron_instruction *instruction)
{
	return build_plan(info, scratch_size, ports, instruction, NULL);
}

static struct vneuron_operand operand(u16 port, u8 dtype, s32 stride)
{
	return (struct vneuron_operand){
		.slot = VNEFF_FIRST_TENSOR_SLOT + port,
		.dtype = dtype,
		.stride = { stride },
	};
}

static struct vn_blob subtraction(bool is_summed)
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
	struct vneuron_instruction copy = { VNEURON_OP_COPY, .rank = 1, .dim = { OPERAND_LENGTH },
					    .dst = subtract.dst };
	const struct vneff_step sum = { VNEFF_STEP_ALL_REDUCE, OPERAND_LENGTH,
					.collective = { .dtype = matrix.dtype, VNEURON_FN_ADD } };
	const struct vneff_info info = { .input_count = 2, .output_count = 1 };

	if (!is_summed)
		return build(info, 0, ports, &subtract);
	subtract.dst.slot = VNEFF_SLOT_SCRATCH;
	copy.src[0] = subtract.dst;
	return build_plan(info, OPERAND_SIZE, ports,
			  (struct vneuron_instruction[]){ subtract, copy }, &sum);
}

struct vn_blob subtraction_model(void)
{
	return subtraction(false);
}

struct vn_blob summed_subtraction_model(void)
{
	return subtraction(true);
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
	return build((struct vneff_info){ .input_count = 2, .output_count = 1 }, 0, ports, &gather);
}

struct vn_blob idle_model(const char *input, u32 dtype, u64 scratch_size)
{
	return build((struct vneff_info){ .input_count = 1 }, scratch_size,
		     &(struct port){ input, { .dtype = dtype } }, NULL);
}
