// SPDX-License-Identifier: MIT
#include <string.h>

#include "tools/vneuron/inference.h"
#include "tools/vneuron/subcommands.h"

/* It cannot be staged, so it waits until the outputs need no more than renaming. */
static int save_trace(void *context)
{
	struct inference *inference = context;
	const struct side *outputs = &inference->exchange.sides[VNEURON_OUTPUT];
	const char *path = inference->trace_path;

	if (!path)
		return 0;
	for (unsigned int i = 0; i < outputs->file_count; i++)
		if (!strcmp(path, outputs->files[i].path))
			return usage_error(
				"the trace and an output would go to %s; give each its own file",
				path);
	return from_runtime(vneuron_trace_stop(&inference->model, 1, path));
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

	inference.in_parts = true;
	if (!err)
		err = model_operand(argc, argv, &inference.source.path);
	if (!err)
		err = inference_prepare(&inference);
	if (!err)
		err = inference_run(&inference, NULL);
	if (!err)
		err = inference_read_state(&inference);
	if (!err)
		err = exchange_save(&inference.exchange, save_trace, &inference);
	if (!err && !inference.exchange.sides[VNEURON_OUTPUT].file_count)
		exchange_print(&inference.exchange);
	inference_finish(&inference);
	return err;
}

const struct command run_command = {
	.name = "run",
	.summary = "run a model once, on .npy or .npz files",
	.help = "Usage: vneuron run MODEL --input NAME=FILE.npy... [--output NAME=FILE.npy]...\n\n"
		"Runs a .vneff, or an .onnx that it compiles for the shapes of the inputs. Without\n"
		"--output it prints the start of each output. NAME= may be left out where the\n"
		"model has only one input, or one output. A .npz file without NAME= holds them all.\n"
		"A state starts as zeroes unless it is given as an input, and ends as an output.\n"
		"An .onnx whose sizes depend on its data runs in parts, each compiled for the sizes found.\n\n"
		"  -i, --input NAME=FILE  an input; every one is needed\n"
		"  -o, --output NAME=FILE where to save an output\n"
		"  --trace FILE.json      save when each instruction ran, for Perfetto\n" COMPILER_HELP
			INFERENCE_HELP
		"\nExample: vneuron run resnet.onnx --input x=cat.npy --output logits=logits.npy\n",
	.run = run,
};
