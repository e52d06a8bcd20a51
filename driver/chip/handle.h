/* SPDX-License-Identifier: MIT */
/* A client's table of objects. */
#ifndef VN_HANDLE_H
#define VN_HANDLE_H

#include "chip/object.h"

/* Consumes the caller's reference to @object, whether it succeeds or not. */
int vn_handle_create(struct vn_client *client, struct vn_object *object, u32 *handle);
/* These three return a reference, or NULL unless the handle's object is one of @kinds. */
struct vn_object *vn_handle_get(struct vn_client *client, u32 handle, u32 kinds);
struct vn_object *vn_handle_get_locked(struct vn_client *client, u32 handle, u32 kinds);
struct vn_object *vn_handle_remove(struct vn_client *client, u32 handle, u32 kinds);

/* An offset only names its object, in a form that any page size and a 32-bit client can pass. */
#define VN_MMAP_SHIFT 16

static inline u64 vn_mmap_offset(u32 handle)
{
	return (u64)handle << VN_MMAP_SHIFT;
}

/* Returns a reference for the mapping to hold, or NULL if nothing may be mapped at @offset. */
struct vn_object *vn_object_for_mmap(struct vn_client *client, u64 offset);

#endif
