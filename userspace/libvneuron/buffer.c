// SPDX-License-Identifier: MIT
#include "libvneuron/buffer.h"

#include <linux/mman.h>
#include <sys/mman.h>

#include "libvneuron/diagnose.h"

int vn_buffer_alloc(struct vn_buffer *buffer, const struct vn_core *core, enum vneuron_use use,
		    u64 size, bool mapped, const char *purpose)
{
	struct drm_vneuron_buffer_create args = { .size = size, .core = core->local, .use = use };
	struct vn_node *node = core->node;
	int err;

	*buffer = (struct vn_buffer){ .node = node };
	if (!size)
		return 0;
	err = vn_command(node, BUFFER_CREATE, &args);
	if (!err)
		buffer->handle = args.handle;
	if (!err && mapped)
		err = node->backend->map(node, args.mmap_offset, size, &buffer->mapping);
	if (!err)
		return 0;
	vn_buffer_free(buffer);
	return vn_diagnose_memory(err, core, size, purpose);
}

int vn_buffer_alloc_huge(struct vn_buffer *buffer, const struct vn_core *core, size_t size)
{
	/* Shared, since a fork must copy pinned private hugepages, and fails if it cannot. */
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB | MAP_HUGE_2MB | MAP_POPULATE,
			  -1, 0);
	struct drm_vneuron_buffer_pin args = {
		.address = (uintptr_t)data,
		.size = size,
		.core = core->local,
	};
	unsigned char last_page;
	int err;

	if (data == MAP_FAILED)
		return vn_errno();
	/* A hugetlb cgroup cuts the populating short in silence, and the first touch would be SIGBUS. */
	if (mincore((char *)data + size - VNEURON_HUGEPAGE_SIZE, 1, &last_page) || !(last_page & 1))
		err = -ENOMEM;
	else if (madvise(data, size, MADV_DONTFORK))
		err = vn_errno();
	else
		err = vn_command(core->node, BUFFER_PIN, &args);
	if (err) {
		munmap(data, size);
		return err;
	}
	*buffer = (struct vn_buffer){
		.node = core->node,
		.handle = args.handle,
		.mapping = { data, size },
		.pinned = true,
	};
	return 0;
}

void vn_buffer_unmap(struct vn_buffer *buffer)
{
	if (buffer->pinned)
		munmap(buffer->mapping.data, buffer->mapping.size);
	else if (buffer->mapping.data)
		buffer->node->backend->unmap(&buffer->mapping);
	buffer->mapping.data = NULL;
}

void vn_buffer_free(struct vn_buffer *buffer)
{
	if (!buffer->handle)
		return;
	vn_node_destroy(buffer->node, buffer->handle);
	vn_buffer_unmap(buffer);
	buffer->handle = 0;
}
