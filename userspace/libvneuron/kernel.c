// SPDX-License-Identifier: MIT
/* The backend for vneuron.ko: finds its nodes, and passes everything on to them. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "common/error.h"
#include "libvneuron/backend.h"

/* Closing any descriptor revokes. The first stays open, so that no thread finds its number reused. */
static void kernel_revoke(struct vn_node *node)
{
	if (node->spare_fd >= 0)
		close(node->spare_fd);
	node->spare_fd = -1;
}

static void kernel_close(struct vn_node *node)
{
	kernel_revoke(node);
	close(node->fd);
}

static int adopt(struct vn_node *node, int fd)
{
	int err;

	/* Made now, since there may be no descriptor left to make it from at closing. */
	*node = (struct vn_node){ .backend = &vn_kernel_backend, .fd = fd };
	node->spare_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (node->spare_fd >= 0)
		return 0;
	err = vn_errno();
	close(fd);
	return err;
}

struct discovery {
	struct vn_node *nodes;
	int count;
	int refusal; /* why the last node that is not ours to use could not be opened */
};

static int try_node(const char *path, void *context)
{
	struct discovery *found = context;
	int fd, err;

	fd = vn_open_node(path);
	/* A device that is barred is left out. Skipping it for any other cause would shift core ids. */
	if (fd == -EACCES || fd == -EPERM) {
		found->refusal = fd;
		return 0;
	}
	if (fd < 0)
		return fd;
	err = adopt(&found->nodes[found->count], fd);
	if (err)
		return vn_fail(err, "cannot open %s: %s", path, strerror(-err));
	found->count++;
	return 0;
}

static int kernel_open(struct vn_node *nodes)
{
	struct discovery found = { .nodes = nodes };
	int err = vn_for_each_node(try_node, &found);

	if (!err && found.count)
		return found.count;
	if (!err)
		return found.refusal ? found.refusal : vn_explain_no_nodes();
	while (found.count)
		kernel_close(&nodes[--found.count]);
	return err;
}

static int kernel_command(struct vn_node *node, u32 command, void *argument, size_t size)
{
	return drmCommandWriteRead(node->fd, command, argument, size);
}

static int kernel_map(struct vn_node *node, u64 offset, size_t size, struct vn_mapping *mapping)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, node->fd,
			  (off_t)offset);

	if (data == MAP_FAILED)
		return vn_errno();
	*mapping = (struct vn_mapping){ .data = data, .size = size };
	return 0;
}

static void kernel_unmap(struct vn_mapping *mapping)
{
	munmap(mapping->data, mapping->size);
}

const struct vn_backend vn_kernel_backend = {
	.name = "kernel",
	.limit_hint = " (the module's max_memory_mb sets the limit, and mappings of a node count "
		      "even after its close)",
	.open = kernel_open,
	.revoke = kernel_revoke,
	.close = kernel_close,
	.command = kernel_command,
	.map = kernel_map,
	.unmap = kernel_unmap,
};
