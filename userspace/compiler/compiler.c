// SPDX-License-Identifier: MIT
#include "compiler/compiler.h"

#include "compiler/lowering/lowering.h"
#include "compiler/onnx/import.h"
#include "compiler/passes/passes.h"

int vn_compile(const struct vn_blob *onnx, const struct vn_compile_options *options,
	       struct vn_blob *vneff)
{
	struct graph graph = { .options = options };

	/* Each stage does nothing once one has failed. */
	import_onnx(&graph, onnx);
	count_uses(&graph);
	mark_exact_values(&graph);
	fuse_patterns(&graph);
	count_uses(&graph);
	fuse_epilogues(&graph);
	count_uses(&graph);
	lower_graph(&graph);
	plan_memory(&graph);
	write_vneff(&graph, options->name, vneff);

	graph_free(&graph);
	return graph.err;
}

int vn_describe(const struct vn_blob *onnx, int (*use)(const struct vn_interface *, void *),
		void *context)
{
	struct graph graph = { .options = &(struct vn_compile_options){} };
	struct vn_interface interface = {};
	int err;

	describe_onnx(&graph, onnx, &interface);
	err = graph.err ?: use(&interface, context);
	graph_free(&graph);
	return err;
}
