/* SPDX-License-Identifier: MIT */
/* Files that are read through memory. */
#ifndef VN_MAPPING_H
#define VN_MAPPING_H

#include "common/file.h"

/* Read-only. Fails with -EINVAL if it is not a regular file, and leaves no message. */
int vn_map_file(int fd, struct vn_blob *mapping);
void vn_unmap_file(struct vn_blob *mapping);
/* Lets go of the pages of such a mapping, which come back when they are next read. */
void vn_drop_pages(const void *data, size_t size);

#endif
