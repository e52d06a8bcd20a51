// SPDX-License-Identifier: MIT
#include "tools/shared/container/host_nodes.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"

static int add_node(const struct vn_node_name *name, void *context)
{
	struct host_nodes *found = context;
	struct host_device *device = &found->devices[name->device];
	struct host_node *node = &device->nodes[device->count];
	char resolved[PATH_MAX];

	for_each_host_node(known, device)
		if (known->number == name->number)
			return 0;
	if (!realpath(name->path, resolved))
		return vn_fail(vn_errno(), "cannot examine %s: %m", name->path);
	if (!memccpy(node->path, resolved, '\0', sizeof(node->path)))
		return vn_fail(-ENAMETOOLONG, "%s leads to too long a path; remove that link",
			       name->path);
	/*
	 * An image with release 0.1's library needs DRM's node. It finds it under this name,
	 * which no GPU has, and which Ray does not take for a TPU as it does /dev/accel.
	 */
	snprintf(node->inside, sizeof(node->inside), "/dev/%sneuron%u",
		 device->count ? "dri/renderD-" : "", name->device);
	node->number = name->number;
	device->count++;
	found->count = max(found->count, name->device + 1);
	return 0;
}

int find_host_nodes(struct host_nodes *found)
{
	int err;

	if (!vn_module_is_loaded())
		return vn_fail(-ENODEV, "only the module has device nodes, and it is not loaded; "
					"run 'sudo vneuron load'");
	memset(found, 0, sizeof(*found));
	err = vn_for_each_node_name(add_node, found);
	for (unsigned int id = 0; !err && id < (found->count ?: 1); id++)
		if (!found->devices[id].count)
			err = vn_fail(-ENODEV,
				      "/dev has no node for device %u; do this on the host, "
				      "not in a container",
				      id);
	return err;
}
