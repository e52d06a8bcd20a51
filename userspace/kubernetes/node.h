/* SPDX-License-Identifier: MIT */
/* The node's devices and who has them, as the devices and the kubelet say at one moment. */
#ifndef VN_KUBERNETES_NODE_H
#define VN_KUBERNETES_NODE_H

#include "common/core_list.h"
#include "kubernetes/checkpoint.h"
#include "libvneuron/vneuron.h"

/* No instance has more, and choosing among them tries every set. */
#define MAX_DEVICES 16
#define MAX_UNITS (MAX_DEVICES * VNEURON_MAX_CORES)

struct node_device {
	const char *trouble; /* "lost" or "broken", or NULL */
	u32 links;	     /* a bit for each neighbour */
	u32 claimed;	     /* a bit for each core that some process holds */
};

/**
 * struct node - all but the first two is from the latest look
 * @kubelet_folder: as the host has it too
 * @machine: open, or NULL if it cannot be
 * @profile: the instance type
 * @present: a bit for each device that we can see, or once could
 * @cores_each: on one
 * @core_size: vneuron_core_size()
 * @devices: by number
 * @knows_pods: the kubelet has answered
 * @pods: its answer
 * @checkpoint: its record
 */
struct node {
	const char *kubelet_folder;
	struct vneuron *machine;
	char profile[32];
	u32 present;
	u32 cores_each;
	u32 core_size;
	struct node_device devices[MAX_DEVICES];
	bool knows_pods;
	struct vn_pods pods;
	struct checkpoint checkpoint;
};

/* After a failure of the first, every device counts as lost. */
int node_look_at_devices(struct node *node);
int node_ask_kubelet(struct node *node);
void node_close(struct node *node);

static inline u32 units_on_a_device(const struct node *node, enum resource resource)
{
	return resource == CORES ? node->cores_each : 1;
}

static inline bool node_has(const struct node *node, enum resource resource, u64 id)
{
	return node->present && id / units_on_a_device(node, resource) < MAX_DEVICES &&
	       (node->present & BIT(id / units_on_a_device(node, resource)));
}

/* Whether the checkpoint has more than the pods account for, and so may be out of date. */
bool node_doubts_checkpoint(const struct node *node, enum resource resource);
/* Whether the kubelet may count this unit. */
bool node_is_healthy(const struct node *node, enum resource resource, u32 id);
/* Whether a container may have it now. If not, there is a message. */
bool node_can_give(const struct node *node, enum resource resource, u32 id);

#endif
