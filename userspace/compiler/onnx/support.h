/* SPDX-License-Identifier: MIT */
/* What a node's operator is: one of ours, one of the model's functions, or neither. */
#ifndef VN_ONNX_SUPPORT_H
#define VN_ONNX_SUPPORT_H

#include "compiler/onnx/node.h"
#include "compiler/onnx/parse.h"

struct function {
	const Onnx__Function *proto;
	bool checked;
	struct function *next_to_check;
};

/* A model's functions, in order of name. */
struct library {
	struct function *functions;
	size_t count;
};

struct library index_functions(struct graph *graph, const Onnx__Model *model);
struct function *function_of(const struct library *library, const Onnx__Node *node);
const struct onnx_operator *operator_of(const Onnx__Node *node);
/* Whether it is a standard one that matches @pattern, as a file's name would in a shell. */
bool is_operator(const Onnx__Node *node, const char *pattern);

/* Of its own nodes, without looking into functions or subgraphs. */
bool knows_operators(const struct library *library, const Onnx__Graph *proto);
/* Names at once all that @proto, and the functions that it calls, would need. */
void check_operators(struct graph *graph, const struct library *library, const Onnx__Graph *proto);
/* After a refusal: adds every other operator and type that the model has and we lack. */
void list_lacks(struct parser *parser, const struct library *library, const Onnx__Model *model);
/* The version of the standard operators, or @otherwise if none is named. */
int standard_opset(struct graph *graph, Onnx__Opset *const *opsets, size_t count, int otherwise);

#endif
