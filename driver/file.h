/* SPDX-License-Identifier: MIT */
#ifndef VNEURON_FILE_H
#define VNEURON_FILE_H

#include <linux/fs.h>

#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>

#include "vneuron_accel.h"

/**
 * struct vneuron_file - one open
 * @client: with the host's reference
 * @opener: its table of descriptors, which names a process as it does for POSIX
 *	locks. Only ever compared: that table cannot go without a flush.
 * @id: unique while the module is loaded
 * @link: in &vneuron_device.files
 */
struct vneuron_file {
	struct vn_client *client;
	fl_owner_t opener;
	u64 id;
	struct list_head link;
};

static inline struct vneuron_file *to_vneuron_file(struct file *filp)
{
	struct drm_file *file = filp->private_data;

	return file->driver_priv;
}

extern const struct file_operations vneuron_fops;
extern const struct drm_ioctl_desc vneuron_ioctls[DRM_VNEURON_LABEL + 1];

void vneuron_show_fdinfo(struct seq_file *m, struct file *filp);

#endif
