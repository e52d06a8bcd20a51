// SPDX-License-Identifier: MIT
#include <string.h>

#include "tools/vneuron/generate/generate.h"
#include "tools/vneuron/subcommands.h"

static int generate(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";

	if (!strcmp(kind, "cdi"))
		return generate_cdi(argc - 1, argv + 1);
	if (!strcmp(kind, "slurm"))
		return generate_slurm(argc - 1, argv + 1);
	return no_such_action("generate", kind, "cdi or slurm");
}

const struct command generate_command = {
	.name = "generate",
	.summary = "write the configuration for Slurm or a container engine",
	.help = "Usage: vneuron generate cdi [--output FILE]\n"
		"       vneuron generate slurm [--output FOLDER] [--nodes NAMES] [--cpus N]\n\n"
		"'cdi' describes the devices, tools and libraries to Podman, Docker and containerd,\n"
		"as aws.amazon.com/neuron=N and aws.amazon.com/neuron=all. It needs the module.\n"
		"'slurm' makes gres.conf, nodes.conf for slurm.conf to include, and task-prolog.\n"
		"Run either again after a change of profile.\n\n"
		"  -o, --output PATH  write there, in place of standard output\n"
		"  --nodes NAMES      the nodes that are like this one, as in node[1-16] (default: this one)\n"
		"  --cpus N           of each node (default: as many as this one has)\n\n"
		"Example: sudo vneuron generate cdi --output /etc/cdi/vneuron.json\n",
	.run = generate,
};
