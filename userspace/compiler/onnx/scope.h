/* SPDX-License-Identifier: MIT */
/* Translating a list of nodes: the model's graph, a node's subgraph, or one call of a function. */
#ifndef VN_ONNX_SCOPE_H
#define VN_ONNX_SCOPE_H

#include "compiler/onnx/parse.h"
#include "compiler/onnx/support.h"
#include "compiler/onnx/symbols.h"

#define MAX_NESTING 32

struct importer {
	struct graph *graph;
	struct parser parser;
	struct library library;
	u64 node_count;
	u64 nodes_done;
	struct cuts *cuts;
	struct value *draw; /* the input VN_DRAW_PORT, once a node has wanted it */
	u32 depth;
	bool operator_failed;	    /* as opposed to the file, or the graph's wiring */
	struct value *failed_under; /* a condition that might have led past the failure */
};

/**
 * struct scope - the names of one list of nodes
 * @importer: what all scopes share
 * @outer: for a subgraph, the scope whose names it sees too
 * @region: where its values go. That may be an outer one's while a subgraph is half done.
 * @opset: of the standard operators
 * @call: inside a function, the node that called it
 * @function: and that function
 * @context: that of its nodes, but for their paths
 * @symbols: what its names stand for
 * @tasks: one for each node
 * @task_count: their number
 */
struct scope {
	struct importer *importer;
	struct scope *outer;
	struct region *region;
	int opset;
	const Onnx__Node *call;
	const Onnx__Function *function;
	struct context context;
	struct symbols symbols;
	struct task *tasks;
	size_t task_count;
};

/* A node on its way to being translated. */
struct task {
	const Onnx__Node *proto;
	struct scope *scope;
	struct task *waiter;
	size_t inputs_seen;
	bool started;
	bool done;
	bool waits;  /* for a later part of the model: see cuts.h */
	bool needed; /* by a shape: see look_ahead() */
};

struct symbol *find_symbol(const struct scope *scope, const char *name);
void scope_add_weights(struct scope *scope, const Onnx__Graph *proto);
bool scope_has(struct scope *scope, const char *name);
/* It takes the place of a weight of that name. */
void scope_add_input(struct scope *scope, const char *name, struct value *value);
/* The nodes may come in any order. */
void scope_translate(struct scope *scope, Onnx__Node *const *nodes, size_t count);
/* Goes on with those that wait. */
void scope_resume(struct scope *scope);
struct value *scope_value(struct scope *scope, const char *name);

const Onnx__Graph *subgraph_attribute(struct node *node, const char *name);
/* Gives its first @in_count inputs the values @in, and fills in @out for each of its outputs. */
void translate_subgraph(struct node *node, const Onnx__Graph *proto, struct region *region,
			struct context context, struct value *const *in, size_t in_count,
			struct value **out);

#endif
