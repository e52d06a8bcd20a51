/* SPDX-License-Identifier: MIT */
/* One ONNX node, as the function that translates its operator sees it. */
#ifndef VN_ONNX_NODE_H
#define VN_ONNX_NODE_H

#include "compiler/build.h"
#include "compiler/onnx/weights.h"

#define MAX_LIST (2 * MAX_RANK)
#define VARIADIC INT32_MAX

struct node {
	struct graph *graph;
	const Onnx__Node *proto;
	int opset;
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
};

/* Each ends with an empty entry. */
extern const struct onnx_operator math_operators[];
extern const struct onnx_operator network_operators[];
extern const struct onnx_operator shape_operators[];

const struct onnx_operator *find_operator(const char *name);
/* Refuses an attribute that the translation did not read, or an output that it did not make. */
void translate_node(struct node *node, const struct onnx_operator *op);

/* A short list of integers: axes, sizes or pads. */
struct list {
	bool given;
	int count;
	s64 item[MAX_LIST];
};

struct value *optional_input(const struct node *node, size_t index);
/* Fails if the input is computed at run time. NULL if it is absent. */
const struct value *constant_input(const struct node *node, size_t index);
struct list list_input(const struct node *node, size_t index);

const Onnx__Attribute *attribute(struct node *node, const char *name);
s64 integer_attribute(struct node *node, const char *name, s64 otherwise);
float real_attribute(struct node *node, const char *name, float otherwise);
const char *text_attribute(struct node *node, const char *name, const char *otherwise);
struct list list_attribute(struct node *node, const char *name);
/* For what was an attribute and, from opset @since on, is input @index. */
struct list moved_list(struct node *node, const char *name, int since, size_t index);

/* Counts @axis from 0. It must lie in [-rank, rank), or the node fails and this is 0. */
int checked_axis(const struct node *node, s64 axis, int rank);
/* A bit for each axis of the list. */
u32 axis_mask(const struct node *node, const struct list *axes, int rank);
struct shape shape_from(const struct list *sizes);

#endif
