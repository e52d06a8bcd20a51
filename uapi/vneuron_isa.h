/* SPDX-License-Identifier: MIT */
/*
 * The instruction set of the vneuron chip.
 *
 * A program is a straight-line list of tensor instructions with static shapes.
 * It addresses memory through numbered slots, which each submission binds to
 * buffers. Every field that an instruction does not use must be zero.
 *
 * Every operation is total: integers wrap, an integer division by zero gives 0, and conversions
 * from floating point saturate, with NaN giving 0. Arithmetic rounds to nearest and treats float32
 * subnormals as zero. Where the destination overlaps a source or itself, the values written are
 * unspecified, but for an ELEMENTWISE source that is the very same operand, and for equal indices
 * along the last axis of a SCATTER.
 */
#ifndef VNEURON_ISA_H
#define VNEURON_ISA_H

#include <linux/types.h>

#define VNEURON_MAX_RANK 6
#define VNEURON_MAX_SOURCES 4
#define VNEURON_MAX_SLOTS 1024
#define VNEURON_MAX_INSTRUCTIONS (1U << 18)
/* The largest dimension, and the largest product of one instruction's dimensions. */
#define VNEURON_MAX_DIM 0x7fffffffU
#define VNEURON_MAX_VOLUME (1ULL << 48)
/* The most elements that fold into one result: a dot product, a window or a row. */
#define VNEURON_MAX_DEPTH (1U << 22)
#define VNEURON_MAX_DEPTHWISE_TAPS 128
#define VNEURON_MAX_HEAD_WIDTH 256
#define VNEURON_PANEL_WIDTH 16
/* The depth of a block is a multiple of the first, and at most the second. */
#define VNEURON_BLOCK_UNIT 32
#define VNEURON_MAX_BLOCK 256

enum vneuron_dtype {
	VNEURON_DTYPE_NONE = 0,
	VNEURON_DTYPE_FLOAT32 = 1,
	VNEURON_DTYPE_FLOAT16 = 2,
	VNEURON_DTYPE_BFLOAT16 = 3,
	VNEURON_DTYPE_INT8 = 4,
	VNEURON_DTYPE_UINT8 = 5,
	VNEURON_DTYPE_INT32 = 6,
	VNEURON_DTYPE_INT64 = 7,
	VNEURON_DTYPE_BOOL = 8, /* one byte; any value but 0 reads as 1 */
};

/* Returns 0 for a type that this header does not know. */
static inline unsigned int vneuron_dtype_size(unsigned int dtype)
{
	static const unsigned char sizes[] = { 0, 4, 2, 2, 1, 1, 4, 8, 1 };

	return dtype < sizeof(sizes) ? sizes[dtype] : 0;
}

static inline int vneuron_dtype_is_float(unsigned int dtype)
{
	return dtype == VNEURON_DTYPE_FLOAT32 || dtype == VNEURON_DTYPE_FLOAT16 ||
	       dtype == VNEURON_DTYPE_BFLOAT16;
}

/**
 * enum vneuron_layout - how an operand's elements lie in memory
 * @VNEURON_LAYOUT_STRIDED: element (i, j, ...) is at i * stride[0] + j * stride[1] + ...
 * @VNEURON_LAYOUT_PANELS: packed weights. The last two axes [K, N] are stored densely as [ceil(N /
 *	16)][K][16], and their two strides are zero. The axes before them are strided.
 * @VNEURON_LAYOUT_HALF_PANELS: the same, of float16 or bfloat16
 * @VNEURON_LAYOUT_BLOCKS: panels of unsigned codes, which stand for (code - zero point) *
 *	scale. A panel is K / blocks.depth blocks. Each has 16 scales of the operand's
 *	type, perhaps 16 bytes of zero points, and then lines of 4 bytes for each column.
 *	Those hold 4 codes of 8 bits, or 4 in their low halves and 4 more in the high.
 */
enum vneuron_layout {
	VNEURON_LAYOUT_STRIDED = 0,
	VNEURON_LAYOUT_PANELS = 1,
	VNEURON_LAYOUT_HALF_PANELS = 2,
	VNEURON_LAYOUT_BLOCKS = 3,
};

struct vneuron_blocks {
	__u16 depth;
	__u8 bits;	      /* of a code: 4 or 8 */
	__u8 has_zero_points; /* 0 or 1. Without, they are 8 or 128. */
};

