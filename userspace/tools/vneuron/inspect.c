// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tools/vneuron/interface.h"
#include "tools/vneuron/subcommands.h"

#define NAME_OF(table, index) ((index) < ARRAY_SIZE(table) && (table)[index] ? (table)[index] : "?")

static const char *const opcodes[] = {
	[VNEURON_OP_COPY] = "copy",	      [VNEURON_OP_ELEMENTWISE] = "elementwise",
	[VNEURON_OP_GATHER] = "gather",	      [VNEURON_OP_REDUCE] = "reduce",
	[VNEURON_OP_NORMALIZE] = "normalize", [VNEURON_OP_MATMUL] = "matmul",
	[VNEURON_OP_CONV] = "conv",	      [VNEURON_OP_POOL] = "pool",
	[VNEURON_OP_SPREAD] = "spread",	      [VNEURON_OP_COLLECT] = "collect",
	[VNEURON_OP_DEPTHWISE] = "depthwise", [VNEURON_OP_SCATTER] = "scatter",
};

static const char *const functions[] = {
	[VNEURON_FN_IDENTITY] = "",
	[VNEURON_FN_NEG] = "neg",
	[VNEURON_FN_ABS] = "abs",
	[VNEURON_FN_CLIP] = "clip",
	[VNEURON_FN_SQRT] = "sqrt",
	[VNEURON_FN_EXP] = "exp",
	[VNEURON_FN_LOG] = "log",
	[VNEURON_FN_TANH] = "tanh",
	[VNEURON_FN_SIGMOID] = "sigmoid",
	[VNEURON_FN_ERF] = "erf",
	[VNEURON_FN_GELU] = "gelu",
	[VNEURON_FN_FLOOR] = "floor",
	[VNEURON_FN_ROUND] = "round",
	[VNEURON_FN_SIN] = "sin",
	[VNEURON_FN_COS] = "cos",
	[VNEURON_FN_ATAN] = "atan",
	[VNEURON_FN_EXPM1] = "expm1",
	[VNEURON_FN_LOG1P] = "log1p",
	[VNEURON_FN_ADD] = "add",
	[VNEURON_FN_SUB] = "sub",
	[VNEURON_FN_MUL] = "mul",
	[VNEURON_FN_DIV] = "div",
	[VNEURON_FN_POW] = "pow",
	[VNEURON_FN_MIN] = "min",
	[VNEURON_FN_MAX] = "max",
	[VNEURON_FN_EQUAL] = "equal",
	[VNEURON_FN_LESS] = "less",
	[VNEURON_FN_LESS_EQUAL] = "less-equal",
	[VNEURON_FN_REMAINDER] = "remainder",
	[VNEURON_FN_AND] = "and",
	[VNEURON_FN_OR] = "or",
	[VNEURON_FN_XOR] = "xor",
	[VNEURON_FN_SHIFT_LEFT] = "shift-left",
	[VNEURON_FN_SHIFT_RIGHT] = "shift-right",
	[VNEURON_FN_SELECT] = "select",
};

static const char *const norms[] = {
	[VNEURON_NORM_SOFTMAX] = "softmax",
	[VNEURON_NORM_LOG_SOFTMAX] = "log-softmax",
	[VNEURON_NORM_SOFTMAX_OR_ZERO] = "softmax-or-zero",
	[VNEURON_NORM_LAYER] = "layer",
};

static void print_name(const struct vneff *model, const char *before, u32 name, const char *after)
{
	fputs(before, stdout);
	vn_print_escaped(stdout, model->strings + name);
	fputs(after, stdout);
}

static void print_tensors(const struct vneff *model)
{
	for (u32 i = 0; i < vneff_tensor_count(model); i++) {
		struct vneff_tensor tensor = vneff_tensor(model, i);

		print_name(model, i < model->header.input_count ? "input " : "output ", tensor.name,
			   ": ");
		printf("%s %s (%s)\n", vn_dtype_name(tensor.dtype),
		       vn_shape_text(tensor.rank, tensor.dim).s,
		       vn_size_text(vneff_tensor_size(&tensor)).s);
	}
}

