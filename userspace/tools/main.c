// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"

#define EXIT_USAGE 2

static const struct command *const commands[] = {
	&compile_command, &run_command,	  &bench_command, &inspect_command, &load_command,
	&unload_command,  &reset_command, &fault_command, &unplug_command,  &plug_command,
};

static void print_overview(FILE *stream)
{
	fputs("Usage: vneuron COMMAND [ARGUMENT]...\n\n"
	      "Compiles ONNX models and runs them on a virtual Inferentia.\n\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'vneuron COMMAND --help' says more, and 'vneuron --version' which release this is.\n",
	      stream);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	return NULL;
}

static int dispatch(int argc, char **argv)
{
	const struct command *command = find_command(argv[0]);
	int err;

	if (!strcmp(argv[0], "--version")) {
		puts("vneuron " VNEURON_VERSION);
		return 0;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_overview(stdout);
		return 0;
	}
	if (!command)
		return usage_error("unknown command '%s'; see 'vneuron --help'", argv[0]);

	err = command->run(argc, argv);
	if (err == -EUSAGE)
		vn_error_append("; see 'vneuron %s --help'", command->name);
	if (err != -EHELPED)
		return err;
	fputs(command->help, stdout);
	return 0;
}

int main(int argc, char **argv)
{
	int err;

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	/* A write past 'ulimit -f' must fail, so that the half-written file is removed. */
	signal(SIGXFSZ, SIG_IGN);
	err = dispatch(argc - 1, argv + 1);
	if (!err && (fflush(stdout) || ferror(stdout)))
		err = vn_fail(-EIO, "cannot write to standard output: %s", strerror(errno));
	if (!err)
		return EXIT_SUCCESS;
	fprintf(stderr, "vneuron: %s\n", vn_error());
	return err == -EUSAGE ? EXIT_USAGE : EXIT_FAILURE;
}
