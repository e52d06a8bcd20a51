// SPDX-License-Identifier: MIT
/* The verifier's refusals. rig_run() tries slots one byte short for every instruction it runs. */
#include "build.h"

#define MUTANTS 20000

/* One field of an opcode's sample, set to a value that must be refused. */
struct defect {
	const char *name;
	size_t offset;
	size_t size;
	s64 value;
	u32 opcode;
	enum vneuron_reject reject;
};

#define DEFECT(op, field, bad, reason)                                                             \
	{                                                                                          \
#op " with " #field " = " #bad, offsetof(struct vneuron_instruction, field),       \
			sizeof(((struct vneuron_instruction *)NULL)->field), bad, VNEURON_OP_##op, \
			VNEURON_REJECT_##reason                                                    \
	}

#define VNEURON_OP_HALVES SAMPLE_HALVES
#define VNEURON_OP_BLOCKS SAMPLE_BLOCKS
#define VNEURON_OP_CACHE SAMPLE_CACHE
#define VNEURON_OP_BYTE_CONV SAMPLE_BYTE_CONV
#define VNEURON_OP_BYTE_DEPTHWISE SAMPLE_BYTE_DEPTHWISE

static const struct defect defects[] = {
	DEFECT(COPY, opcode, 0, OPCODE),
	DEFECT(COPY, opcode, 255, OPCODE),

	DEFECT(COPY, function, VNEURON_FN_NEG, FUNCTION),
	DEFECT(GATHER, function, VNEURON_FN_NEG, FUNCTION),
	DEFECT(ELEMENTWISE, function, 63, FUNCTION),
	DEFECT(ELEMENTWISE, function, 0xffff, FUNCTION),
	DEFECT(REDUCE, function, VNEURON_FN_SUB, FUNCTION),
	DEFECT(NORMALIZE, function, VNEURON_NORM_RMS + 1, FUNCTION),
	DEFECT(MATMUL, function, VNEURON_FN_ADD, FUNCTION),
	DEFECT(CONV, function, VNEURON_FN_SELECT, FUNCTION),
	DEFECT(CONV, function, VNEURON_FN_MUL, FUNCTION),
	DEFECT(DEPTHWISE, function, VNEURON_FN_MUL, FUNCTION),
	DEFECT(ATTENTION, function, VNEURON_NORM_LOG_SOFTMAX, FUNCTION),
	DEFECT(POOL, function, VNEURON_FN_MIN, FUNCTION),
	DEFECT(SPREAD, function, VNEURON_FN_CLIP, FUNCTION),
	DEFECT(COLLECT, function, VNEURON_FN_TANH, FUNCTION),

	DEFECT(COPY, flags, 1, RESERVED),
	DEFECT(COPY, dim[3], 1, RESERVED),
	DEFECT(COPY, param.raw[0], 1, RESERVED),
	DEFECT(COPY, dst.pad, 1, RESERVED),
	DEFECT(COPY, src[0].stride[3], 1, RESERVED),
	DEFECT(COPY, src[1].dtype, VNEURON_DTYPE_FLOAT32, RESERVED),
	DEFECT(COPY, src[3].stride[5], 1, RESERVED),
	DEFECT(ELEMENTWISE, param.scalars.beta, 1, RESERVED),
	DEFECT(ELEMENTWISE, function, VNEURON_FN_ADD, RESERVED),
	DEFECT(REDUCE, dst.stride[2], 1, RESERVED),
	DEFECT(NORMALIZE, param.scalars.beta, 1, RESERVED),
	DEFECT(NORMALIZE, function, VNEURON_NORM_SOFTMAX, RESERVED),
	DEFECT(MATMUL, param.matmul.scalars.alpha, 1, RESERVED),
	DEFECT(MATMUL, src[2].dtype, VNEURON_DTYPE_NONE, RESERVED),
	DEFECT(CONV, src[1].stride[1], 1, RESERVED),
	DEFECT(HALVES, flags, VNEURON_ROUND_TO_BYTES, RESERVED),
	DEFECT(HALVES, src[1].blocks.depth, 32, RESERVED),
	DEFECT(BLOCKS, flags, VNEURON_DOT_BYTES, RESERVED),
	DEFECT(MATMUL, flags, 33, RESERVED),
	DEFECT(DEPTHWISE, flags, VNEURON_ROUND_TO_FLOAT16, RESERVED),
	DEFECT(ATTENTION, flags, VNEURON_ROUND_TO_BYTES, RESERVED),
	DEFECT(CONV, param.byte_conv.zero_point, 1, RESERVED),
	DEFECT(DEPTHWISE, param.byte_conv.steps.beta, 1, RESERVED),
	DEFECT(BYTE_CONV, function, VNEURON_FN_TANH, FUNCTION),
	DEFECT(BYTE_CONV, flags, 0, DTYPE),
	DEFECT(BYTE_CONV, dst.dtype, VNEURON_DTYPE_INT8, DTYPE),
	DEFECT(BYTE_CONV, src[0].dtype, VNEURON_DTYPE_FLOAT32, DTYPE),
	DEFECT(BYTE_CONV, src[2].dtype, VNEURON_DTYPE_NONE, DTYPE),
	DEFECT(BYTE_CONV, src[3].dtype, VNEURON_DTYPE_INT32, DTYPE),
	DEFECT(BYTE_CONV, src[1].layout, VNEURON_LAYOUT_HALF_PANELS, LAYOUT),
	DEFECT(BYTE_CONV, src[2].stride[0], 39, BOUNDS),
	DEFECT(BYTE_CONV, dst.dtype, VNEURON_DTYPE_FLOAT32, BOUNDS),
	DEFECT(BYTE_DEPTHWISE, function, VNEURON_FN_TANH, FUNCTION),
	DEFECT(BYTE_DEPTHWISE, src[2].dtype, VNEURON_DTYPE_NONE, DTYPE),
	DEFECT(BYTE_DEPTHWISE, src[3].dtype, VNEURON_DTYPE_NONE, DTYPE),
	DEFECT(BYTE_DEPTHWISE, dst.dtype, VNEURON_DTYPE_INT32, DTYPE),
	DEFECT(CACHE, src[3].stride[2], 1, RESERVED),
	DEFECT(ATTENTION, param.raw[5], 1, RESERVED),
	DEFECT(CONV, param.raw[21], 1, RESERVED),
	DEFECT(COLLECT, param.winograd.pad[1], 1, RESERVED),

	DEFECT(COPY, rank, 0, SHAPE),
	DEFECT(COPY, rank, VNEURON_MAX_RANK + 1, SHAPE),
	DEFECT(COPY, dim[1], 0, SHAPE),
	DEFECT(COPY, dim[1], VNEURON_MAX_DIM + 1, SHAPE),
	DEFECT(GATHER, param.gather.extent, 0, SHAPE),
	DEFECT(REDUCE, dim[2], VNEURON_MAX_DEPTH + 1, SHAPE),
	DEFECT(NORMALIZE, dim[2], VNEURON_MAX_DEPTH + 1, SHAPE),
	DEFECT(MATMUL, rank, 4, SHAPE),
	DEFECT(MATMUL, dim[4], VNEURON_MAX_DEPTH + 1, SHAPE),
	DEFECT(CONV, param.conv.window[0].input, 0, SHAPE),
	DEFECT(CONV, param.conv.window[1].size, 0, SHAPE),
	DEFECT(CONV, param.conv.window[1].size, VNEURON_MAX_DEPTH / 8, SHAPE),
	DEFECT(POOL, param.pool[0].stride, 0, SHAPE),
	DEFECT(POOL, param.pool[1].dilation, 0, SHAPE),
	DEFECT(POOL, param.pool[1].pad, VNEURON_MAX_DIM + 1, SHAPE),
	/* Three times this wraps to 2. */
	DEFECT(POOL, param.pool[0].size, 0x55555556, SHAPE),
	DEFECT(DEPTHWISE, param.conv.window[0].size, 43, SHAPE),
	DEFECT(ATTENTION, param.attention.width, 0, SHAPE),
	DEFECT(ATTENTION, param.attention.width, VNEURON_MAX_HEAD_WIDTH + 1, SHAPE),
	DEFECT(ATTENTION, dim[4], VNEURON_MAX_DEPTH + 1, SHAPE),
	DEFECT(SPREAD, param.winograd.tile, 3, SHAPE),
	DEFECT(COLLECT, param.winograd.size[0], 0, SHAPE),

	DEFECT(COPY, dst.dtype, VNEURON_DTYPE_INT32, DTYPE),
	DEFECT(ELEMENTWISE, dst.dtype, VNEURON_DTYPE_BOOL + 1, DTYPE),
	DEFECT(ELEMENTWISE, src[2].dtype, VNEURON_DTYPE_NONE, DTYPE),
	DEFECT(GATHER, src[0].dtype, VNEURON_DTYPE_INT32, DTYPE),
	DEFECT(GATHER, src[1].dtype, VNEURON_DTYPE_INT8, DTYPE),
	DEFECT(NORMALIZE, src[1].dtype, VNEURON_DTYPE_FLOAT16, DTYPE),
	DEFECT(MATMUL, src[1].dtype, VNEURON_DTYPE_INT32, DTYPE),
	DEFECT(HALVES, src[1].dtype, VNEURON_DTYPE_FLOAT32, DTYPE),
	DEFECT(HALVES, src[1].layout, VNEURON_LAYOUT_PANELS, DTYPE),
	DEFECT(BLOCKS, src[1].dtype, VNEURON_DTYPE_UINT8, DTYPE),
	DEFECT(CACHE, src[3].dtype, VNEURON_DTYPE_INT64, DTYPE),
	DEFECT(CONV, src[3].dtype, VNEURON_DTYPE_INT8, DTYPE),
	DEFECT(POOL, dst.dtype, VNEURON_DTYPE_BFLOAT16, DTYPE),

	DEFECT(COPY, src[0].offset, 2, LAYOUT),
	DEFECT(COPY, src[0].layout, VNEURON_LAYOUT_PANELS, LAYOUT),
	DEFECT(GATHER, src[0].layout, VNEURON_LAYOUT_PANELS, LAYOUT),
	DEFECT(NORMALIZE, src[0].stride[2], 0, LAYOUT),
	DEFECT(MATMUL, src[0].layout, VNEURON_LAYOUT_PANELS, LAYOUT),
	DEFECT(MATMUL, src[1].layout, 255, LAYOUT),
	DEFECT(MATMUL, dst.stride[3], 0, LAYOUT),
	DEFECT(MATMUL, src[2].stride[0], 0, LAYOUT),
	DEFECT(MATMUL, src[3].stride[3], 0, LAYOUT),
	DEFECT(CONV, src[0].stride[3], 0, LAYOUT),
	DEFECT(CONV, src[1].layout, VNEURON_LAYOUT_STRIDED, LAYOUT),
	DEFECT(CONV, src[1].layout, VNEURON_LAYOUT_BLOCKS, LAYOUT),
	DEFECT(HALVES, src[0].stride[3], 0, LAYOUT),
	DEFECT(BLOCKS, src[1].blocks.depth, 0, LAYOUT),
	DEFECT(BLOCKS, src[1].blocks.depth, 16, LAYOUT),
	DEFECT(BLOCKS, src[1].blocks.depth, 96, LAYOUT),
	DEFECT(BLOCKS, src[1].blocks.bits, 2, LAYOUT),
	DEFECT(BLOCKS, src[1].blocks.has_zero_points, 2, LAYOUT),
	DEFECT(CACHE, src[1].layout, VNEURON_LAYOUT_BLOCKS, LAYOUT),
	DEFECT(ATTENTION, src[3].stride[4], 0, LAYOUT),
	DEFECT(POOL, src[0].stride[3], 0, LAYOUT),

	DEFECT(COPY, dst.slot, OPERANDS, BOUNDS),
	DEFECT(COPY, src[0].slot, SRC3, BOUNDS),
	DEFECT(COPY, dst.offset, 4, BOUNDS),
	DEFECT(COPY, dst.offset, -4, BOUNDS),
	DEFECT(COPY, dst.offset, S64_MIN, BOUNDS),
	DEFECT(COPY, src[0].stride[0], S32_MAX, BOUNDS),
	DEFECT(COPY, src[0].stride[0], S32_MIN, BOUNDS),
	DEFECT(COPY, src[0].stride[2], -1, BOUNDS),
	DEFECT(GATHER, param.gather.extent, 5, BOUNDS),
	DEFECT(GATHER, param.gather.stride, -1, BOUNDS),
	DEFECT(CONV, param.conv.window[1].input, 6, BOUNDS),
	DEFECT(CONV, param.conv.window[0].size, 4, BOUNDS),
	DEFECT(POOL, param.pool[0].input, 6, BOUNDS),
	DEFECT(DEPTHWISE, param.conv.window[0].size, 4, BOUNDS),
	DEFECT(BLOCKS, src[1].blocks.bits, 8, BOUNDS),
	DEFECT(BLOCKS, src[1].blocks.depth, 32, BOUNDS),
	DEFECT(CACHE, dim[4], 20, BOUNDS),
	DEFECT(ATTENTION, param.attention.width, 8, BOUNDS),
	DEFECT(SPREAD, dim[1], 3, BOUNDS),
	DEFECT(COLLECT, param.winograd.size[1], 7, BOUNDS),
};