static void print_instruction(const struct vneff *model, u32 index)
{
	const struct vneuron_instruction *insn = (struct vneuron_instruction *)model->instructions +
						 index;
	bool convolves = insn->opcode == VNEURON_OP_CONV || insn->opcode == VNEURON_OP_DEPTHWISE;
	bool is_product = convolves || insn->opcode == VNEURON_OP_MATMUL ||
			  insn->opcode == VNEURON_OP_COLLECT;
	const struct vneuron_window *window = convolves ? insn->param.conv.window :
					      insn->opcode == VNEURON_OP_POOL ? insn->param.pool :
										NULL;
	char taps[32] = "", detail[96];

	if (window)
		snprintf(taps, sizeof(taps), "%ux%u ", window[0].size, window[1].size);
	snprintf(detail, sizeof(detail), "%s%s%s%s", taps,
		 is_product && insn->src[2].dtype ? "bias " : "",
		 is_product && insn->src[3].dtype ? "residual " : "",
		 insn->opcode == VNEURON_OP_NORMALIZE ? NAME_OF(norms, insn->function) :
							NAME_OF(functions, insn->function));
	printf("%5u  %-11s  %-22s  %-22s", index, NAME_OF(opcodes, insn->opcode), detail,
	       vn_shape_text(min_t(u32, insn->rank, VNEURON_MAX_RANK), insn->dim).s);
	print_name(model, "  ", vneff_label(model, index), "\n");
}

static void print_model(const struct vneff *model)
{
	const struct vneff_header *header = &model->header;

	print_name(model, "model: ", header->name, "\n");
	print_name(model, "compiled by: ", header->producer, "");
	printf(" (format %u)\n", header->version);
	print_tensors(model);
	printf("device memory: %s (%llu bytes): weights %s, activations %s, code %s\n",
	       vn_size_text(vneff_device_memory(model)).s, vneff_device_memory(model),
	       vn_size_text(header->constants_size).s, vn_size_text(header->scratch_size).s,
	       vn_size_text(vneff_code_size(model)).s);
	printf("instructions: %u\n", header->instruction_count);
	for (u32 i = 0; i < header->instruction_count; i++)
		print_instruction(model, i);
}

struct request {
	struct source source;
	bool interface_only;
};

static int handle(void *context, int letter, char *argument)
{
	struct request *request = context;

	if (letter != 'I')
		return source_option(&request->source, letter, argument);
	request->interface_only = true;
	return 0;
}

static int inspect(int argc, char **argv)
{
	static const struct option options[] = { SOURCE_OPTIONS,
						 { "interface", no_argument, NULL, 'I' },
						 {} };
	static struct request request;
	struct vn_blob file;
	struct vneff model;
	bool compiled;
	int err = parse_options(argc, argv, "", options, handle, &request);

	err = err ?: model_operand(argc, argv, &request.source.path);
	if (!err && request.interface_only)
		return print_interface(&request.source);
	err = err ?: source_read(&request.source, &file, &compiled);
	if (err)
		return err;
	err = vneff_parse(&model, file.data, file.size);
	if (!err)
		print_model(&model);
	free(file.data);
	return err;
}

const struct command inspect_command = {
	.name = "inspect",
	.summary = "show a model's tensors, memory and instructions",
	.help = "Usage: vneuron inspect MODEL [OPTION]...\n\n"
		"Shows the inputs and outputs of a .vneff or .onnx model, the device memory that\n"
		"loading it takes, and its instructions. It needs no device.\n\n" SOURCE_HELP
		"  --interface            print only the inputs and outputs, as JSON, compiling nothing\n"
		"\nExample: vneuron inspect resnet.onnx --dim batch=8\n",
	.run = inspect,
};
