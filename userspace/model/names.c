// SPDX-License-Identifier: MIT
#include "model/names.h"

#include "model/vneff.h"
#include "vneuron_isa.h"

#define NAME_OF(table, index) ((index) < ARRAY_SIZE(table) && (table)[index] ? (table)[index] : "?")

static const char *const opcodes[] = {
	[VNEURON_OP_COPY] = "copy",	      [VNEURON_OP_ELEMENTWISE] = "elementwise",
	[VNEURON_OP_GATHER] = "gather",	      [VNEURON_OP_REDUCE] = "reduce",
	[VNEURON_OP_NORMALIZE] = "normalize", [VNEURON_OP_MATMUL] = "matmul",
	[VNEURON_OP_CONV] = "conv",	      [VNEURON_OP_POOL] = "pool",
	[VNEURON_OP_SPREAD] = "spread",	      [VNEURON_OP_COLLECT] = "collect",
	[VNEURON_OP_DEPTHWISE] = "depthwise", [VNEURON_OP_SCATTER] = "scatter",
	[VNEURON_OP_ATTENTION] = "attention",
};

static const char *const functions[] = {
	[VNEURON_FN_IDENTITY] = "",
	[VNEURON_FN_NEG] = "neg",
	[VNEURON_FN_ABS] = "abs",
	[VNEURON_FN_CLIP] = "clip",
	[VNEURON_FN_SQRT] = "sqrt",
	[VNEURON_FN_EXP] = "exp",
	[VNEURON_FN_LOG] = "log",
	[VNEURON_FN_TANH] = "tanh",
	[VNEURON_FN_SIGMOID] = "sigmoid",
	[VNEURON_FN_ERF] = "erf",
	[VNEURON_FN_GELU] = "gelu",
	[VNEURON_FN_FLOOR] = "floor",
	[VNEURON_FN_ROUND] = "round",
	[VNEURON_FN_SIN] = "sin",
	[VNEURON_FN_COS] = "cos",
	[VNEURON_FN_ATAN] = "atan",
	[VNEURON_FN_EXPM1] = "expm1",
	[VNEURON_FN_LOG1P] = "log1p",
	[VNEURON_FN_SILU] = "silu",
	[VNEURON_FN_GELU_TANH] = "gelu-tanh",
	[VNEURON_FN_HARD_SWISH] = "hard-swish",
	[VNEURON_FN_LEAKY_RELU] = "leaky-relu",
	[VNEURON_FN_TO_FLOAT16] = "to-float16",
	[VNEURON_FN_TO_BFLOAT16] = "to-bfloat16",
	[VNEURON_FN_ADD] = "add",
	[VNEURON_FN_SUB] = "sub",
	[VNEURON_FN_MUL] = "mul",
	[VNEURON_FN_DIV] = "div",
	[VNEURON_FN_POW] = "pow",
	[VNEURON_FN_MIN] = "min",
	[VNEURON_FN_MAX] = "max",
	[VNEURON_FN_EQUAL] = "equal",
	[VNEURON_FN_LESS] = "less",
	[VNEURON_FN_LESS_EQUAL] = "less-equal",
	[VNEURON_FN_REMAINDER] = "remainder",
	[VNEURON_FN_AND] = "and",
	[VNEURON_FN_OR] = "or",
	[VNEURON_FN_XOR] = "xor",
	[VNEURON_FN_SHIFT_LEFT] = "shift-left",
	[VNEURON_FN_SHIFT_RIGHT] = "shift-right",
	[VNEURON_FN_SELECT] = "select",
	[VNEURON_FN_AFFINE] = "affine",
	[VNEURON_FN_QUANTIZE] = "quantize",
	[VNEURON_FN_DEQUANTIZE] = "dequantize",
	[VNEURON_FN_ROTATE] = "rotate",
};

static const char *const norms[] = {
	[VNEURON_NORM_SOFTMAX] = "softmax",
	[VNEURON_NORM_LOG_SOFTMAX] = "log-softmax",
	[VNEURON_NORM_SOFTMAX_OR_ZERO] = "softmax-or-zero",
	[VNEURON_NORM_LAYER] = "layer",
	[VNEURON_NORM_RMS] = "rms",
};

const char *vn_opcode_name(u32 opcode)
{
	return NAME_OF(opcodes, opcode);
}

const char *vn_function_name(u32 function)
{
	return NAME_OF(functions, function);
}

const char *vn_norm_name(u32 norm)
{
	return NAME_OF(norms, norm);
}

const char *vn_collective_name(unsigned int step_kind)
{
	static const char *const names[] = { "all-reduce", "all-gather", "reduce-scatter",
					     "all-to-all" };

	return names[step_kind - VNEFF_STEP_ALL_REDUCE];
}
