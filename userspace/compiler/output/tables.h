/* SPDX-License-Identifier: MIT */
#ifndef VN_OUTPUT_TABLES_H
#define VN_OUTPUT_TABLES_H

#include "compiler/graph/graph.h"

/*
 * Adds a bucket whose code has all of its places. The first also gives what the buckets
 * have in common, which the others must agree with. @model starts as zeroes.
 */
void add_bucket(struct graph *graph, struct vneff *model);

#endif
