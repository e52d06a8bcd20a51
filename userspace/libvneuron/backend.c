// SPDX-License-Identifier: MIT
#include "libvneuron/backend.h"

#include "libvneuron/logical.h"

const struct vn_backend *vn_backend_choose(void)
{
	bool wanted;

	if (vn_module_is_wanted(&wanted))
		return NULL;
	return wanted ? &vn_kernel_backend : &vn_embedded_backend;
}

int vn_node_command(struct vn_node *node, u32 command, void *argument, size_t size)
{
	return (node->paired ? vn_paired_command : node->backend->command)(node, command, argument,
									   size);
}

int vn_node_query(struct vn_node *node, u32 type, void *records, size_t record_size, u32 capacity)
{
	struct drm_vneuron_query query = {
		.type = type,
		.record_size = min_t(size_t, record_size, UINT32_MAX),
		.capacity = capacity,
		.records = (uintptr_t)records,
	};
	int err = vn_command(node, QUERY, &query);

	return err ? err : (int)query.count;
}

int vn_node_destroy(struct vn_node *node, u32 handle)
{
	struct drm_vneuron_destroy destroy = { .handle = handle };

	return vn_command(node, DESTROY, &destroy);
}
