/* SPDX-License-Identifier: MIT */
#ifndef VNEURON_FILE_H
#define VNEURON_FILE_H

#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>

#include "vneuron_accel.h"

extern const struct file_operations vneuron_fops;
extern const struct drm_ioctl_desc vneuron_ioctls[DRM_VNEURON_RESET + 1];

int vneuron_file_open(struct drm_device *drm, struct drm_file *file);
void vneuron_file_close(struct drm_device *drm, struct drm_file *file);

#endif
