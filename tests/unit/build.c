// SPDX-License-Identifier: MIT
#include "build.h"

#include <math.h>

#define F32 VNEURON_DTYPE_FLOAT32

static struct vneuron_scalars scalars_for(u32 function)
{
	if (function == VNEURON_FN_LEAKY_RELU)
		return (struct vneuron_scalars){ bits_of(CLIP_LOW) };
	if (function != VNEURON_FN_CLIP && function != VNEURON_FN_AFFINE)
		return (struct vneuron_scalars){};
	return (struct vneuron_scalars){ bits_of(CLIP_LOW), bits_of(CLIP_HIGH) };
}

void build_copy(struct rig *rig, u32 dtype, struct shape shape, bool scramble)
{
	rig_init(rig, VNEURON_OP_COPY, 0, shape, scramble);
	rig_add(rig, DST, dtype, shape, FREE);
	rig_add(rig, SRC0, dtype, shape, FREE);
}

void build_elementwise(struct rig *rig, u32 function, u32 to, u32 from, struct shape shape,
		       bool scramble)
{
	rig_init(rig, VNEURON_OP_ELEMENTWISE, function, shape, scramble);
	rig->insn.param.scalars = scalars_for(function);
	rig_add(rig, DST, to, shape, FREE);
	rig_add(rig, SRC0, from, shape, FREE);
	if (vneuron_function_arity(function) > 1)
		rig_add(rig, SRC1, from, shape, FREE);
	for (int which = SRC2;
	     function > VNEURON_FN_SELECT && which < SRC0 + (int)vneuron_function_arity(function);
	     which++)
		rig_add(rig, which, from, shape, FREE);
	if (function != VNEURON_FN_SELECT)
		return;
	rig_add(rig, SRC2, VNEURON_DTYPE_BOOL, shape, FREE);
	for (u64 i = 0; i < rig->sizes[SRC2]; i++)
		rig->slots[SRC2][i] *= random_below(2);
}

void build_gather(struct rig *rig, u32 dtype, u32 index_type, struct shape shape, u32 extent,
		  bool scramble)
{
	u32 rank = shape_rank(shape);

	rig_init(rig, VNEURON_OP_GATHER, 0, shape, scramble);
	rig_add(rig, DST, dtype, shape, FREE);
	rig_add(rig, SRC1, index_type, shape, FREE);
	for (u64 i = 0; i < rig->tensors[SRC1].count; i++)
		rig_set_integer(rig, SRC1, i, (s64)random_below(2 * extent) - extent);

	shape.dim[rank] = extent;
	rig_add(rig, SRC0, dtype, shape, FREE);
	rig->insn.param.gather = (struct vneuron_gather){ extent, rig->tensors[SRC0].stride[rank] };
	if (rank < VNEURON_MAX_RANK)
		rig->insn.src[0].stride[rank] = 0;
}

void build_scatter(struct rig *rig, u32 function, u32 dtype, struct shape shape, u32 extent,
		   bool scramble)
{
	u32 last = shape_rank(shape) - 1;

	rig_init(rig, VNEURON_OP_SCATTER, function, shape, scramble);
	rig_add(rig, SRC0, dtype, shape, FREE);
	rig_add(rig, SRC1, VNEURON_DTYPE_INT32, shape, FREE);
	for (u64 i = 0; i < rig->tensors[SRC1].count; i++)
		rig_set_integer(rig, SRC1, i, (s64)random_below(2 * extent) - extent);

	shape.dim[last] = extent;
	rig_add(rig, DST, dtype, shape, FREE);
	rig->insn.param.gather = (struct vneuron_gather){ extent, rig->insn.dst.stride[last] };
	rig->insn.dst.stride[last] = 0;
}

void build_reduce(struct rig *rig, u32 function, u32 dtype, struct shape shape, bool scramble)
{
	rig_init(rig, VNEURON_OP_REDUCE, function, shape, scramble);
	rig_add(rig, SRC0, dtype, shape, FREE);
	shape.dim[rig->insn.rank - 1] = 0;
	rig_add(rig, DST, dtype, shape, FREE);
}

void build_normalize(struct rig *rig, u32 norm, struct shape shape, bool scramble)
{
	rig_init(rig, VNEURON_OP_NORMALIZE, norm, shape, scramble);
	rig_add(rig, DST, F32, shape, PACKED);
	rig_add(rig, SRC0, F32, shape, PACKED);
}

static struct vneuron_epilogue add_epilogue(struct rig *rig, const struct epilogue *epilogue,
					    struct shape result)
{
	rig_add(rig, DST, F32, result, PACKED);
	if (epilogue->bias)
		rig_add(rig, SRC2, F32, SHAPE(result.dim[shape_rank(result) - 1]), PACKED);
	if (epilogue->residual)
		rig_add(rig, SRC3, F32, result, PACKED);
	return (struct vneuron_epilogue){
		.scale = bits_of(epilogue->scale != 0 ? epilogue->scale : 1),
		.scalars = scalars_for(epilogue->function),
	};
}

