/* SPDX-License-Identifier: MIT */
/* The two ways to a chip. Both speak the uAPI, so nothing above them knows which is in use. */
#ifndef VN_BACKEND_H
#define VN_BACKEND_H

#include "common/nodes.h"
#include "common/util.h"
#include "vneuron_accel.h"

/* One open device. */
struct vn_node {
	const struct vn_backend *backend;
	struct drm_vneuron_device_info info; /* as it was at opening */
	bool closed;			     /* by us; otherwise -ENODEV means that it was lost */
	bool paired;			     /* its cores; see logical.h */
	u64 machine; /* differs between the embedded machines of one host; 0 for the module's */
	const char *state_file; /* of an embedded machine */
	union {
		struct {
			int fd;
			int spare_fd; /* a duplicate, until it is closed to revoke */
		};
		struct vn_client *client;
	};
};

struct vn_mapping {
	void *data;
	size_t size;
	void *object; /* the backend's */
};

/**
 * struct vn_backend - what stands in for the system calls on a node
 * @name: as VNEURON_BACKEND spells it
 * @limit_hint: ends the message about the limit on host memory
 * @open: fills in up to VN_MAX_NODES nodes, but for their info, and returns how
 *	many. It is the only one that leaves a message.
 * @revoke: gives back all that the node holds. Commands then fail with -ENODEV.
 * @close: revokes, and frees the node. Its mappings must be gone.
 * @inspect: optional. Fails with -ENODEV if the node must take no more submissions.
 * @command: an ioctl
 * @explain: optional. Goes on from the message so far, if it knows the cause of @err.
 * @map: mmap()
 * @unmap: munmap()
 */
struct vn_backend {
	const char *name;
	const char *limit_hint;
	int (*open)(struct vn_node *nodes);
	void (*revoke)(struct vn_node *node);
	void (*close)(struct vn_node *node);
	int (*inspect)(struct vn_node *node, u64 now_ns);
	int (*command)(struct vn_node *node, u32 command, void *argument, size_t size);
	bool (*explain)(const struct vn_node *node, int err);
	int (*map)(struct vn_node *node, u64 offset, size_t size, struct vn_mapping *mapping);
	void (*unmap)(struct vn_mapping *mapping);
};

extern const struct vn_backend vn_kernel_backend;
extern const struct vn_backend vn_embedded_backend;

/* The backend that VNEURON_BACKEND asks for; NULL, with a message, if that is none. */
const struct vn_backend *vn_backend_choose(void);

int vn_node_command(struct vn_node *node, u32 command, void *argument, size_t size);
#define vn_command(node, name, argument) \
	vn_node_command(node, DRM_VNEURON_##name, argument, sizeof(*(argument)))

/* Returns how many records exist. */
int vn_node_query(struct vn_node *node, u32 type, void *records, size_t record_size, u32 capacity);
int vn_node_destroy(struct vn_node *node, u32 handle);

#endif