/**
 * struct vneuron_operand - a tensor in a slot; its shape follows from the instruction
 * @offset: bytes from the start of the slot to element 0; a multiple of the element size
 * @slot: index into the submission's bindings
 * @dtype: &enum vneuron_dtype. An absent operand is all zeroes.
 * @layout: &enum vneuron_layout
 * @pad: must be zero, unless it is @blocks
 * @blocks: for VNEURON_LAYOUT_BLOCKS
 * @stride: in elements, for each axis of the operand. Zero broadcasts; negative reverses.
 */
struct vneuron_operand {
	__u64 offset;
	__u16 slot;
	__u8 dtype;
	__u8 layout;
	union {
		__u32 pad;
		struct vneuron_blocks blocks;
	};
	__s32 stride[VNEURON_MAX_RANK];
};

/**
 * enum vneuron_opcode - the kinds of instruction
 *
 * "Packed" below means a stride of 1 along the operand's last axis.
 *
 * @VNEURON_OP_COPY: dst = src[0], both of shape dim[] and of one type.
 * @VNEURON_OP_ELEMENTWISE: dst = function(src[0], src[1], ...), all of shape
 *	dim[], with &struct vneuron_scalars. It computes in float32 if src[0] is
 *	floating point and else in int64, converting from and to any type.
 * @VNEURON_OP_GATHER: dst[i] = src[0][i + src[1][i] * gather.stride], all of shape
 *	dim[]. src[1] is int32 or int64; a negative index counts from
 *	gather.extent, and one outside the range ends the execution.
 * @VNEURON_OP_REDUCE: folds src[0], of shape dim[], along its last axis into dst, which lacks that
 *	axis. The function is ADD, MUL, MIN or MAX, and types are as for ELEMENTWISE.
 * @VNEURON_OP_NORMALIZE: a &enum vneuron_norm of each row, along the last axis of
 *	dim[]. LAYER and RMS take scalars.alpha as epsilon and the optional rows
 *	src[1] (scale) and src[2] (bias). All float32 and packed.
 * @VNEURON_OP_MATMUL: dim[] is [B0, B1, M, N, K]. dst[B0, B1, M, N] is the &struct vneuron_epilogue
 *	of src[0][B0, B1, M, K] times src[1][B0, B1, K, N], with the optional bias src[2][N] and
 *	residual src[3][B0, B1, M, N]. All float32, but that src[1] may have any layout. dst, bias
 *	and residual are packed, and so is src[0] if src[1] is in half panels or blocks.
 * @VNEURON_OP_CONV: dim[] is [N, OH, OW, G, OC, IC], with channels counted per
 *	group. dst[N * OH * OW, G * OC] is the epilogue of the convolution of
 *	src[0][N, H, W, G * IC] with the panels src[1][G, KH * KW * IC, OC], with
 *	the optional bias src[2][G * OC] and residual src[3], shaped like dst.
 *	All float32, but that the weights may be half panels, and all but those packed.
 * @VNEURON_OP_POOL: dim[] is [N, OH, OW, C], the shape of dst. It folds each window
 *	of src[0][N, H, W, C] with the function ADD or MAX, leaving out what
 *	falls outside the image. Both float32 and packed.
 * @VNEURON_OP_SPREAD: the input transform of Winograd's F(T x T, 3 x 3), on the points
 *	0, 1, -1 and, for T = 4, 2 and -2. dim[] is [N, TH, TW, C], counting tiles.
 *	Each patch of (T + 2)^2 pixels of src[0][N, H, W, C], zero outside it, gives
 *	as many points of dst[(T + 2)^2, N * TH * TW, C]. Both float32 and packed.
 * @VNEURON_OP_COLLECT: the output transform, from such points in src[0] to T x T pixels of dst[N,
 *	H, W, C], leaving out those beyond it. It adds the optional bias src[2][C] and residual
 *	src[3], shaped like dst. The function is IDENTITY or CLIP.
 * @VNEURON_OP_DEPTHWISE: dim[] is [N, OH, OW, C], the shape of dst and of the optional
 *	residual src[3]. With &struct vneuron_conv, it convolves each channel of
 *	src[0][N, H, W, C] with its own column of src[1][KH * KW, C], and has the
 *	optional bias src[2][C]. All float32 and packed, but that dst may be uint8. Then
 *	v is (sum + bias) * src[3], which varies only by channel; see &struct vneuron_byte_conv.
 * @VNEURON_OP_SCATTER: updates dst[i + src[1][i] * gather.stride] with src[0][i], all of
 *	shape dim[], in order along the last axis. Indices are as for GATHER. The
 *	function is IDENTITY, to replace, or one that REDUCE takes.
 * @VNEURON_OP_ATTENTION: dim[] is [B, G, H, T, S, D]: G groups of H heads, T queries and
 *	S keys. With &struct vneuron_attention, dst[B, G, H, T, W] is the function, SOFTMAX
 *	or SOFTMAX_OR_ZERO, of src[0][B, G, H, T, D] times src[1][B, G, D, S], times
 *	src[2][B, G, S, W]. The last two may be panels or half panels, and the others are
 *	packed float32. The optional src[3] is either a bias [B, G, H, T, S] for the scores,
 *	or int32 [B, G]: how many keys there are. One outside 0 to S ends the execution.
 */
