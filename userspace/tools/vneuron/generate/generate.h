/* SPDX-License-Identifier: MIT */
/* The parts of 'vneuron generate'. Each is as a command's run(), where argv[0] is its name. */
#ifndef VN_TOOL_GENERATE_H
#define VN_TOOL_GENERATE_H

#include "tools/shared/command.h"
#include "tools/shared/container/host_nodes.h"

int generate_cdi(int argc, char **argv);
int generate_slurm(int argc, char **argv);

/* What Slurm is told of a node. */
struct slurm_node {
	const char *names;
	u64 cpus;
	struct drm_vneuron_device_info device; /* any one, as all are alike */
	unsigned int device_count;
	const struct host_nodes *host; /* NULL on the embedded backend */
	const char *folder;	       /* where the files will lie */
};

/* Slurm numbers only devices, and takes each away from the jobs without it. No job needs this one. */
#define STAND_IN_DEVICE "/dev/full"

void print_gres_conf(FILE *out, const struct slurm_node *node);
void print_node_conf(FILE *out, const struct slurm_node *node);
void print_task_prolog(FILE *out, const struct slurm_node *node);

#endif
