// SPDX-License-Identifier: MIT
/* What Slurm's three files say. */
#include "tools/vneuron/generate/generate.h"

void print_gres_conf(FILE *out, const struct slurm_node *node)
{
	fputs("# Slurm confines and numbers only a GRES that has a plugin, hence gpu.\n", out);
	if (!node->host)
		fputs("# The embedded backend has no nodes: each file is a link to " STAND_IN_DEVICE
		      ".\n",
		      out);
	for (unsigned int id = 0; id < node->device_count; id++) {
		const struct host_device *device = node->host ? &node->host->devices[id] : NULL;

		fprintf(out, "NodeName=%s Name=gpu Type=neuron Flags=no_gpu_env ", node->names);
		if (!device)
			fprintf(out, "File=%s/neuron%u\n", node->folder, id);
		else if (device->count == 1)
			fprintf(out, "File=%s\n", device->nodes[0].path);
		else
			fprintf(out, "MultipleFiles=%s,%s\n", device->nodes[0].path,
				device->nodes[1].path);
	}
}

void print_node_conf(FILE *out, const struct slurm_node *node)
{
	fprintf(out, "GresTypes=gpu\nNodeName=%s CPUs=%llu Gres=gpu:neuron:%u Features=%s\n",
		node->names, node->cpus, node->device_count, node->device.profile);
}

static const char prolog_body[] =
	"\n"
	"# A step inherits SLURM_JOB_GPUS from its batch script, which may be on another node.\n"
	"if [ \"$SLURM_STEP_ID\" ]; then given=$SLURM_STEP_GPUS; else given=$SLURM_JOB_GPUS; fi\n"
	"if [ \"${SLURM_GPUS_ON_NODE:-0}\" = 0 ]; then\n"
	"\tgiven=\n"
	"elif [ -z \"$given\" ]; then\n"
	"\techo 'print vneuron: Slurm has not said which devices this task has, so it gets no"
	" cores; ask with --gres, or leave the type out of --gpus-per-task'\n"
	"fi\n"
	"\n"
	"# Cores count from 0 over the devices that the task can open: if confined, only its own.\n"
	"device=0 core=0 cores='' last='' gap=''\n"
	"for node in $nodes; do\n"
	"\tleft=0\n"
	"\t[ -r \"$node\" ] && [ -w \"$node\" ] && left=$cores_each\n"
	"\twhile [ \"$left\" -gt 0 ]; do\n"
	"\t\tcase ,$given, in *,$device,*)\n"
	"\t\t\t[ \"${last:-$((core - 1))}\" = $((core - 1)) ] || gap=yes\n"
	"\t\t\tcores=${cores:+$cores,}$core last=$core\n"
	"\t\t\t;;\n"
	"\t\tesac\n"
	"\t\tcore=$((core + 1)) left=$((left - 1))\n"
	"\tdone\n"
	"\tdevice=$((device + 1))\n"
	"done\n"
	"\n"
	"# One by one, since Ray takes a range for one core.\n"
	"echo \"export NEURON_RT_VISIBLE_CORES=$cores\"\n"
	"# Confined, the same task would have no gap.\n"
	"[ -z \"$gap\" ] || echo 'export VNEURON_ALLOW_CORE_GAPS=1'\n";

void print_task_prolog(FILE *out, const struct slurm_node *node)
{
	fprintf(out,
		"#!/bin/sh\n# Tells a task which cores are its own.\n"
		"cores_each=%u\nnodes='",
		node->device.core_count);
	/* On the embedded backend, every task can open every device. */
	for (unsigned int id = 0; id < node->device_count; id++)
		fprintf(out, "%s%s", id ? " " : "",
			node->host ? node->host->devices[id].nodes[0].path : "/dev/null");
	fprintf(out, "'\n%s", prolog_body);
}
