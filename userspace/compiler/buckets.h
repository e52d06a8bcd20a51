/* SPDX-License-Identifier: MIT */
/* Buckets are numbered like the rows of a table in which the last dimension changes fastest. */
#ifndef VN_BUCKETS_H
#define VN_BUCKETS_H

#include "compiler/graph/graph.h"

/* Or a negative errno, if they are too many. */
int count_buckets(const struct vn_compile_options *options);
u32 size_in_bucket(const struct vn_compile_options *options, const struct vn_dim_option *dim,
		   u32 bucket);
/* Whether other shapes use the same weights, as buckets or by borrowing. */
bool shares_weights(const struct vn_compile_options *options);
/* As in "batch=1 sequence=128", of the dimensions that have several sizes. */
const char *bucket_name(struct graph *graph);

#endif
