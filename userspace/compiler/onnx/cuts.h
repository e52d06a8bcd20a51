/* SPDX-License-Identifier: MIT */
/*
 * Cutting a model where a size depends on its data: see model/questions.h for the other side.
 *
 * A node that needs such a value asks for it, and fails with -EAGAIN. It then waits, with all that
 * depends on it, while the other nodes are translated. Those are one part. If the findings have
 * answers to its questions, it has run already: what it leaves becomes inputs, and the nodes that
 * wait are tried again. So each compilation goes through the earlier parts just as those did,
 * unless it is the one that compiled them and has waited for their findings.
 */
#ifndef VN_ONNX_CUTS_H
#define VN_ONNX_CUTS_H

#include "compiler/onnx/scope.h"
#include "model/questions.h"

/* @value, which the model calls @name, as a constant. A node's questions differ in their @slot. */
struct value *known_value(const struct node *node, u64 slot, struct value *value, const char *name);
/* The host's answer to a node's one question, as an int64 vector. */
struct value *host_answer(const struct node *node, enum vn_question kind, struct value *question);

/*
 * Goes on from part to part, once @scope has been translated. Returns true, with the outputs
 * among the graph's ports, if it stops at one before the last.
 */
bool cut_parts(struct scope *scope, const Onnx__Graph *proto);
/* Once the graph is whole: adds what this part reads of the earlier ones to its inputs. */
void add_part_inputs(struct importer *importer);

#endif
