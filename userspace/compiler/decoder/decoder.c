// SPDX-License-Identifier: MIT
#include "compiler/decoder/decoder.h"

/* Not 0, for which builders take short cuts. */
#define PROBE_PAST 1

/* Up to half of the room, so that the cache is longer than the probe's. */
u32 count_chunks(const struct vn_compile_options *options)
{
	return 32 - __builtin_clz(min(options->max_tokens / 2, MAX_CHUNK));
}

bool takes_single_tokens(const struct graph *graph)
{
	return graph->err == -EBADMSG && graph->decoder && graph->decoder->misfits &&
	       graph->decoder->tokens == 2;
}

static void start(struct graph *graph, bool is_probe)
{
	s64 tokens = 1LL << graph->bucket;

	graph->decoder = graph_alloc(graph, 1, sizeof(*graph->decoder));
	if (graph->decoder)
		*graph->decoder = (struct decoder){ is_probe ? PROBE_PAST :
							       graph->options->max_tokens - tokens,
						    tokens };
}

void start_decoder(struct graph *graph)
{
	start(graph, false);
}

void start_probe(struct graph *probe, const struct graph *graph)
{
	*probe = (struct graph){ .options = graph->options,
				 .bucket = graph->bucket,
				 .onnx = graph->onnx,
				 .is_passing = true };
	start(probe, true);
}
