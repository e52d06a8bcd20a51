// SPDX-License-Identifier: MIT
#include <string.h>

#include "tools/neuron-cli/client.h"

int main(int argc, char **argv)
{
	static const struct command *const commands[] = {
		&list_ncg_command,
		&create_ncg_command,
		&destroy_ncg_command,
		&list_model_command,
		&load_command,
		&start_command,
		&stop_command,
		&unload_command,
		&infer_command,
		&reset_command,
		NULL,
	};
	static const struct program neuron_cli = {
		.name = "neuron-cli",
		.purpose =
			"Manages the groups and models of a neuron-rtd. '-a ADDRESS', before or after\n"
			"the command, or NEURON_RTD_ADDRESS says which.",
		.example = "neuron-cli -a unix:/run/neuron.sock0 list-model",
		.commands = commands,
	};
	int status;

	if (argc > 2 && (!strcmp(argv[1], "-a") || !strcmp(argv[1], "--address"))) {
		client_option(NULL, 'a', argv[2]);
		argc -= 2;
		argv += 2;
	}
	status = program_main(&neuron_cli, argc, argv);
	client_close();
	return status;
}
