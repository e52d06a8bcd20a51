// SPDX-License-Identifier: MIT
/* An ONNX model is either refused with a reason, or compiled to a program that the chip accepts. */
#include "chip/ops/step.h"
#include "compiler/compiler.h"
#include "compiler/onnx/proto.h"
#include "mutate_message.h"

static void verify(const struct vn_blob *file)
{
	static u64 sizes[VNEURON_MAX_SLOTS];
	const struct vneuron_instruction *instructions;
	struct vneff model;
	u32 slots = 0;

	must(!vneff_parse(&model, file->data, file->size));
	sizes[slots++] = model.header.constants_size;
	sizes[slots++] = model.header.scratch_size;
	for (u32 i = 0; i < vneff_tensor_count(&model); i++) {
		struct vneff_tensor tensor = vneff_tensor(&model, i);

		sizes[slots++] = vneff_tensor_size(&tensor);
	}
	instructions = model.instructions;
	for (u32 i = 0; i < model.header.instruction_count; i++)
		must(!vn_step_prepare(&(struct vn_step){}, &instructions[i], sizes, slots));
}

static int read_interface(const struct vn_interface *interface, void *context)
{
	for (size_t i = 0; i < interface->input_count; i++)
		must(interface->inputs[i].name && interface->inputs[i].rank <= VNEFF_MAX_RANK);
	for (size_t i = 0; i < interface->output_count; i++)
		must(interface->outputs[i]);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct vn_blob onnx = { (void *)data, size };
	const struct vn_compile_options options = {
		.name = "fuzz",
		/* No external data can lie there. */
		.path = "/dev/null/model.onnx",
		.precision = size % 8 ? 0 : VNEURON_DTYPE_BFLOAT16,
	};
	struct vn_blob vneff = {};

	if (vn_describe(&onnx, read_interface, NULL))
		must_explain();
	if (vn_compile(&onnx, &options, &vneff))
		must_explain();
	else
		verify(&vneff);
	free(vneff.data);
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
