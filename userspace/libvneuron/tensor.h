/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_TENSOR_H
#define VN_LIB_TENSOR_H

#include "libvneuron/arena.h"

/* On the device it has a buffer of its own; on the host, a piece of the core's arena. */
struct vneuron_tensor {
	refcount_t refs; /* the caller's, and one for each job */
	struct vn_core *core;
	void *data;
	size_t size;
	struct drm_vneuron_binding binding;
	struct vn_buffer buffer;
	struct vn_piece piece;
};

#endif