START_TEST(each_defect_has_its_reason)
{
	for (const struct defect *defect = defects; defect < defects + ARRAY_SIZE(defects);
	     defect++) {
		enum vneuron_reject reject;
		struct vn_step step;
		struct rig rig;

		build_sample(&rig, defect->opcode, false);
		ck_assert_int_eq(rig_prepare(&rig, &step), VNEURON_REJECT_NONE);
		memcpy((u8 *)&rig.insn + defect->offset, &defect->value, defect->size);
		reject = rig_prepare(&rig, &step);
		ck_assert_msg(reject == defect->reject, "%s gives %d", defect->name, reject);
		rig_fini(&rig);
	}
}
END_TEST

START_TEST(the_advertised_opcodes_are_those_accepted)
{
	for (u32 opcode = 0; opcode <= U8_MAX; opcode++) {
		struct vneuron_instruction insn = { .opcode = opcode };
		bool advertised = opcode < 64 && (VN_OPCODES & BIT_ULL(opcode));
		struct vn_step step;

		ck_assert_int_eq(vn_step_prepare(&step, &insn, NULL, 0),
				 advertised ? VNEURON_REJECT_SHAPE : VNEURON_REJECT_OPCODE);
	}
}
END_TEST

/* A copy within one slot, whose strides are zero but for the source's first. */
static enum vneuron_reject verify_copy(struct shape shape, s32 stride, u64 slot_size)
{
	struct vn_step step;
	struct rig rig;