void build_matmul(struct rig *rig, const struct matmul *matmul, bool scramble)
{
	const u32 *dim = matmul->shape.dim;
	u32 rows = dim[2], columns = dim[3], depth = dim[4];

	rig_init(rig, VNEURON_OP_MATMUL, matmul->epilogue.function, matmul->shape, scramble);
	rig->insn.flags = matmul->flags;
	rig->blocks = matmul->blocks;
	rig_add(rig, SRC0, F32, SHAPE(dim[0], dim[1], rows, depth), matmul->dtype ? PACKED : FREE);
	rig_add(rig, SRC1, matmul->dtype ?: F32, SHAPE(dim[0], dim[1], depth, columns),
		matmul->right);
	rig->insn.param.matmul = add_epilogue(rig, &matmul->epilogue,
					      SHAPE(dim[0], dim[1], rows, columns));
}

void build_attention(struct rig *rig, const struct attention *attention, bool scramble)
{
	const u32 *dim = attention->shape.dim;
	u32 b = dim[0], g = dim[1], h = dim[2], t = dim[3], s = dim[4], d = dim[5];
	enum packing packing = attention->dtype ? PANELS : FREE;

	rig_init(rig, VNEURON_OP_ATTENTION, VNEURON_NORM_SOFTMAX, attention->shape, scramble);
	rig->insn.param.attention = (struct vneuron_attention){
		.scale = bits_of(0.75f),
		.cap = bits_of(attention->cap),
		.width = attention->width,
		.first = attention->before < 0 ? S32_MIN : -attention->before,
		.last = attention->after < 0 ? S32_MAX : attention->after,
	};
	rig_add(rig, DST, F32, SHAPE(b, g, h, t, attention->width), PACKED);
	rig_add(rig, SRC0, F32, SHAPE(b, g, h, t, d), PACKED);
	rig_add(rig, SRC1, attention->dtype ?: F32, SHAPE(b, g, d, s), packing);
	rig_add(rig, SRC2, attention->dtype ?: F32, SHAPE(b, g, s, attention->width), packing);
	if (attention->limit == F32)
		rig_add(rig, SRC3, F32, SHAPE(b, g, h, t, s), PACKED);
	if (attention->limit != VNEURON_DTYPE_INT32)
		return;
	rig_add(rig, SRC3, attention->limit, SHAPE(b, g), FREE);
	for (u64 i = 0; i < rig->tensors[SRC3].count; i++)
		rig_set_integer(rig, SRC3, i, i ? random_below(s + 1) : s);
}

void build_conv(struct rig *rig, const struct conv *conv, bool scramble)
{
	const struct vneuron_window *window = conv->window;
	const u32 *dim = conv->shape.dim;
	u32 groups = dim[3], outputs = dim[4], inputs = dim[5];

	rig_init(rig, VNEURON_OP_CONV, conv->epilogue.function, conv->shape, scramble);
	memcpy(rig->insn.param.conv.window, window, sizeof(conv->window));
	rig_add(rig, SRC0, F32, SHAPE(dim[0], window[0].input, window[1].input, groups * inputs),
		PACKED);
	rig->insn.flags = conv->flags;
	rig_add(rig, SRC1, conv->dtype ?: F32,
		SHAPE(groups, window[0].size * window[1].size * inputs, outputs), PANELS);
	rig->insn.param.conv.epilogue = add_epilogue(
		rig, &conv->epilogue, SHAPE(dim[0] * dim[1] * dim[2], groups * outputs));
}

void build_depthwise(struct rig *rig, const struct conv *conv, bool scramble)
{
	const struct vneuron_window *window = conv->window;
	const u32 *dim = conv->shape.dim;

	rig_init(rig, VNEURON_OP_DEPTHWISE, conv->epilogue.function, conv->shape, scramble);
	memcpy(rig->insn.param.conv.window, window, sizeof(conv->window));
	rig_add(rig, SRC0, F32, SHAPE(dim[0], window[0].input, window[1].input, dim[3]), PACKED);
	rig_add(rig, SRC1, F32, SHAPE(window[0].size * window[1].size, dim[3]), PACKED);
	rig->insn.param.conv.epilogue = add_epilogue(rig, &conv->epilogue, conv->shape);
}

static void replace_operand(struct rig *rig, int which, u32 dtype, struct shape shape,
			    enum packing packing)
{
	free(rig->slots[which]);
	rig_add(rig, which, dtype, shape, packing);
}

