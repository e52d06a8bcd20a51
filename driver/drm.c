// SPDX-License-Identifier: MIT
/* A device's second node: accel or, on a kernel without that class, render. */
#include <linux/compat.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>

#include "device.h"

#if IS_ENABLED(CONFIG_DRM_ACCEL)
#include <drm/drm_accel.h>
#define NODE_KIND DRIVER_COMPUTE_ACCEL
#define open_node accel_open
#else
#define NODE_KIND DRIVER_RENDER
#define open_node drm_open
#endif

/* Not const, as the oldest kernels want it. */
static struct drm_driver driver = { .driver_features = NODE_KIND,
				    .fops = &vneuron_fops,
				    .name = VNEURON_DRIVER_NAME,
				    .desc = VNEURON_DESCRIPTION,
				    .major = VNEURON_ABI_VERSION,
				    VNEURON_COMPAT_DRIVER };

struct drm_node {
	struct drm_device drm;
	struct vneuron_device *vdev;
};

static void unplug(void *drm)
{
	drm_dev_unplug(drm);
}

int devm_vneuron_drm_add(struct vneuron_device *vdev)
{
	struct device *dev = &vdev->platform->dev;
	struct drm_node *node = devm_drm_dev_alloc(dev, &driver, struct drm_node, drm);

	if (IS_ERR(node))
		return PTR_ERR(node);
	node->vdev = vdev;
	return drm_dev_register(&node->drm, 0) ?: devm_add_action_or_reset(dev, unplug, &node->drm);
}

struct vneuron_device *vneuron_drm_open(struct file *filp)
{
	int err = open_node(file_inode(filp), filp);
	struct drm_file *file = filp->private_data;

	if (err)
		return ERR_PTR(err);
	/* Beside a render node DRM makes a card node, which display servers probe. */
	if (drm_is_primary_client(file)) {
		vneuron_drm_release(filp);
		return ERR_PTR(-ENODEV);
	}
	return container_of(file->minor->dev, struct drm_node, drm)->vdev;
}

void vneuron_drm_release(struct file *filp)
{
	drm_release(file_inode(filp), filp);
}

void **vneuron_drm_private(struct file *filp)
{
	return &((struct drm_file *)filp->private_data)->driver_priv;
}

long vneuron_drm_ioctl(struct file *filp, unsigned int request, unsigned long address)
{
#ifdef CONFIG_COMPAT
	if (in_compat_syscall())
		return drm_compat_ioctl(filp, request, address);
#endif
	return drm_ioctl(filp, request, address);
}
