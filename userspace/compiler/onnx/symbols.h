/* SPDX-License-Identifier: MIT */
/* The names of one scope. Looking them up is most of what importing a small node takes. */
#ifndef VN_ONNX_SYMBOLS_H
#define VN_ONNX_SYMBOLS_H

#include "compiler/graph/graph.h"
#include "compiler/onnx/proto.h"

/* A weight is read at its first use, so an unused one cannot be refused. */
struct symbol {
	const char *name;
	struct value *value;
	const Onnx__Tensor *weight;
	const Onnx__Sparse *sparse_weight;
	struct task *producer;
	struct {
		u64 hash;
		struct symbol *next;
	} entry; /* the table's own */
};

/* Empty if it is zero. Its memory is the graph's. */
struct symbols {
	struct symbol **chains;
	size_t chain_count; /* a power of two */
	size_t count;
};

struct symbol *symbols_find(const struct symbols *symbols, const char *name);
/* Fails the graph if the name is taken. */
void symbols_add(struct graph *graph, struct symbols *symbols, struct symbol definition);

#endif
