// SPDX-License-Identifier: MIT
#include <string.h>

#include "tools/command.h"

static const struct command *const commands[] = {
	&compile_command, &run_command,	   &bench_command, &inspect_command, &status_command,
	&watch_command,	  &doctor_command, &load_command,  &unload_command,  &reset_command,
	&fault_command,	  &unplug_command, &plug_command,
};

static void print_overview(FILE *stream)
{
	fputs("Usage: vneuron COMMAND [ARGUMENT]...\n\n"
	      "Compiles ONNX models and runs them on a virtual Inferentia.\n\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'vneuron COMMAND --help' says more, and 'vneuron --version' which release this is.\n\n"
	      "Example: vneuron run model.onnx --input x=x.npy --output y=y.npy\n",
	      stream);
}

static int without_subcommand(int argc, char **argv)
{
	if (!strcmp(argv[1], "--version"))
		return -EVERSION;
	if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 &&
	    strcmp(argv[1], "help") != 0)
		return usage_error("unknown command '%s'", argv[1]);
	print_overview(stdout);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct command vneuron = { .name = "vneuron", .run = without_subcommand };

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, argv[1]))
			return command_main(vneuron.name, commands[i], argc - 1, argv + 1);
	return command_main(vneuron.name, &vneuron, argc, argv);
}