static void aim_at_bytes(struct rig *rig)
{
	if (rig->insn.function == VNEURON_FN_CLIP)
		rig->insn.param.conv.epilogue.scalars = (struct vneuron_scalars){ bits_of(-30.5f),
										  bits_of(300) };
	rig->insn.param.byte_conv.zero_point = bits_of(101);
}

void build_byte_conv(struct rig *rig, const struct byte_conv *spec, bool scramble)
{
	struct vneuron_byte_conv *param = &rig->insn.param.byte_conv;
	struct shape result;
	float spread;

	build_conv(rig, &spec->conv, scramble);
	result = rig->tensors[DST].shape;
	spread = 2e4f * sqrtf((float)rig->tensors[SRC1].shape.dim[1]);
	rig->insn.flags = VNEURON_DOT_BYTES;
	replace_operand(rig, DST, spec->result, result, PACKED);
	replace_operand(rig, SRC0, VNEURON_DTYPE_INT32, rig->tensors[SRC0].shape, PACKED);
	replace_operand(rig, SRC1, VNEURON_DTYPE_INT32, rig->tensors[SRC1].shape, PANELS);
	if (spec->residual)
		replace_operand(rig, SRC3, spec->residual, result, PACKED);
	/* Its rows are three different things, so none may stand for all. */
	rig->scramble = false;
	replace_operand(rig, SRC2, F32, SHAPE(3, result.dim[1]), PACKED);
	for (u32 column = 0; column < result.dim[1]; column++) {
		rig_set_integer(rig, SRC2, column, (s64)random_below(20000) - 10000);
		*rig_float(rig, SRC2, result.dim[1] + column) *= 200 / spread;
	}
	aim_at_bytes(rig);
	param->residual_zero = bits_of(7);
	param->residual_scale = bits_of(0.3f);
	if (spec->steps)
		param->steps = (struct vneuron_scalars){ bits_of(-90), bits_of(165) };
}

void build_byte_depthwise(struct rig *rig, const struct conv *conv, bool scramble)
{
	u32 channels = conv->shape.dim[3];

	build_depthwise(rig, conv, scramble);
	replace_operand(rig, DST, VNEURON_DTYPE_UINT8, conv->shape, PACKED);
	replace_operand(rig, SRC2, F32, SHAPE(channels), PACKED);
	replace_operand(rig, SRC3, F32, SHAPE(channels), PACKED);
	for (u32 channel = 0; channel < channels; channel++)
		*rig_float(rig, SRC3, channel) *= 150;
	memcpy(rig->insn.src[3].stride, (s32[]){ 0, 0, 0, 1 }, 4 * sizeof(s32));
	aim_at_bytes(rig);
}

void build_pool(struct rig *rig, u32 function, const struct pool *pool, bool scramble)
{
	const u32 *dim = pool->shape.dim;

	rig_init(rig, VNEURON_OP_POOL, function, pool->shape, scramble);
	memcpy(rig->insn.param.pool, pool->window, sizeof(pool->window));
	rig_add(rig, DST, F32, pool->shape, PACKED);
	rig_add(rig, SRC0, F32, SHAPE(dim[0], pool->window[0].input, pool->window[1].input, dim[3]),
		PACKED);
}

/* Returns the shape of the points. */
static struct shape start_winograd(struct rig *rig, u32 opcode, const struct winograd *winograd,
				   bool scramble)
{
	const u32 *dim = winograd->image.dim;
	u32 tile = winograd->tile, down = DIV_ROUND_UP(dim[1], tile),
	    across = DIV_ROUND_UP(dim[2], tile);

	rig_init(rig, opcode, VNEURON_FN_IDENTITY, SHAPE(dim[0], down, across, dim[3]), scramble);
	rig->insn.param.winograd = (struct vneuron_winograd){ tile, { dim[1], dim[2] } };
	return SHAPE((tile + 2) * (tile + 2), dim[0] * down * across, dim[3]);
}

void build_spread(struct rig *rig, const struct winograd *winograd, bool scramble)
{
	struct shape points = start_winograd(rig, VNEURON_OP_SPREAD, winograd, scramble);

	rig->insn.param.winograd.pad[0] = winograd->pad;
	rig->insn.param.winograd.pad[1] = winograd->pad;
	rig_add(rig, DST, F32, points, PACKED);
	rig_add(rig, SRC0, F32, winograd->image, PACKED);
}

void build_collect(struct rig *rig, const struct winograd *winograd, bool finishes, bool scramble)
{
	struct shape points = start_winograd(rig, VNEURON_OP_COLLECT, winograd, scramble);

	rig_add(rig, DST, F32, winograd->image, PACKED);
	rig_add(rig, SRC0, F32, points, PACKED);
	if (!finishes)
		return;
	rig->insn.function = VNEURON_FN_CLIP;
	rig->insn.param.winograd.scalars = (struct vneuron_scalars){ bits_of(CLIP_LOW),
								     bits_of(CLIP_HIGH) };
	rig_add(rig, SRC2, F32, SHAPE(winograd->image.dim[3]), PACKED);
	rig_add(rig, SRC3, F32, winograd->image, PACKED);
}