	rig_init(&rig, VNEURON_OP_COPY, 0, shape, false);
	rig.insn.dst.dtype = rig.insn.src[0].dtype = VNEURON_DTYPE_INT64;
	rig.insn.src[0].stride[0] = stride;
	return vn_step_prepare(&step, &rig.insn, &slot_size, 1);
}

START_TEST(sizes_cannot_wrap)
{
	const u32 most = VNEURON_MAX_DIM;

	ck_assert_int_eq(verify_copy(SHAPE(1 << 24, 1 << 24), 0, 8), VNEURON_REJECT_NONE);
	ck_assert_int_eq(verify_copy(SHAPE(1 << 24, (1 << 24) + 1), 0, 8), VNEURON_REJECT_SHAPE);
	ck_assert_int_eq(verify_copy(SHAPE(1 << 30, 1 << 30, 16), 0, 8), VNEURON_REJECT_SHAPE);
	ck_assert_int_eq(verify_copy(SHAPE(most, most, most, most, most, most), 0, 8),
			 VNEURON_REJECT_SHAPE);
	/* 2^32 elements, and then more than 2^64 bytes. */
	ck_assert_int_eq(verify_copy(SHAPE(5), 1 << 30, 8), VNEURON_REJECT_BOUNDS);
	ck_assert_int_eq(verify_copy(SHAPE(most), S32_MAX, UINT64_MAX), VNEURON_REJECT_BOUNDS);
}
END_TEST

