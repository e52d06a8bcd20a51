/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_TENSOR_H
#define VN_LIB_TENSOR_H

#include "libvneuron/arena.h"

/*
 * Its memory is a buffer of its own on the device, a piece of the core's arena on
 * the host, a part of another tensor's, or the caller's, which has no binding.
 */
struct vneuron_tensor {
	refcount_t refs; /* the caller's, and one for each job and slice */
	struct vn_core *core;
	void *data;
	size_t size;
	struct drm_vneuron_binding binding;
	struct vn_buffer buffer;
	struct vn_piece piece;
	struct vneuron_tensor *whole; /* with a reference; never a slice itself */
};

/* As vneuron_tensor_alloc(), but host memory may hold what an earlier tensor left there. */
int vn_tensor_alloc_dirty(struct vneuron *machine, unsigned int core,
			  enum vneuron_placement placement, size_t size,
			  struct vneuron_tensor **tensor);

#endif
