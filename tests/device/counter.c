// SPDX-License-Identifier: MIT
#include "counter.h"

#include <unistd.h>

enum { SLOT_TOTAL = SLOTS, SLOT_LENDER };

#define FLAG 8

static struct vneuron_operand at(u16 slot)
{
	return (struct vneuron_operand){ .slot = slot, .dtype = VNEURON_DTYPE_INT32 };
}

static struct vneuron_instruction set(struct vneuron_operand dst, u16 function,
				      struct vneuron_operand a, struct vneuron_operand b)
{
	return (struct vneuron_instruction){ VNEURON_OP_ELEMENTWISE, 1,		 function,
					     .dim = { 1 },	     .dst = dst, .src = { a, b } };
}

int counter_file(const u8 *lender)
{
	const struct vneuron_operand flag = { FLAG, VNEFF_SLOT_SCRATCH, VNEURON_DTYPE_BOOL };
	const struct vneuron_operand one = at(lender ? SLOT_LENDER : VNEFF_SLOT_CONSTANTS);
	const struct vneuron_operand left = at(VNEFF_SLOT_SCRATCH), total = at(SLOT_TOTAL),
				     none = {};
	struct vneuron_instruction instructions[] = {
		set(left, VNEURON_FN_IDENTITY, at(SLOT_INPUT), none),
		set(flag, VNEURON_FN_IDENTITY, left, none),
		set(total, VNEURON_FN_ADD, total, one),
		set(left, VNEURON_FN_SUB, left, one),
		set(flag, VNEURON_FN_IDENTITY, left, none),
		set(at(SLOT_OUTPUT), VNEURON_FN_IDENTITY, total, none),
		set(at(SLOT_OUTPUT), VNEURON_FN_IDENTITY, total, none),
	};
	struct vneff_step steps[] = {
		{ VNEFF_STEP_RUN, 2, 0 }, { VNEFF_STEP_SKIP, 2, FLAG },
		{ VNEFF_STEP_RUN, 3, 2 }, { VNEFF_STEP_REPEAT, 1, FLAG },
		{ VNEFF_STEP_RUN, 1, 5 }, { VNEFF_STEP_RUN, 1, 6 },
	};
	char strings[] = "x\0y\0total\0next\0loop\0peek\0body";
	struct vneff_tensor tensors[] = {
		{ 0, VNEURON_DTYPE_INT32 },
		{ 2, VNEURON_DTYPE_INT32 },
		{ 0, VNEURON_DTYPE_INT32, 1, .dim = { 2 } },
		{ 2, VNEURON_DTYPE_INT32 },
	};
	struct vneff_bucket buckets[] = { { FLAG + 1, 15, 0, 5 }, { 0, 20, 5, 1 } };
	u32 labels[ARRAY_SIZE(instructions)] = { [2] = 25, 25, 25 };
	const s32 weight = 1;
	struct vneff model = {
		.weights_size = lender ? 0 : sizeof(weight),
		ONE_RECORD(info, info_count, .input_count = 1, .output_count = 1),
		ONE_RECORD(states, state_count, { 4, VNEURON_DTYPE_INT32 }, 10),
		RECORDS(strings, strings_size, strings),
		RECORDS(tensors, tensor_count, tensors),
		RECORDS(buckets, bucket_count, buckets),
		RECORDS(steps, step_count, steps),
		RECORDS(instructions, instruction_count, instructions),
		RECORDS(labels, label_count, labels),
	};

	if (lender) {
		memcpy(model.info->lender, lender, sizeof(model.info->lender));
		model.info->lender_size = sizeof(weight);
	}
	return vneff_descriptor(&model, &weight);
}

struct vneuron_model *load_counter(const struct vneuron_model *lender)
{
	int fd = counter_file(lender ? vneuron_model_uuid(lender) : NULL);
	struct vneuron_model *model;

	assert_done(vneuron_model_load_file(machine, 0, fd, lender, &model));
	close(fd);
	return model;
}

struct loaded counter_call(struct vneuron_model *model, int bucket, s32 turns)
{
	struct loaded call = {
		model,
		new_tensor(0, VNEURON_ON_HOST, (bucket == PEEK ? 2 : 1) * sizeof(s32)),
		new_tensor(0, VNEURON_ON_HOST, sizeof(s32)),
	};

	*(s32 *)vneuron_tensor_data(call.x) = turns;
	return call;
}

s32 result_of(struct loaded *call)
{
	return *(s32 *)vneuron_tensor_data(call->y);
}

void free_call(struct loaded *call)
{
	vneuron_tensor_free(call->x);
	vneuron_tensor_free(call->y);
}

s32 count(struct vneuron_model *model, int bucket, s32 turns)
{
	struct loaded call = counter_call(model, bucket, turns);
	s32 total;

	assert_done(run(&call));
	total = result_of(&call);
	free_call(&call);
	return total;
}
