// SPDX-License-Identifier: MIT
#include "model/names.h"
#include "tools/shared/failure.h"
#include "tools/shared/files/model_file.h"
#include "tools/vneuron/interface.h"
#include "tools/vneuron/subcommands.h"

static void print_name(const struct vneff *model, const char *before, u32 name, const char *after)
{
	fputs(before, stdout);
	vn_print_escaped(stdout, model->strings + name);
	fputs(after, stdout);
}

static void print_tensor(const struct vneff *model, const char *role,
			 const struct vneff_tensor *tensor)
{
	print_name(model, role, tensor->name, ": ");
	printf("%s %s (%s)", vn_dtype_name(tensor->dtype),
	       vn_shape_text(tensor->rank, tensor->dim).s,
	       vn_size_text(vneff_tensor_size(tensor)).s);
}

static void print_ports(const struct vneff *model, u32 bucket)
{
	for (u32 i = 0; i < vneff_port_count(model); i++) {
		print_tensor(model, i < model->info->input_count ? "input " : "output ",
			     &vneff_ports(model, bucket)[i]);
		putchar('\n');
	}
}

static void print_instruction(const struct vneff *model, u32 index)
{
	const struct vneuron_instruction *insn = &model->instructions[index];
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
		 insn->opcode == VNEURON_OP_NORMALIZE || insn->opcode == VNEURON_OP_ATTENTION ?
			 vn_norm_name(insn->function) :
			 vn_function_name(insn->function));
	printf("%5u  %-11s  %-22s  %-22s", index, vn_opcode_name(insn->opcode), detail,
	       vn_shape_text(min_t(u32, insn->rank, VNEURON_MAX_RANK), insn->dim).s);
	print_name(model, "  ", model->labels[index], "\n");
}

static void print_step(const struct vneff_step *step, u32 index)
{
	if (step->kind == VNEFF_STEP_RUN)
		printf("step %u: run\n", index);
	else if (step->kind == VNEFF_STEP_PASS)
		printf("step %u: pass %s to the next core\n", index,
		       vn_size_text(step->pass.size).s);
	else if (vneff_is_collective(step))
		printf("step %u: %s of %u %s\n", index, vn_collective_name(step->kind), step->count,
		       vn_dtype_name(step->collective.dtype));
	else if (step->kind == VNEFF_STEP_SKIP)
		printf("step %u: go on to step %u unless flag %llu is set\n", index,
		       index + 1 + step->count, step->where);
	else
		printf("step %u: go back to step %u if flag %llu is set\n", index,
		       index - step->count, step->where);
}

static void print_plan(const struct vneff *model, const struct vneff_bucket *bucket)
{
	const struct vneff_step *steps = model->steps + bucket->first_step;
	u32 instructions = 0;

	for (u32 i = 0; i < bucket->step_count; i++)
		instructions += steps[i].kind == VNEFF_STEP_RUN ? steps[i].count : 0;
	printf("instructions: %u\n", instructions);
	for (u32 i = 0; i < bucket->step_count; i++) {
		if (bucket->step_count > 1)
			print_step(&steps[i], i);
		for (u32 at = 0; steps[i].kind == VNEFF_STEP_RUN && at < steps[i].count; at++)
			print_instruction(model, steps[i].where + at);
	}
}

static void print_memory(const struct vneff *model)
{
	struct vneff_stage stages[VNEFF_MAX_STAGES];

	printf("device memory: %s (%llu bytes): weights %s, activations %s, code %s",
	       vn_size_text(vneff_device_memory(model)).s, vneff_device_memory(model),
	       vn_size_text(model->weights_size).s, vn_size_text(vneff_scratch_size(model)).s,
	       vn_size_text(vneff_code_size(model)).s);
	if (model->state_count)
		printf(", state %s", vn_size_text(vneff_state_size(model)).s);
	putchar('\n');
	for (u32 i = 0, count = vneff_stages(model, stages); count > 1 && i < count; i++)
		printf("stage %u of %u: weights %s\n", i + 1, count,
		       vn_size_text(stages[i].weights_size).s);
	if (vneff_borrows(model))
		printf("borrows: %s of weights, from the model with the id %s\n",
		       vn_size_text(model->info->lender_size).s,
		       vn_uuid_text(model->info->lender).s);
}

static void print_model(const struct vneff *model)
{
	print_name(model, "model: ", model->info->name, "\n");
	print_name(model, "compiled by: ", model->info->producer, "");
	printf(" (format %u)\n", model->version);
	if (model->bucket_count == 1)
		print_ports(model, 0);
	for (u32 i = 0; i < model->state_count; i++) {
		print_tensor(model, "state ", &model->states[i].tensor);
		print_name(model, ", renewed by ", model->states[i].output, "\n");
	}
	print_memory(model);
	for (u32 i = 0; i < model->bucket_count; i++) {
		if (model->bucket_count > 1) {
			printf("\nbucket %u", i);
			print_name(model, ": ", model->buckets[i].name, "\n");
			print_ports(model, i);
		}
		print_plan(model, &model->buckets[i]);
	}
}

static int print_file(const struct vneff_file *file)
{
	struct vneff model;
	int err = vneff_read(&model, file);

	if (!err)
		err = vneff_verify_weights(&model, file);
	if (!err)
		print_model(&model);
	vneff_free(&model);
	return err;
}

struct request {
	struct source source;
	bool interface_only;
	bool json;
};

static int handle(void *context, int letter, char *argument)
{
	struct request *request = context;

	if (letter == 'I')
		request->interface_only = true;
	else if (letter == 'j')
		request->json = true;
	else
		return source_option(&request->source, letter, argument);
	return 0;
}

static int inspect(int argc, char **argv)
{
	static const struct option options[] = { SOURCE_OPTIONS,
						 { "interface", no_argument, NULL, 'I' },
						 { "json", no_argument, NULL, 'j' },
						 {} };
	static struct request request;
	int err = parse_options(argc, argv, "", options, handle, &request);
	struct vneff_file vneff;

	if (!err)
		err = model_operand(argc, argv, &request.source.path);
	if (err)
		return err;
	if (request.interface_only)
		return print_interface(&request.source);
	if (request.json)
		return usage_error("--json goes with --interface; add that");
	err = open_vneff(&request.source, &vneff);
	if (err)
		return err;
	err = print_file(&vneff);
	close_vneff(&vneff);
	return err ? vn_fail_at(err, "%s", request.source.path) : 0;
}

static int inspect_and_report(int argc, char **argv)
{
	return failure_report(argc, argv, inspect(argc, argv));
}

const struct command inspect_command = {
	.name = "inspect",
	.summary = "show a model's tensors, memory and instructions",
	.help = "Usage: vneuron inspect MODEL [OPTION]...\n\n"
		"Shows the inputs and outputs of a .vneff or .onnx model, the device memory that\n"
		"loading it takes, and its instructions. It needs no device.\n\n" SOURCE_HELP
		"  --interface            print only the inputs and outputs, as JSON, compiling nothing\n"
		"  --json                 with --interface, print a failure as JSON too\n"
		"\nExample: vneuron inspect resnet.onnx --dim batch=8\n",
	.run = inspect_and_report,
};
