/* SPDX-License-Identifier: MIT */
/* On a Kubernetes node, the containers that the kubelet has given the cores to. */
#ifndef VN_MONITOR_PODS_H
#define VN_MONITOR_PODS_H

#include "tools/neuron-monitor/groups.h"

/* For every snapshot from now on. With no @folder, the usual one if it has a kubelet that we may ask. */
void pods_ask_kubelet(const char *folder);
/* AWS's neuron_k8s_info, or NULL if no kubelet is asked. */
json_t *pods_info(const struct snapshot *now);
/* One entry of that, or NULL if there is no @pod. */
json_t *pod_info(const struct vn_pod *pod);

#endif
