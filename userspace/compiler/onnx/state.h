/* SPDX-License-Identifier: MIT */
/* Pairing inputs with the outputs that renew them, as --state asks. */
#ifndef VN_ONNX_STATE_H
#define VN_ONNX_STATE_H

#include "compiler/onnx/scope.h"

/*
 * Fills graph->states with names, in the order of the model's inputs. @scope has the
 * weights and nothing else. A name is the very pointer that the model's port has.
 */
void pair_states(struct scope *scope, const Onnx__Graph *proto);
/* The pair that an input or output of the model belongs to, or NULL. */
struct state_pair *state_of(const struct graph *graph, const Onnx__Port *port);
/* Once both have their values: the output must fit where the input was. */
void check_state(struct graph *graph, const struct state_pair *state);

#endif