enum vneuron_opcode {
	VNEURON_OP_COPY = 1,
	VNEURON_OP_ELEMENTWISE = 2,
	VNEURON_OP_GATHER = 3,
	VNEURON_OP_REDUCE = 4,
	VNEURON_OP_NORMALIZE = 5,
	VNEURON_OP_MATMUL = 6,
	VNEURON_OP_CONV = 7,
	VNEURON_OP_POOL = 8,
	VNEURON_OP_SPREAD = 9,
	VNEURON_OP_COLLECT = 10,
	VNEURON_OP_DEPTHWISE = 11,
	VNEURON_OP_SCATTER = 12,
	VNEURON_OP_ATTENTION = 13,
};

/**
 * enum vneuron_flags - how a product multiplies, if not in float32. It has one at most.
 * @VNEURON_ROUND_TO_BYTES: for a MATMUL with blocks. It rounds each VNEURON_BLOCK_UNIT
 *	elements of src[0] to steps of 1/127 of their largest, and multiplies integers.
 * @VNEURON_ROUND_TO_FLOAT16: for MATMUL, CONV and ATTENTION. It rounds each factor, but
 *	those in panels or blocks, to that type.
 * @VNEURON_ROUND_TO_BFLOAT16: likewise. The last bits of the sums depend on the host.
 * @VNEURON_DOT_BYTES: for CONV; see &struct vneuron_byte_conv
 */
enum vneuron_flags {
	VNEURON_ROUND_TO_BYTES = 1,
	VNEURON_ROUND_TO_FLOAT16 = 2,
	VNEURON_ROUND_TO_BFLOAT16 = 3,
	VNEURON_DOT_BYTES = 4,
};

/*
 * Functions of a (0 to 63), of a and b (64 to 127), and so on with c and d.
 * Those marked "float" are refused on integers, and the reverse. A comparison gives 0 or 1.
 */
enum vneuron_function {
	VNEURON_FN_IDENTITY = 0,
	VNEURON_FN_NEG = 1,
	VNEURON_FN_ABS = 2,
	VNEURON_FN_CLIP = 3,	     /* float: min(max(a, alpha), beta) */
	VNEURON_FN_SQRT = 4,	     /* float */
	VNEURON_FN_EXP = 5,	     /* float */
	VNEURON_FN_LOG = 6,	     /* float */
	VNEURON_FN_TANH = 7,	     /* float */
	VNEURON_FN_SIGMOID = 8,	     /* float */
	VNEURON_FN_ERF = 9,	     /* float */
	VNEURON_FN_GELU = 10,	     /* float: a * (1 + erf(a / sqrt(2))) / 2 */
	VNEURON_FN_FLOOR = 11,	     /* float */
	VNEURON_FN_ROUND = 12,	     /* float: halves go to the even integer */
	VNEURON_FN_SIN = 13,	     /* float */
	VNEURON_FN_COS = 14,	     /* float */
	VNEURON_FN_ATAN = 15,	     /* float */
	VNEURON_FN_EXPM1 = 16,	     /* float */
	VNEURON_FN_LOG1P = 17,	     /* float */
	VNEURON_FN_SILU = 18,	     /* float: a * sigmoid(a) */
	VNEURON_FN_GELU_TANH = 19,   /* float: GELU as it is approximated with tanh */
	VNEURON_FN_HARD_SWISH = 20,  /* float: a * min(max(a * (1 / 6) + 1 / 2, 0), 1) */
	VNEURON_FN_LEAKY_RELU = 21,  /* float: a < 0 ? a * alpha : a */
	VNEURON_FN_TO_FLOAT16 = 22,  /* float: the nearest number of that type */
	VNEURON_FN_TO_BFLOAT16 = 23, /* likewise */

