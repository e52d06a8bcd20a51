/* SPDX-License-Identifier: MIT */
/*
 * Branches and loops. They lie in the one order of values, between marks, and what leaves
 * a region or reaches its next turn does so in a variable: the only value that changes.
 */
#ifndef VN_CONTROL_H
#define VN_CONTROL_H

#include "compiler/graph/build.h"

struct region *region_new(struct graph *graph);

/* One that a loop carries from turn to turn. It takes its place in @region at once. */
struct value *build_carried(struct graph *graph, struct region *region, struct value *initial);
/* One that each side of a branch on @flag stores something like @model in. Likewise. */
struct value *build_chosen(struct graph *graph, struct region *region, const struct value *model,
			   struct value *flag);
/* @pairs has a variable, then its new value, @count times. All change at once. */
void append_stores(struct graph *graph, struct region *region, struct value *const *pairs,
		   size_t count);
/* Moves @body to the end of @region, to run if the bool scalar @flag is true, or while it is. */
void append_branch(struct graph *graph, struct region *region, struct region *body,
		   struct value *flag);
void append_loop(struct graph *graph, struct region *region, struct region *body,
		 struct value *flag);

#endif
