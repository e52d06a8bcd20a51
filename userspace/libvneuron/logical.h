/* SPDX-License-Identifier: MIT */
/*
 * Logical cores. As on AWS, a device knows only its physical ones, and each process may see
 * them in pairs. It then holds both of a pair, and works on the first. The commands and their
 * answers are translated here, so that all above sees a device with half of the cores.
 */
#ifndef VN_LOGICAL_H
#define VN_LOGICAL_H

#include "libvneuron/backend.h"

/* Pairs the node's cores, if its family and NEURON_LOGICAL_NC_CONFIG say so. Needs its info. */
int vn_configure_cores(struct vn_node *node);
int vn_paired_command(struct vn_node *node, u32 command, void *argument, size_t size);

#endif
