/* SPDX-License-Identifier: MIT */
/* Fills a rig with a valid instruction of each opcode, on random data. */
#ifndef VN_BUILD_H
#define VN_BUILD_H

#include "rig.h"

/* The bounds of every CLIP that is built here. The first is the slope of a LEAKY_RELU too. */
#define CLIP_LOW (-0.25f)
#define CLIP_HIGH 0.5f

struct epilogue {
	u32 function;
	float scale; /* 0 stands for 1 */
	bool bias;
	bool residual;
};

struct matmul {
	struct shape shape; /* B0, B1, M, N, K */
	enum packing right;
	struct epilogue epilogue;
	u32 dtype; /* of the right matrix, if that is narrow */
	struct vneuron_blocks blocks;
	u32 flags;
};

struct attention {
	struct shape shape; /* B, G, H, T, S, D */
	u32 width;
	u32 dtype;  /* of keys and values in panels, or else 0 */
	u32 limit;  /* the type of the last source, if there is one */
	s32 before; /* the keys that a query sees on either side, or -1 for all */
	s32 after;
	float cap;
};

struct conv {
	struct shape shape; /* N, OH, OW, G, OC, IC */
	struct vneuron_window window[2];
	struct epilogue epilogue;
	u32 flags;
	u32 dtype; /* of the weights, if they are narrow */
};

/* The shape counts words of four bytes. */
struct byte_conv {
	struct conv conv;
	u32 result;
	u32 residual; /* its type, if there is one */
	bool steps;
};

struct pool {
	struct shape shape; /* N, OH, OW, C */
	struct vneuron_window window[2];
};

struct winograd {
	struct shape image; /* N, H, W, C */
	u32 tile;
	u32 pad;
};

void build_copy(struct rig *rig, u32 dtype, struct shape shape, bool scramble);
void build_elementwise(struct rig *rig, u32 function, u32 to, u32 from, struct shape shape,
		       bool scramble);
/* The table has the instruction's shape and then @extent. Indices are valid, of either sign. */
void build_gather(struct rig *rig, u32 dtype, u32 index_type, struct shape shape, u32 extent,
		  bool scramble);
void build_scatter(struct rig *rig, u32 function, u32 dtype, struct shape shape, u32 extent,
		   bool scramble);
void build_reduce(struct rig *rig, u32 function, u32 dtype, struct shape shape, bool scramble);
void build_normalize(struct rig *rig, u32 norm, struct shape shape, bool scramble);
void build_matmul(struct rig *rig, const struct matmul *matmul, bool scramble);
/* Lengths are valid, and at random. */
void build_attention(struct rig *rig, const struct attention *attention, bool scramble);
void build_conv(struct rig *rig, const struct conv *conv, bool scramble);
/* The shape is N, OH, OW, C. */
void build_depthwise(struct rig *rig, const struct conv *conv, bool scramble);
/* The results spread over the range of a byte, and somewhat beyond. */
void build_byte_conv(struct rig *rig, const struct byte_conv *spec, bool scramble);
void build_byte_depthwise(struct rig *rig, const struct conv *conv, bool scramble);
void build_pool(struct rig *rig, u32 function, const struct pool *pool, bool scramble);
void build_spread(struct rig *rig, const struct winograd *winograd, bool scramble);
/* If it @finishes, with a bias, a residual and CLIP. */
void build_collect(struct rig *rig, const struct winograd *winograd, bool finishes, bool scramble);

/* Stand for opcodes, in what follows: products that are not all float32, and attention to a cache. */
enum {
	SAMPLE_HALVES = VNEURON_OP_ATTENTION + 1,
	SAMPLE_BLOCKS,
	SAMPLE_BYTES,
	SAMPLE_CACHE,
	SAMPLE_ROUNDING,
	SAMPLE_BYTE_CONV,
	SAMPLE_BYTE_DEPTHWISE,
	END_OF_SAMPLES
};

/* A small instruction with every operand that @opcode can have. */
void build_sample(struct rig *rig, u32 opcode, bool scramble);

#endif