void build_sample(struct rig *rig, u32 opcode, bool scramble)
{
	const struct epilogue epilogue = { VNEURON_FN_TANH, 0.3f, true, true };
	const struct vneuron_window window = { 5, 3, 2, 1, 1 };
	const struct winograd winograd = { SHAPE(2, 5, 6, 19), 4, 1 };
	const struct shape shape = SHAPE(3, 5, 19);

	switch (opcode) {
	case VNEURON_OP_COPY:
		build_copy(rig, F32, shape, scramble);
		break;
	case VNEURON_OP_ELEMENTWISE:
		build_elementwise(rig, VNEURON_FN_SELECT, F32, F32, shape, scramble);
		break;
	case VNEURON_OP_GATHER:
		build_gather(rig, F32, VNEURON_DTYPE_INT64, shape, 4, scramble);
		break;
	case VNEURON_OP_SCATTER:
		build_scatter(rig, VNEURON_FN_ADD, F32, shape, 4, scramble);
		break;
	case VNEURON_OP_REDUCE:
		build_reduce(rig, VNEURON_FN_ADD, F32, shape, scramble);
		break;
	case VNEURON_OP_NORMALIZE:
		build_normalize(rig, VNEURON_NORM_LAYER, shape, scramble);
		rig_add(rig, SRC1, F32, SHAPE(19), PACKED);
		rig_add(rig, SRC2, F32, SHAPE(19), PACKED);
		break;
	case VNEURON_OP_MATMUL:
		build_matmul(rig, &(struct matmul){ SHAPE(2, 2, 7, 19, 5), FREE, epilogue },
			     scramble);
		break;
	case SAMPLE_HALVES:
		build_matmul(rig,
			     &(struct matmul){ SHAPE(2, 2, 3, 19, 5), PANELS, epilogue,
					       VNEURON_DTYPE_FLOAT16 },
			     scramble);
		break;
	case SAMPLE_BLOCKS:
	case SAMPLE_BYTES:
		build_matmul(rig,
			     &(struct matmul){ SHAPE(2, 2, 3, 19, 128),
					       BLOCKS,
					       epilogue,
					       VNEURON_DTYPE_FLOAT16,
					       { 64, 4, 1 },
					       opcode == SAMPLE_BYTES },
			     scramble);
		break;
	case VNEURON_OP_ATTENTION:
		build_attention(rig,
				&(struct attention){ SHAPE(2, 2, 2, 3, 19, 5), 7, 0, F32, 9, 2, 3 },
				scramble);
		break;
	case SAMPLE_CACHE:
		build_attention(rig,
				&(struct attention){ SHAPE(2, 2, 2, 3, 19, 5), 7,
						     VNEURON_DTYPE_FLOAT16, VNEURON_DTYPE_INT32,
						     -1 },
				scramble);
		break;
	case VNEURON_OP_CONV:
		build_conv(rig,
			   &(struct conv){ SHAPE(2, 3, 3, 2, 19, 3), { window, window }, epilogue },
			   scramble);
		break;
	case SAMPLE_ROUNDING:
		build_conv(rig,
			   &(struct conv){ SHAPE(2, 3, 3, 2, 19, 3),
					   { window, window },
					   epilogue,
					   VNEURON_ROUND_TO_BFLOAT16,
					   VNEURON_DTYPE_BFLOAT16 },
			   scramble);
		break;
	case SAMPLE_BYTE_CONV:
		build_byte_conv(rig,
				&(struct byte_conv){
					{ SHAPE(2, 3, 3, 2, 19, 3), { window, window } },
					VNEURON_DTYPE_UINT8,
					VNEURON_DTYPE_UINT8,
					true },
				scramble);
		break;
	case SAMPLE_BYTE_DEPTHWISE:
		build_byte_depthwise(rig, &(struct conv){ SHAPE(2, 3, 3, 19), { window, window } },
				     scramble);
		break;
	case VNEURON_OP_DEPTHWISE:
		build_depthwise(rig,
				&(struct conv){ SHAPE(2, 3, 3, 19), { window, window }, epilogue },
				scramble);
		break;
	case VNEURON_OP_SPREAD:
		build_spread(rig, &winograd, scramble);
		break;
	case VNEURON_OP_COLLECT:
		build_collect(rig, &winograd, true, scramble);
		break;
	default:
		ck_assert_int_eq(opcode, VNEURON_OP_POOL);
		build_pool(rig, VNEURON_FN_ADD,
			   &(struct pool){ SHAPE(2, 3, 3, 19), { window, window } }, scramble);
	}
}
