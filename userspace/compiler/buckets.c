// SPDX-License-Identifier: MIT
#include "compiler/buckets.h"

#include "compiler/decoder/decoder.h"

int count_buckets(const struct vn_compile_options *options)
{
	u64 count = 1;

	if (options->max_tokens &&
	    (options->dim_count || options->shape_count || options->state_count))
		return vn_fail(
			-EINVAL,
			"--max-tokens decides a decoder's shapes and state; drop --dim, --shape and --state");
	if (options->cores > 1 &&
	    (options->max_tokens || options->state_count || options->lender || options->lends))
		return vn_fail(
			-EINVAL,
			"a pipeline has no state, and shares no weights; drop --cores, or else "
			"--state, --max-tokens, --borrow and --lend");
	if (options->max_tokens)
		return (int)count_chunks(options);
	for (size_t i = 0; i < options->dim_count; i++) {
		count *= options->dims[i].count;
		if (count > 1 && options->cores > 1)
			return vn_fail(
				-EINVAL,
				"a pipeline has one set of shapes; drop --cores, or give each --dim one size");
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

	if (graph->decoder)
		return graph_printf(graph, "tokens=%lld", graph->decoder->tokens);
	for (size_t i = 0; i < options->dim_count && name; i++) {
		const struct vn_dim_option *dim = &options->dims[i];

		if (dim->count > 1)
			name = graph_printf(graph, "%s%s%.100s=%u", name, *name ? " " : "",
					    dim->name, size_in_bucket(options, dim, graph->bucket));
	}
	return name;
}
