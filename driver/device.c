// SPDX-License-Identifier: MIT
/* Makes a DRM device of each platform device. */
#include <linux/dma-mapping.h>

#include <drm/drm_managed.h>

#include "compat.h"
#include "device.h"
#include "file.h"

static const struct drm_driver vneuron_drm_driver = { .driver_features = VNEURON_DRIVER_FEATURES,
						      .ioctls = vneuron_ioctls,
						      .num_ioctls = ARRAY_SIZE(vneuron_ioctls),
						      .fops = &vneuron_fops,
						      .name = VNEURON_DRIVER_NAME,
						      .desc = "Virtual Inferentia",
						      .major = VNEURON_ABI_VERSION,
						      VNEURON_COMPAT_DRIVER };

static void free_ledger(struct drm_device *drm, void *ledger)
{
	kvfree(ledger);
}

static void unplug(void *drm)
{
	drm_dev_unplug(drm);
}

static int vneuron_probe(struct platform_device *pdev)
{
	struct vn_machine **machine = dev_get_platdata(&pdev->dev);
	struct vneuron_device *vdev;
	int err;

	/* The defaults, 32 bits and 64 KiB, would bounce high pages and split huge ones. */
	err = dma_coerce_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	vdev = devm_drm_dev_alloc(&pdev->dev, &vneuron_drm_driver, struct vneuron_device, drm);
	if (IS_ERR(vdev))
		return PTR_ERR(vdev);
	INIT_LIST_HEAD(&vdev->files);
	err = drmm_mutex_init(&vdev->drm, &vdev->files_lock);
	if (err)
		return err;
	err = drmm_mutex_init(&vdev->drm, &vdev->ledger_lock);
	if (err)
		return err;

	vdev->chip.machine = *machine;
	vdev->chip.index = pdev->id;
	vdev->chip.ledger = kvzalloc(sizeof(*vdev->chip.ledger), GFP_KERNEL);
	if (!vdev->chip.ledger)
		return -ENOMEM;
	err = drmm_add_action_or_reset(&vdev->drm, free_ledger, vdev->chip.ledger);
	if (err)
		return err;

	/* First, so that its counters see every client. */
	err = devm_vneuron_sysfs_add(vdev);
	if (err)
		return err;
	err = drm_dev_register(&vdev->drm, 0);
	if (err)
		return err;
	return devm_add_action_or_reset(&pdev->dev, unplug, &vdev->drm);
}

struct platform_driver vneuron_platform_driver = {
	.probe = vneuron_probe,
	.driver = {
		.name = VNEURON_DRIVER_NAME,
		/* So devices leave only with the module, which every open file holds. */
		.suppress_bind_attrs = true,
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
	},
};
