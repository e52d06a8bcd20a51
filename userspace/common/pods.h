/* SPDX-License-Identifier: MIT */
/*
 * Which of a Kubernetes node's containers has which cores. Only root can ask the kubelet, so the
 * device plugin publishes its answer in a file, for the messages and listings of everyone else.
 */
#ifndef VN_PODS_H
#define VN_PODS_H

#include <stdio.h>

#include "common/util.h"

#define VN_KUBELET_FOLDER "/var/lib/kubelet"
/* The plugin's, within that. */
#define VN_PLUGIN_FOLDER "/vneuron"
#define VN_POD_LIST "/pods/list"
#define VN_POD_LIST_VARIABLE "VNEURON_POD_LIST"

/* As long as Kubernetes lets them be. */
struct vn_pod {
	char namespace[64];
	char name[254];
	char container[64];
};

struct vn_pod_share {
	struct vn_pod pod;
	u32 device;
	u32 cores;  /* a bit for each physical one */
	bool whole; /* it asked for the device, and not for cores */
};

/* All zeroes is an empty one. */
struct vn_pods {
	size_t count;
	struct vn_pod_share *shares;
};

int vn_pods_add(struct vn_pods *pods, const struct vn_pod_share *share);
void vn_pods_free(struct vn_pods *pods);
void vn_pods_print(const struct vn_pods *pods, FILE *stream);
/* Where nothing has been published, there are none. Leaves no message. */
void vn_pods_read(struct vn_pods *pods);
/* The first that has any of @cores, which are each @core_size physical ones; or NULL. */
const struct vn_pod *vn_pods_find(const struct vn_pods *pods, u32 device, u32 cores, u32 core_size);

/* Of @cores that are each @core_size physical ones. */
u32 vn_physical_cores(u32 cores, u32 core_size);

#endif