	VNEURON_FN_ADD = 64,
	VNEURON_FN_SUB = 65,
	VNEURON_FN_MUL = 66,
	VNEURON_FN_DIV = 67, /* integers round towards zero */
	VNEURON_FN_POW = 68, /* integers round towards zero */
	VNEURON_FN_MIN = 69, /* NaN if either is */
	VNEURON_FN_MAX = 70, /* NaN if either is */
	VNEURON_FN_EQUAL = 71,
	VNEURON_FN_LESS = 72,
	VNEURON_FN_LESS_EQUAL = 73,
	VNEURON_FN_REMAINDER = 74,   /* with the sign of a */
	VNEURON_FN_AND = 75,	     /* integer */
	VNEURON_FN_OR = 76,	     /* integer */
	VNEURON_FN_XOR = 77,	     /* integer */
	VNEURON_FN_SHIFT_LEFT = 78,  /* integer; a count outside 0 to 63 shifts every bit out */
	VNEURON_FN_SHIFT_RIGHT = 79, /* likewise; it keeps the sign */

	VNEURON_FN_SELECT = 128,     /* c ? a : b */
	VNEURON_FN_AFFINE = 129,     /* float: CLIP of a * b + c, in two steps */
	VNEURON_FN_QUANTIZE = 130,   /* float: ROUND of a / b, plus c */
	VNEURON_FN_DEQUANTIZE = 131, /* float: a * (b - c) */
	VNEURON_FN_ROTATE = 192,     /* float: a * b + c * d, in three steps */
};

static inline unsigned int vneuron_function_arity(unsigned int function)
{
	return 1 + function / 64;
}

static inline int vneuron_function_takes(unsigned int function, int floats)
{
	if ((function >= VNEURON_FN_CLIP && function <= VNEURON_FN_TO_BFLOAT16) ||
	    (function >= VNEURON_FN_AFFINE && function <= VNEURON_FN_DEQUANTIZE) ||
	    function == VNEURON_FN_ROTATE)
		return floats;
	if (function >= VNEURON_FN_AND && function <= VNEURON_FN_SHIFT_RIGHT)
		return !floats;
	return function <= VNEURON_FN_ABS || function == VNEURON_FN_SELECT ||
	       (function >= VNEURON_FN_ADD && function <= VNEURON_FN_REMAINDER);
}

enum vneuron_norm {
	VNEURON_NORM_SOFTMAX = 0,
	VNEURON_NORM_LOG_SOFTMAX = 1,
	VNEURON_NORM_SOFTMAX_OR_ZERO = 2, /* zeroes where SOFTMAX gives a row of NaN */
	VNEURON_NORM_LAYER = 3,
	VNEURON_NORM_RMS = 4, /* LAYER, without taking away the mean */
};

/* The constants of a function, as the bits of float32 values. */
struct vneuron_scalars {
	__u32 alpha;
	__u32 beta;
};

struct vneuron_gather {
	__u32 extent;
	__s32 stride;
};

/**
 * struct vneuron_epilogue - function(product * scale + bias + residual)
 * @scale: the bits of a float32
 * @scalars: for the instruction's function, which takes one argument. A MATMUL's
 *	may be MUL too, and then the residual multiplies the rest.
 */
struct vneuron_epilogue {
	__u32 scale;
	struct vneuron_scalars scalars;
};

/**
 * struct vneuron_window - one axis of a sliding window
 * @input: size of the image
 * @size: number of taps
 * @stride: step between outputs
 * @dilation: step between taps
 * @pad: how far before the image the first window starts
 *
 * Tap t of output o reads position o * stride + t * dilation - pad.
 */
struct vneuron_window {
	__u32 input;
	__u32 size;
	__u32 stride;
	__u32 dilation;
	__u32 pad;
};

