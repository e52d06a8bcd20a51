/* SPDX-License-Identifier: MIT */
/* One ONNX node, as the function that translates its operator sees it. */
#ifndef VN_ONNX_NODE_H
#define VN_ONNX_NODE_H

#include "compiler/graph/compose.h"
#include "compiler/onnx/weights.h"

#define MAX_LIST (2 * MAX_RANK)
#define MAX_ATTRIBUTES 64
/* A translation may store this many outputs, whether or not they are wanted. */
#define SPARE_OUTPUTS 4
#define VARIADIC INT32_MAX

/* What becomes of a node that needs a value which is known only at run time. */
enum doubt {
	DOUBT_REFUSES,
	DOUBT_CUTS,    /* the model: see cuts.h */
	DOUBT_UNWINDS, /* with -EAGAIN, to a branch or a loop, which tries again another way */
};

/* Where a node lies. A subgraph has its node's, which the translation may change first. */
struct context {
	u64 path; /* the same for this call of this node in every compilation, and for no other */
	enum doubt doubt;
	struct value *turn; /* differs in each turn of the loops around it, if they run as such */
};

/* The path of one of the things under @path. */
static inline u64 path_to(u64 path, u64 number)
{
	path = (path ^ path >> 29) * 0xbf58476d1ce4e5b9 + number + 1;
	return (path ^ path >> 32) * 0x94d049bb133111eb;
}

struct node {
	struct graph *graph;
	struct scope *scope;
	const Onnx__Node *proto;
	int opset;
	struct context context;
	u32 variant;	   /* from the operator's entry */
	struct value **in; /* the required ones are there; see optional_input() for the rest */
	struct value **out;
	u64 attributes_read;
};

/* @translate returns the first output, and stores any others. */
struct onnx_operator {
	const char *name;
	struct value *(*translate)(struct node *node);
	int min_inputs;
	int max_inputs;
	u32 variant;
	/* It gets float32 in place of the 16-bit types, and its results are rounded back. */
	bool widens;
	bool types_itself; /* or else its results have the type of its first operand: see typing.h */
	bool takes_sequences;
};

/* Exporters need not name a node, but must name its result. */
static inline const char *node_name(const Onnx__Node *node)
{
	return *text_of(node->name) || !node->n_outputs ? text_of(node->name) : node->outputs[0];
}

/* Refuses an attribute that the translation did not read, or an output that it did not make. */
void translate_node(struct node *node, const struct onnx_operator *op);

/* Translates @node as the operator @name would be, on other operands. It may read its attributes. */
struct value *translate_as(struct node *node, const char *name, struct value **in, int count);

/* A short list of integers: axes, sizes or pads. */
struct list {
	bool given;
	int count;
	s64 item[MAX_LIST];
};

/* An empty tensor has no element that could vary. */
static inline bool is_known(const struct value *value)
{
	return is_constant(value) || !shape_volume(shape_of(value));
}

struct value *optional_input(const struct node *node, size_t index);
/* If it is computed at run time, the node's &enum doubt applies. NULL if it is absent. */
const struct value *constant_input(const struct node *node, size_t index);
s64 integer_input(const struct node *node, size_t index);
struct list list_input(const struct node *node, size_t index);

const Onnx__Attribute *attribute(struct node *node, const char *name);
s64 integer_attribute(struct node *node, const char *name, s64 otherwise);
float real_attribute(struct node *node, const char *name, float otherwise);
const char *text_attribute(struct node *node, const char *name, const char *otherwise);
struct list list_attribute(struct node *node, const char *name);
/* Which of @names, a list that ends in NULL and starts with the default, the attribute has. */
int choice_attribute(struct node *node, const char *name, const char *const *names);
#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })
/* An axis of input 0. */
int axis_attribute(struct node *node, s64 otherwise);
/* For what was an attribute and, from opset @since on, is input @index. */
struct list moved_list(struct node *node, const char *name, int since, size_t index);

/* Counts @axis from 0. It must lie in [-rank, rank), or the node fails and this is 0. */
int checked_axis(const struct node *node, s64 axis, int rank);
/* A bit for each axis of the list. */
u32 axis_mask(const struct node *node, const struct list *axes, int rank);
/* Fails unless @x has from @least to @most axes. */
bool require_rank(const struct node *node, const struct value *x, int least, int most);
struct shape shape_from(const struct list *sizes);

#endif
