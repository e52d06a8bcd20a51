// SPDX-License-Identifier: MIT
#include "tools/vneuron/subcommands.h"

int main(int argc, char **argv)
{
	static const struct command *const commands[] = {
		&compile_command, &run_command,	   &bench_command,    &inspect_command,
		&exec_command,	  &status_command, &watch_command,    &doctor_command,
		&load_command,	  &unload_command, &reset_command,    &fault_command,
		&unplug_command,  &plug_command,   &generate_command, NULL,
	};
	static const struct program vneuron = {
		.name = "vneuron",
		.purpose = "Compiles ONNX models and runs them on a virtual Inferentia.",
		.example = "vneuron run model.onnx --input x=x.npy --output y=y.npy",
		.commands = commands,
	};

	return program_main(&vneuron, argc, argv);
}
