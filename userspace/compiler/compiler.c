// SPDX-License-Identifier: MIT
#include "compiler/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/buckets.h"
#include "compiler/decoder/decoder.h"
#include "compiler/lowering/lowering.h"
#include "compiler/onnx/file.h"
#include "compiler/onnx/import.h"
#include "compiler/output/tables.h"
#include "compiler/output/weights.h"
#include "compiler/passes/passes.h"
#include "compiler/print/print.h"

struct vn_compiled {
	struct onnx_file onnx;
	struct weights weights;
	struct vneff model;
	const struct vneff *lender;
	u32 bucket_count;
	struct graph graphs[];
};

static void make_decoder(struct graph *graph);

static const struct pass {
	const char *name;
	void (*run)(struct graph *graph);
	bool gives_code; /* as opposed to values */
} passes[] = {
	{ "import", import_onnx },
	{ "mark-exact", mark_exact_values },
	{ "keep-wide", keep_wide },
	{ "fuse-patterns", fuse_patterns },
	{ "fuse-attention", fuse_attention },
	{ "make-decoder", make_decoder },
	{ "fuse-quantized", fuse_quantized },
	{ "fuse-epilogues", fuse_epilogues },
	{ "fit-convolutions", fit_convolutions },
	{ "look-up-rows", look_up_rows },
	{ "fuse-elementwise", fuse_elementwise },
	{ "lowering", lower_graph, true },
	{ "coalescing", coalesce_copies, true },
	{ "strips", cut_into_strips, true },
	{ "placing", plan_memory, true },
};

static void make_decoder(struct graph *graph)
{
	struct graph probe;

	if (!graph->decoder)
		return;
	keep_last_token(graph);
	keep_caches(graph);
	if (graph->err)
		return;

	start_probe(&probe, graph);
	for (const struct pass *pass = passes; pass->run != make_decoder && !probe.err; pass++) {
		pass->run(&probe);
		count_uses(&probe);
	}
	keep_last_token(&probe);
	keep_caches(&probe);
	graph->err = probe.err;
	if (!graph->err)
		follow_positions(graph, &probe);
	graph_free(&probe);
}

const char *vn_pass_name(size_t index)
{
	return index < ARRAY_SIZE(passes) ? passes[index].name : NULL;
}

static void print_graph(struct graph *graph, const struct pass *pass, const char *bucket)
{
	if (*bucket) {
		print_quoted(graph->bucket ? "\nbucket " : "bucket ", bucket);
		putchar('\n');
	}
	if (pass->gives_code)
		print_code(graph);
	else
		print_values(graph);
}

static void translate(struct graph *graph, const char *bucket)
{
	const char *wanted = graph->options->print_after;

	for (const struct pass *pass = passes; pass < passes + ARRAY_SIZE(passes) && !graph->err;
	     pass++) {
		pass->run(graph);
		if (!pass->gives_code)
			count_uses(graph);
		if (wanted && !strcmp(wanted, pass->name) && !graph->err)
			print_graph(graph, pass, bucket);
	}
}

/* A model whose ports take every slot has none to reach a lender by, and so brings its own weights. */
static void choose_lender(struct vn_compiled *compiled, struct graph *graph)
{
	u32 slot = VNEFF_FIRST_TENSOR_SLOT + graph->port_count + graph->state_count;

	if (!graph->options->lender)
		return;
	if (slot == VNEURON_MAX_SLOTS) {
		if (graph->state_count)
			graph_unsupported(
				graph,
				"the model has %d inputs, outputs and states, which is one too "
				"many to share its state with another shape; join two",
				VNEFF_MAX_TENSORS);
		return;
	}
	compiled->lender = graph->options->lender;
	borrow_weights(graph, &compiled->weights, compiled->lender, slot);
}

