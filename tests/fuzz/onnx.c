// SPDX-License-Identifier: MIT
/* An ONNX model is either refused with a reason, or compiled to a program that the chip accepts. */
#include "chip/ops/step.h"
#include "compiler/compiler.h"
#include "compiler/onnx/proto.h"
#include "model/questions.h"
#include "mutate_message.h"

static void verify(const struct vneff *model, u32 bucket)
{
	const struct vneff_step *steps = model->steps + model->buckets[bucket].first_step;
	static u64 sizes[VNEURON_MAX_SLOTS];

	vneff_slot_sizes(model, bucket, sizes);
	for (u32 i = 0; i < model->buckets[bucket].step_count; i++)
		for (u32 at = 0; steps[i].kind == VNEFF_STEP_RUN && at < steps[i].count; at++)
			must(!vn_step_prepare(&(struct vn_step){},
					      &model->instructions[steps[i].where + at], sizes,
					      vneff_slot_count(model)));
}

static void write_and_verify(struct vn_compiled *compiled)
{
	struct vn_blob file;
	struct vneff model;

	if (vn_compiled_bytes(compiled, &file)) {
		must_explain();
		return;
	}
	must(!vneff_read(&model, &vneff_in_memory(file.data, file.size)));
	must(!vneff_verify_weights(&model, &vneff_in_memory(file.data, file.size)));
	for (u32 bucket = 0; bucket < model.bucket_count; bucket++)
		verify(&model, bucket);
	vneff_free(&model);
	free(file.data);
}

/* Makes up what the part's questions would find. Returns whether it has any. */
static bool add_findings(const struct vneff *model, struct vn_blob *findings, u8 number)
{
	size_t before = findings->size;

	for (u32 i = model->info->input_count; i < vneff_port_count(model); i++) {
		enum vn_question kind = vn_question_of(model->strings + model->tensors[i].name);
		u64 size = kind == VN_SIZE ? vneff_tensor_size(&model->tensors[i]) : sizeof(s64);

		for (u64 at = 0; kind != VN_KEPT && kind != VN_NO_QUESTION && at < size; at++)
			((u8 *)findings->data)[findings->size++] = at % sizeof(s64) ? 0 : number;
	}
	return findings->size > before;
}

static int read_interface(const struct vn_interface *interface, void *context)
{
	for (size_t i = 0; i < interface->input_count; i++)
		must(interface->inputs[i].name && interface->inputs[i].rank <= VNEFF_MAX_RANK);
	for (size_t i = 0; i < interface->output_count; i++)
		must(interface->outputs[i].name);
	return 0;
}

/* Beside it lies one file of external data. */
static const char *model_path(void)
{
	static const u8 zeroes[PAGE];
	static bool has_weights;

	if (!has_weights)
		file_with("weights", (struct input){ zeroes, sizeof(zeroes) });
	has_weights = true;
	return private_path("model.onnx");
}

/* A word in a model calls for an option, so that an input stays a plain ONNX file. */
static bool mentions(const struct vn_blob *onnx, const char *word)
{
	return memmem(onnx->data, onnx->size, word, strlen(word));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct vn_blob onnx = { (void *)data, size };
	const struct vn_dim_option buckets = { "bucket", (u32[]){ 1, 4 }, 2 };
	static const char *const states[] = { "*=*_next" };
	static u8 found[VN_MAX_FINDINGS];
	struct vn_blob findings = { found };
	const struct vn_compile_options options = {
		.findings = size % 2 ? &findings : NULL,
		.states = states,
		.state_count = size % 4 && mentions(&onnx, "_next"),
		.dims = &buckets,
		.dim_count = mentions(&onnx, "bucket"),
		.cores = mentions(&onnx, "stage") ? 3 : 0,
		.name = "fuzz",
		.path = model_path(),
		.precision = size % 8 ? 0 : VNEURON_DTYPE_BFLOAT16,
		.weights = size % 3 ? VN_WEIGHTS_AS_GIVEN : size % (VN_WEIGHTS_INT4 + 1),
		.max_tokens = mentions(&onnx, "past_key") ? 9 : 0,
	};
	bool goes_on = true;

	if (vn_describe(&onnx, &options, read_interface, NULL))
		must_explain();
	for (int part = 0; goes_on && part < 4; part++) {
		struct vn_compiled *compiled = NULL;

		if (vn_compile(&onnx, &options, &compiled))
			must_explain();
		goes_on = compiled &&
			  add_findings(vn_compiled_tables(compiled), &findings, size % 7);
		if (compiled)
			write_and_verify(compiled);
		vn_compiled_free(compiled);
	}
	return 0;
}

static const char *suggest(const char *field)
{
	const char *chosen = NULL, *name = "";

	for (u32 count = 1; !strcmp(field, "op") && (name = vn_next_operator(name)); count++)
		if (!random_below(count))
			chosen = name;
	return chosen;
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t capacity, unsigned int seed)
{
	seed_random(seed);
	if (!random_below(10))
		return LLVMFuzzerMutate(data, size, capacity);
	return mutate_message(&onnx__model__descriptor, data, size, capacity, suggest);
}
