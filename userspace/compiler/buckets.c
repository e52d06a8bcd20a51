// SPDX-License-Identifier: MIT
#include "compiler/buckets.h"

int count_buckets(const struct vn_compile_options *options)
{
	u64 count = 1;

	for (size_t i = 0; i < options->dim_count; i++) {
		count *= options->dims[i].count;
		if (count > VNEFF_MAX_BUCKETS)
			return vn_fail(-EINVAL,
				       "the sizes of --dim come to over %d buckets, one for each "
				       "combination; list fewer",
				       VNEFF_MAX_BUCKETS);
	}
	return (int)count;
}

u32 size_in_bucket(const struct vn_compile_options *options, const struct vn_dim_option *dim,
		   u32 bucket)
{
	for (const struct vn_dim_option *later = dim + 1;
	     later < options->dims + options->dim_count; later++)
		bucket /= later->count;
	return dim->sizes[bucket % dim->count];
}

bool shares_weights(const struct vn_compile_options *options)
{
	return options->lends || options->lender || count_buckets(options) > 1;
}

const char *bucket_name(struct graph *graph)
{
	const struct vn_compile_options *options = graph->options;
	const char *name = "";

	for (size_t i = 0; i < options->dim_count && name; i++) {
		const struct vn_dim_option *dim = &options->dims[i];

		if (dim->count > 1)
			name = graph_printf(graph, "%s%s%.100s=%u", name, *name ? " " : "",
					    dim->name, size_in_bucket(options, dim, graph->bucket));
	}
	return name;
}