static u32 interesting_word(u32 old)
{
	static const u32 edges[] = {
		0,	  1,
		-1U,	  16,
		384,	  1024,
		1 << 16,  VNEURON_MAX_DEPTH,
		1 << 30,  VNEURON_MAX_DIM,
		1U << 31,
	};

	switch (random_below(5)) {
	case 0:
		return edges[random_below(ARRAY_SIZE(edges))];
	case 1:
		return old + random_below(9) - 4;
	case 2:
		return -old;
	case 3:
		return old ^ 1U << random_below(32);
	default:
		return old / 2;
	}
}

static void mutate(struct vneuron_instruction *insn)
{
	struct vneuron_operand *operand = random_below(3) ? &insn->src[random_below(4)] :
							    &insn->dst;
	u32 *word = (u32 *)insn + random_below(sizeof(*insn) / sizeof(u32));
	u32 axis = random_below(VNEURON_MAX_RANK);

	switch (random_below(8)) {
	case 0:
		insn->function = 64 * random_below(4) + random_below(20);
		break;
	case 1:
		operand->dtype = random_below(VNEURON_DTYPE_BOOL + 1);
		break;
	case 2:
		operand->slot = random_below(OPERANDS);
		break;
	case 3:
		/* Only an axis that goes nowhere can grow huge and still fit. */
		insn->dim[axis] = interesting_word(insn->dim[axis]);
		insn->dst.stride[axis] = 0;
		for (u32 i = 0; i < VNEURON_MAX_SOURCES; i++)
			insn->src[i].stride[axis] = 0;
		break;
	default:
		/* Most of the words that are zero have to be. */
		while (!*word && random_below(8))
			word = (u32 *)insn + random_below(sizeof(*insn) / sizeof(u32));
		*word = interesting_word(*word);
	}
}

