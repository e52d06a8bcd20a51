// SPDX-License-Identifier: MIT
/* Gives each platform device a chip, and its nodes. */
#include <linux/dma-mapping.h>

#include "device.h"

static void remove_device(void *vdev)
{
	vneuron_sysfs_remove(vdev);
	kvfree(vdev);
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

	vdev = kvzalloc(sizeof(*vdev), GFP_KERNEL);
	if (!vdev)
		return -ENOMEM;
	vdev->chip = (struct vn_device){ *machine, &vdev->ledger, pdev->id };
	vdev->platform = pdev;
	INIT_LIST_HEAD(&vdev->files);
	mutex_init(&vdev->files_lock);
	mutex_init(&vdev->ledger_lock);

	err = vneuron_sysfs_add(vdev, MKDEV(vneuron_major, pdev->id));
	err = devm_add_action_or_reset(&pdev->dev, remove_device, vdev) ?: err;
	if (!err && IS_ENABLED(CONFIG_DRM))
		err = devm_vneuron_drm_add(vdev);
	return err;
}

/* The name of DRM's node does not tell this, as other drivers take minors too. */
static ssize_t neuron_device_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", to_platform_device(dev)->id);
}
static DEVICE_ATTR_RO(neuron_device);

static struct attribute *identity_attrs[] = { &dev_attr_neuron_device.attr, NULL };
ATTRIBUTE_GROUPS(identity);

struct platform_driver vneuron_platform_driver = {
	.probe = vneuron_probe,
	.driver = {
		.name = VNEURON_DRIVER_NAME,
		.dev_groups = identity_groups,
		/* So devices leave only with the module. */
		.suppress_bind_attrs = true,
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
	},
};