static int compile_bucket(struct vn_compiled *compiled, struct graph *graph)
{
	const char *name;

	if (graph->options->max_tokens)
		start_decoder(graph);
	name = bucket_name(graph);
	translate(graph, name);
	cut_into_stages(graph);
	if (!graph->bucket)
		choose_lender(compiled, graph);
	place_weights(graph, &compiled->weights);
	add_bucket(graph, &compiled->model);
	if (graph->err && name && *name)
		vn_error_locate("with %s", name);
	return graph->err;
}

static int complete_tables(struct vn_compiled *compiled)
{
	const struct vneff *lender = compiled->lender;
	struct vneff *model = &compiled->model;

	if (lender && !vneff_same_states(model, lender))
		return vn_fail(-EINVAL,
			       "its state differs in name, type or shape from that of the model "
			       "whose weights it borrows; give both the same");
	if (lender) {
		memcpy(model->info->lender, lender->uuid, sizeof(lender->uuid));
		model->info->lender_size = lender->weights_size;
	}
	model->weights_size = compiled->weights.size;
	model->constant_count = compiled->weights.count;
	model->constants = calloc(model->constant_count + 1, sizeof(*model->constants));
	if (!model->constants)
		return vn_out_of_memory();
	list_weights(&compiled->weights, model->constants);
	return 0;
}

int vn_compile(const struct vn_blob *onnx, const struct vn_compile_options *options,
	       struct vn_compiled **result)
{
	int count = count_buckets(options), err = 0;
	struct vn_compiled *compiled;

	if (count < 0)
		return count;
	compiled = calloc(1, sizeof(*compiled) + count * sizeof(*compiled->graphs));
	if (!compiled)
		return vn_out_of_memory();
	compiled->onnx.bytes = onnx;
	compiled->bucket_count = count;

	for (u32 i = 0; i < compiled->bucket_count && !err; i++) {
		compiled->graphs[i] =
			(struct graph){ .options = options, .bucket = i, .onnx = &compiled->onnx };
		err = compile_bucket(compiled, &compiled->graphs[i]);
	}
	if (!err || (count > 1 && takes_single_tokens(&compiled->graphs[1])))
		err = complete_tables(compiled);
	if (err)
		vn_compiled_free(compiled);
	else
		*result = compiled;
	return err;
}

const struct vneff *vn_compiled_tables(const struct vn_compiled *compiled)
{
	return &compiled->model;
}

static int write_to(struct vneff_target target, struct vn_compiled *compiled)
{
	struct vneff_writer *writer;
	int err = vneff_write_start(&writer, target, &compiled->model);

	if (!err)
		err = write_weights(compiled->graphs, &compiled->weights, writer);
	return vneff_write_end(writer, err);
}

int vn_compiled_write(int fd, void *compiled)
{
	return write_to((struct vneff_target){ fd }, compiled);
}

int vn_compiled_bytes(struct vn_compiled *compiled, struct vn_blob *vneff)
{
	*vneff = (struct vn_blob){};
	if (!write_to((struct vneff_target){ .memory = vneff }, compiled))
		return 0;
	free(vneff->data);
	*vneff = (struct vn_blob){};
	return vn_fail(-ENOMEM, "out of host memory; free some, or use smaller dimensions");
}

void vn_compiled_free(struct vn_compiled *compiled)
{
	if (!compiled)
		return;
	vneff_free(&compiled->model);
	free_weights(&compiled->weights);
	onnx_file_close(&compiled->onnx);
	for (u32 i = 0; i < compiled->bucket_count; i++)
		graph_free(&compiled->graphs[i]);
	free(compiled);
}

int vn_describe(const struct vn_blob *onnx, const struct vn_compile_options *options,
		int (*use)(const struct vn_interface *, void *), void *context)
{
	struct onnx_file file = { onnx };
	struct graph graph = { .options = options, .onnx = &file };
	struct vn_interface interface = {};
	int err;

	describe_onnx(&graph, &interface);
	err = graph.err;
	if (!err)
		err = use(&interface, context);
	graph_free(&graph);
	return err;
}