static bool stop_at_once(void *context)
{
	return true;
}

static void run_some_tiles(const struct vn_step *step, struct vn_worker *worker)
{
	const u64 tiles[] = { 0, step->tiles - 1, random_bits() % step->tiles };

	for (u64 i = 0; i < min_t(u64, step->tiles, ARRAY_SIZE(tiles)); i++) {
		int err = vn_step_run(step, worker, tiles[i], 1);

		expect(!err || err == -EINTR ||
			       (err == -ERANGE && (step->insn->opcode == VNEURON_OP_GATHER ||
						   step->insn->opcode == VNEURON_OP_SCATTER ||
						   step->insn->opcode == VNEURON_OP_ATTENTION)),
		       "a tile returned %d", err);
	}
}

/* The real judges are ASan and UBSan. Mutants breed, to get far from the sample. */
START_TEST(accepted_mutants_stay_inside_their_slots)
{
	u32 accepted = 0;

	for (int family = 0; family < MUTANTS / 200; family++) {
		struct vn_worker worker;
		struct rig rig;

		build_sample(&rig, _i, family % 2);
		worker = rig_worker(&rig, tested_set(), 0xff);
		worker.must_stop = stop_at_once;
		for (int generation = 0; generation < 200; generation++) {
			struct vneuron_instruction parent = rig.insn;
			struct vn_step step;

			mutate(&rig.insn);
			if (!memcmp(rig.insn.dim, parent.dim, sizeof(parent.dim)) &&
			    !random_below(4))
				mutate(&rig.insn);
			if (rig_prepare(&rig, &step)) {
				rig.insn = parent;
				continue;
			}
			accepted++;
			run_some_tiles(&step, &worker);
		}
		rig_fini(&rig);
	}
	ck_assert_uint_gt(accepted, MUTANTS / 20);
	ck_assert_uint_lt(accepted, MUTANTS - MUTANTS / 20);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, each_defect_has_its_reason);
	tcase_add_test(tests, the_advertised_opcodes_are_those_accepted);
	tcase_add_test(tests, sizes_cannot_wrap);
	tcase_add_loop_test(tests, accepted_mutants_stay_inside_their_slots, VNEURON_OP_COPY,
			    END_OF_SAMPLES);
}
