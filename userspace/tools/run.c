// SPDX-License-Identifier: MIT
#include <string.h>

#include "tools/inference.h"

#define SHOWN_ELEMENTS 10

/* Stages output file @first, and with it any later ones that go to the same archive. */
static int stage_file(const struct inference *inference, unsigned int first,
		      struct vn_staged_file *staged)
{
	static struct array_to_save arrays[VNEFF_MAX_TENSORS];
	const struct tensor_files *files = &inference->files[VNEURON_OUTPUT];
	const char *path = files->file[first].path;
	unsigned int count = 0;

	for (const struct tensor_file *file = files->file; file < files->file + files->count;
	     file++) {
		if (strcmp(file->path, path) != 0)
			continue;
		if (file < files->file + first)
			return 0;
		arrays[count++] = (struct array_to_save){
			vneuron_model_port(inference->model, VNEURON_OUTPUT, file->index),
			vneuron_tensor_data(inference->tensors[VNEURON_OUTPUT][file->index]),
		};
	}
	if (inference->trace_path && !strcmp(inference->trace_path, path))
		return usage_error("the trace and an output would go to %s; give each its own file",
				   path);
	return arrays_stage(staged, path, arrays, count);
}

/* All of the files or none. */
static int write_files(const struct inference *inference)
{
	static struct vn_staged_file staged[VNEFF_MAX_TENSORS];
	const struct tensor_files *files = &inference->files[VNEURON_OUTPUT];
	int err = 0;

	for (unsigned int i = 0; i < files->count && !err; i++)
		err = stage_file(inference, i, &staged[i]);
	/* It cannot be staged, so it waits until the outputs need no more than renaming. */
	if (!err && inference->trace_path)
		err = from_runtime(vneuron_trace_stop(&inference->model, 1, inference->trace_path));
	for (unsigned int i = 0; i < files->count; i++) {
		err = err ?: vn_file_commit(&staged[i]);
		vn_file_discard(&staged[i]);
	}
	return err;
}

static void print_element(const void *data, u32 dtype, size_t index)
{
	switch (dtype) {
	case VNEURON_DTYPE_FLOAT32:
		printf(" %.6g", ((const float *)data)[index]);
		break;
	case VNEURON_DTYPE_INT64:
		printf(" %lld", ((const s64 *)data)[index]);
		break;
	case VNEURON_DTYPE_INT32:
		printf(" %d", ((const s32 *)data)[index]);
		break;
	case VNEURON_DTYPE_INT8:
		printf(" %d", ((const s8 *)data)[index]);
		break;
	case VNEURON_DTYPE_FLOAT16:
	case VNEURON_DTYPE_BFLOAT16:
		printf(" %.5g", vn_real_of((const u16 *)data + index, dtype));
		break;
	default:
		printf(" %u", ((const u8 *)data)[index]);
	}
}

static void print_outputs(const struct inference *inference)
{
	const struct vneuron_port *port;

	for (unsigned int i = 0; (port = vneuron_model_port(inference->model, VNEURON_OUTPUT, i));
	     i++) {
		size_t count = 1;

		for (u32 axis = 0; axis < port->rank; axis++)
			count *= port->shape[axis];
		vn_print_escaped(stdout, port->name);
		printf(": %s %s:", vn_dtype_name(port->dtype),
		       vn_shape_text(port->rank, port->shape).s);
		for (size_t at = 0; at < min_t(size_t, count, SHOWN_ELEMENTS); at++)
			print_element(vneuron_tensor_data(inference->tensors[VNEURON_OUTPUT][i]),
				      port->dtype, at);
		puts(count > SHOWN_ELEMENTS ? " ..." : "");
	}
}

static int run(int argc, char **argv)
{
	static const struct option options[] = { INFERENCE_OPTIONS,
						 COMPILER_OPTIONS,
						 { "output", required_argument, NULL, 'o' },
						 { "trace", required_argument, NULL, 'T' },
						 {} };
	static struct inference inference;
	int err = parse_options(argc, argv, "i:o:v", options, inference_option, &inference);

	if (!err)
		err = model_operand(argc, argv, &inference.source.path);
	if (!err)
		err = inference_prepare(&inference) ?: inference_run(&inference, NULL);
	if (!err)
		err = write_files(&inference);
	if (!err && !inference.files[VNEURON_OUTPUT].count)
		print_outputs(&inference);
	inference_finish(&inference);
	return err;
}

const struct command run_command = {
	.name = "run",
	.summary = "run a model once, on .npy or .npz files",
	.help = "Usage: vneuron run MODEL --input NAME=FILE.npy... [--output NAME=FILE.npy]...\n\n"
		"Runs a .vneff, or an .onnx that it compiles for the shapes of the inputs. Without\n"
		"--output it prints the start of each output. NAME= may be left out where the\n"
		"model has only one input, or one output. A .npz file without NAME= holds them all.\n\n"
		"  -i, --input NAME=FILE  an input; every one is needed\n"
		"  -o, --output NAME=FILE where to save an output\n"
		"  --trace FILE.json      save when each instruction ran, for Perfetto\n" COMPILER_HELP
			INFERENCE_HELP
		"\nExample: vneuron run resnet.onnx --input x=cat.npy --output logits=logits.npy\n",
	.run = run,
};