struct vneuron_conv {
	struct vneuron_epilogue epilogue;
	struct vneuron_window window[2]; /* height, then width */
};

/**
 * struct vneuron_byte_conv - for a CONV with VNEURON_DOT_BYTES; all are bits of float32
 * @conv: as for any CONV
 * @steps: unless they are equal, v becomes CLIP(ROUND(v)) * scale. Else scale is unused.
 * @residual_zero: then v gains (residual - @residual_zero) * @residual_scale
 * @residual_scale: see @residual_zero
 * @zero_point: a uint8 dst gets ROUND(function(v)) plus this, and a float32 one function(v)
 *
 * The image and the panels are int32, and each element is four channels: unsigned bytes in
 * the first, and signed in the second. src[2] is [3, G * OC]: the bits of int32 offsets, gains
 * and biases. An int32 dst gets sum + offset, and otherwise v starts as that * gain + bias,
 * rounded once. The residual is float32 or uint8. Only for float32 may the function be more than a CLIP.
 */
struct vneuron_byte_conv {
	struct vneuron_conv conv;
	struct vneuron_scalars steps;
	__u32 residual_zero;
	__u32 residual_scale;
	__u32 zero_point;
};

/**
 * struct vneuron_winograd - for VNEURON_OP_SPREAD and _COLLECT
 * @tile: T, which is 2 or 4. Tile (y, x) starts at pixel (y * T, x * T), less @pad.
 * @size: H and W
 * @pad: zero for COLLECT
 * @scalars: for the instruction's function
 */
struct vneuron_winograd {
	__u32 tile;
	__u32 size[2];
	__u32 pad[2];
	struct vneuron_scalars scalars;
};

/**
 * struct vneuron_attention - for VNEURON_OP_ATTENTION
 * @scale: the bits of a float32, which multiplies the scores
 * @cap: likewise. Unless it is 0, each score then becomes cap * tanh(score).
 * @width: W, at most VNEURON_MAX_HEAD_WIDTH. S * (D + W) is at most 2^28
 * @first: the first key that a query sees, counted from its own. The last query's is the last.
 * @last: likewise. A query that sees none gives zeroes.
 */
struct vneuron_attention {
	__u32 scale;
	__u32 cap;
	__u32 width;
	__s32 first;
	__s32 last;
};

/**
 * struct vneuron_instruction - 320 bytes, in the host's byte order
 * @opcode: &enum vneuron_opcode
 * @rank: entries of @dim in use; at least 1
 * @function: &enum vneuron_function, or &enum vneuron_norm
 * @flags: zero, or &enum vneuron_flags
 * @dim: the shape, as the opcode reads it; each at least 1
 * @param: the member that the opcode names, and zeroes after it
 * @dst: the one operand that is written
 * @src: the operands that are read
 */
struct vneuron_instruction {
	__u8 opcode;
	__u8 rank;
	__u16 function;
	__u32 flags;
	__u32 dim[VNEURON_MAX_RANK];
	union {
		__u32 raw[22];
		struct vneuron_scalars scalars;
		struct vneuron_gather gather;
		struct vneuron_epilogue matmul;
		struct vneuron_conv conv;
		struct vneuron_byte_conv byte_conv;
		struct vneuron_window pool[2];
		struct vneuron_winograd winograd;
		struct vneuron_attention attention;
	} param;
	struct vneuron_operand dst;
	struct vneuron_operand src[VNEURON_MAX_SOURCES];
};

/* Why the verifier refused an instruction. */
enum vneuron_reject {
	VNEURON_REJECT_NONE = 0,
	VNEURON_REJECT_OPCODE = 1,   /* unknown to this device */
	VNEURON_REJECT_FUNCTION = 2, /* unknown, or not for this opcode or type */
	VNEURON_REJECT_RESERVED = 3, /* an unused field is not zero */
	VNEURON_REJECT_SHAPE = 4,    /* a rank, dimension or window is out of range */
	VNEURON_REJECT_DTYPE = 5,    /* an operand is missing or of the wrong type */
	VNEURON_REJECT_LAYOUT = 6,   /* an operand is misaligned, or not laid out as required */
	VNEURON_REJECT_BOUNDS = 7,   /* an operand reaches outside its slot */
};

#endif /* VNEURON_ISA_H */
