/* SPDX-License-Identifier: MIT */
/*
 * What pods are given mounts of. The plugin's own files are in its container, so it keeps copies
 * in a folder of the host's, below the kubelet's, that no other user can enter.
 */
#ifndef VN_KUBERNETES_STOCK_H
#define VN_KUBERNETES_STOCK_H

#include <jansson.h>
#include <limits.h>

#include "common/pods.h"
#include "tools/shared/container/host_nodes.h"

struct stock {
	bool any_user; /* may open the module's nodes in a container */
	char folder[PATH_MAX / 2];
	json_t *payload; /* as find_payload() makes it, but with the copies */
	char *published; /* the list of pods, as last written */
};

/* Before the machine is opened: unless VNEURON_STATE_DIR is set, an embedded one goes there too. */
int stock_open(struct stock *stock, const char *kubelet_folder);
void stock_close(struct stock *stock);
int stock_publish(struct stock *stock, const struct vn_pods *pods);
/* Points @node at a twin that any user may open. */
int stock_open_node(const struct stock *stock, struct host_node *node);

#endif
