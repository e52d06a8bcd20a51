/* SPDX-License-Identifier: MIT */
#ifndef TEST_TRY_IOCTL_H
#define TEST_TRY_IOCTL_H

#include "libvneuron/backend.h"

/* An ioctl on the includer's `node`, from the fields of its structure. */
#define try_ioctl(name, type, ...) \
	vn_command(node, name, (&(struct drm_vneuron_##type){ __VA_ARGS__ }))

#endif
