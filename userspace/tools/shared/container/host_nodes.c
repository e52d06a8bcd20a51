// SPDX-License-Identifier: MIT
#include "tools/shared/container/host_nodes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/error.h"
#include "common/file.h"
#include "common/nodes.h"
#include "common/text.h"

static int add_node(const char *path, void *context)
{
	char resolved[PATH_MAX], attribute[64], line[16];
	struct host_nodes *found = context;
	struct host_node *node;
	struct stat status;
	u64 id;

	if (!realpath(path, resolved) || stat(resolved, &status))
		return vn_fail(vn_errno(), "cannot examine %s: %m", path);
	snprintf(attribute, sizeof(attribute), "/sys/dev/char/%u:%u/device/neuron_device",
		 major(status.st_rdev), minor(status.st_rdev));
	if (!vn_file_read_line(attribute, line, sizeof(line)) ||
	    !vn_parse_number(line, MAX_HOST_NODES - 1, &id))
		return vn_fail(-ENODEV, "%s has no device number in %s; load the module again",
			       path, attribute);

	node = &found->nodes[id];
	if (!memccpy(node->path, resolved, '\0', sizeof(node->path)))
		return vn_fail(-ENAMETOOLONG, "%s leads to too long a path; remove that link",
			       path);
	snprintf(node->aws_path, sizeof(node->aws_path), "/dev/neuron%llu", id);
	node->number = status.st_rdev;
	found->count = max_t(unsigned int, found->count, id + 1);
	return 0;
}

int find_host_nodes(struct host_nodes *found)
{
	int err;

	if (!vn_module_is_loaded())
		return vn_fail(-ENODEV, "only the module has device nodes, and it is not loaded; "
					"run 'sudo vneuron load'");
	memset(found, 0, sizeof(*found));
	err = vn_for_each_node(add_node, found);
	for (unsigned int id = 0; !err && id < (found->count ?: 1); id++)
		if (!found->nodes[id].number)
			err = vn_fail(-ENODEV,
				      "/dev has no node for device %u; do this on the host, "
				      "not in a container",
				      id);
	return err;
}
