/* SPDX-License-Identifier: MIT */
/* The right matrices of products, as the chip reads them best. */
#ifndef VN_PACKING_H
#define VN_PACKING_H

#include "compiler/lowering/tensor.h"

/**
 * struct packed - constant matrices in panels
 * @matrices: has only their leading axes: it steps from matrix to matrix
 * @layout: &enum vneuron_layout
 * @blocks: if that has any
 * @depth: of a panel, which whole blocks may make more than the matrix has
 */
struct packed {
	struct tensor matrices;
	u8 layout;
	struct vneuron_blocks blocks;
	s64 depth;
};

/* Packs [..., depth, columns] as they are. The result is like &packed.matrices. */
struct tensor pack_panels(struct graph *graph, const struct tensor *source);
/* Whether --weights has a say in @matrix. */
bool may_narrow(const struct graph *graph, const struct value *matrix);
/* In the file's type, or that of --weights. NULL if the graph has failed. */
const struct packed *pack_weights(struct graph *graph, struct value *constant);

#endif
