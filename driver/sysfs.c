// SPDX-License-Identifier: MIT
/* The neuron_device class: each device's /dev/neuronN, and the chip's tree as kobjects below it. */
#include <linux/workqueue.h>

#include "chip/handlers.h"
#include "chip/revoke.h"
#include "device.h"

#define NOTIFY_PERIOD (HZ / 10)

/* The kernel's side of a &struct vn_place. */
struct vneuron_sysfs_node {
	union {
		struct kobj_attribute file;
		struct device_attribute top_file; /* where the driver core does the calling */
	};
	struct kobject *dir; /* that it is, or that the file is in */
	struct vneuron_device *vdev;
	struct vn_place *place;
	u64 seen; /* the level that all readers have, or U64_MAX. Under the ledger's lock. */
};

struct class vneuron_class = { .name = VN_TREE_CLASS };

/* One setting for all devices. */
static bool notifying;

/* Returns the tree, up to date and with the ledger locked. */
static struct vn_tree *lock_tree(struct vneuron_device *vdev)
{
	mutex_lock(&vdev->ledger_lock);
	vdev->tree.info.flags = vdev->ledger.lost ? VNEURON_DEVICE_LOST : 0;
	vdev->tree.info.unplugs = vdev->ledger.unplugs;
	vdev->tree.notifying = READ_ONCE(notifying);
	return &vdev->tree;
}

/* By sampling, and only on request, so that no execution pays for it. */
static void notify(struct work_struct *work)
{
	struct vneuron_device *vdev = container_of(work, struct vneuron_device, notifier.work);

	for (u32 i = 0; i < vdev->tree.count; i++) {
		struct vneuron_sysfs_node *node = &vdev->nodes[i];
		u64 level = vn_tree_level(lock_tree(vdev), node->place), seen = node->seen;

		node->seen = level;
		mutex_unlock(&vdev->ledger_lock);
		if (level != seen)
			sysfs_notify(node->dir, NULL, node->place->name);
	}
	if (READ_ONCE(notifying))
		schedule_delayed_work(&vdev->notifier, NOTIFY_PERIOD);
}

static int start_notifier(struct device *dev, void *unused)
{
	struct vneuron_device *vdev = dev_get_drvdata(dev);

	mutex_lock(&vdev->ledger_lock);
	if (vdev->has_whole_tree)
		schedule_delayed_work(&vdev->notifier, 0);
	mutex_unlock(&vdev->ledger_lock);
	return 0;
}

static int set_notify_delay(const char *text)
{
	int delay;

	if (kstrtoint(text, 10, &delay) || (delay != 0 && delay != -1))
		return -EINVAL;
	WRITE_ONCE(notifying, !delay);
	return delay ? 0 : class_for_each_device(&vneuron_class, NULL, NULL, start_notifier);
}

/* As a client, so that the ioctl's rules and injected faults hold here too. */
static int reset_device(struct vneuron_device *vdev)
{
	struct drm_vneuron_reset args = { .flags = VNEURON_RESET_DEVICE };
	struct vn_client *client = NULL;
	int err = 0;

	mutex_lock(&vdev->files_lock);
	/* AWS's driver ignores the write without a word while the device is open. */
	if (list_empty(&vdev->files))
		err = vn_client_open(&vdev->chip, false, &client);
	if (!err && client) {
		err = vn_client_command(client, DRM_VNEURON_RESET, &args);
		vn_client_revoke(client);
		vn_client_put(client);
	}
	mutex_unlock(&vdev->files_lock);
	return err;
}

static ssize_t show(struct kobject *dir, struct kobj_attribute *attr, char *buf)
{
	struct vneuron_sysfs_node *node = container_of(attr, struct vneuron_sysfs_node, file);
	int length;

	if (vn_tree_level(lock_tree(node->vdev), node->place) != node->seen)
		node->seen = U64_MAX; /* or a return to the sampled level would wake no one */
	length = vn_tree_show(&node->vdev->tree, node->place, buf);
	mutex_unlock(&node->vdev->ledger_lock);
	return length;
}

static ssize_t store(struct kobject *dir, struct kobj_attribute *attr, const char *buf, size_t size)
{
	struct vneuron_sysfs_node *node = container_of(attr, struct vneuron_sysfs_node, file);
	bool zeroed;

	if (node->place->entry->content == VN_NOTIFY_DELAY)
		return set_notify_delay(buf) ?: (ssize_t)size;
	if (node->place->entry->content == VN_RESET)
		return reset_device(node->vdev) ?: (ssize_t)size;
	zeroed = vn_tree_zero(lock_tree(node->vdev), node->place);
	mutex_unlock(&node->vdev->ledger_lock);
	return zeroed ? (ssize_t)size : -EIO;
}

static ssize_t show_top(struct device *dev, struct device_attribute *attr, char *buf)
{
	return show(&dev->kobj, (struct kobj_attribute *)attr, buf);
}

static ssize_t store_top(struct device *dev, struct device_attribute *attr, const char *buf,
			 size_t size)
{
	return store(&dev->kobj, (struct kobj_attribute *)attr, buf, size);
}

static int add_node(struct vneuron_device *vdev, struct vn_place *place)
{
	struct vneuron_sysfs_node *node = &vdev->nodes[place - vdev->tree.places];
	struct kobject *parent = &vdev->class_device->kobj;

	if (place->parent)
		parent = vdev->nodes[place->parent - vdev->tree.places].dir;
	*node = (struct vneuron_sysfs_node){ .file = { .show = show, .store = store },
					     .dir = parent,
					     .vdev = vdev,
					     .place = place };
	if (place->entry->content == VN_DIRECTORY) {
		node->dir = kobject_create_and_add(place->name, parent);
		return node->dir ? 0 : -ENOMEM;
	}
	if (!place->parent)
		node->top_file = (struct device_attribute){ .show = show_top, .store = store_top };
	node->file.attr = (struct attribute){ .name = place->name, .mode = place->mode };
	sysfs_attr_init(&node->file.attr);
	return sysfs_create_file(parent, &node->file.attr);
}

int vneuron_sysfs_add(struct vneuron_device *vdev, dev_t number)
{
	struct vn_tree *tree = &vdev->tree;
	struct device *dev;
	int err = 0;

	INIT_DELAYED_WORK(&vdev->notifier, notify);
	vn_profile_describe(vdev->chip.machine->profile, vdev->chip.index, &tree->info);
	tree->counters = vdev->ledger.counters;
	if (!vn_tree_lay_out(tree))
		vdev->nodes = kvcalloc(tree->count, sizeof(*vdev->nodes), GFP_KERNEL);
	if (!vdev->nodes)
		return -ENOMEM;

	/* With no parent it lands under /sys/devices/virtual, which is where monitors look. */
	dev = device_create(&vneuron_class, NULL, number, vdev, "neuron%u", vdev->chip.index);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	vdev->class_device = dev;
	/* Release 0.1 knows our nodes by this link, and would count a device with two of them twice. */
	if (!IS_ENABLED(CONFIG_DRM))
		err = sysfs_create_link(&dev->kobj, &vdev->platform->dev.kobj, "device");
	for (u32 i = 0; i < tree->count && !err; i++)
		err = add_node(vdev, &tree->places[i]);

	mutex_lock(&vdev->ledger_lock);
	vdev->has_whole_tree = !err;
	mutex_unlock(&vdev->ledger_lock);
	return err;
}

void vneuron_sysfs_remove(struct vneuron_device *vdev)
{
	mutex_lock(&vdev->ledger_lock);
	vdev->has_whole_tree = false;
	mutex_unlock(&vdev->ledger_lock);
	cancel_delayed_work_sync(&vdev->notifier);

	if (vdev->class_device) {
		/* Each of these waits for the readers and writers of its files. */
		for (u32 i = vdev->tree.count; i--;) {
			if (vdev->tree.places[i].entry->content != VN_DIRECTORY)
				continue;
			kobject_del(vdev->nodes[i].dir);
			kobject_put(vdev->nodes[i].dir);
		}
		device_unregister(vdev->class_device);
	}
	kvfree(vdev->nodes);
	vn_free(vdev->tree.places);
}

void vn_note_memory(struct vn_device *device, u32 core, u32 use, s64 delta)
{
	lockdep_assert_held(&to_vneuron_device(device)->ledger_lock);
	vn_tree_note_memory(&to_vneuron_device(device)->tree, core, use, delta);
}

void vn_note_restore(struct vn_device *device)
{
	struct vn_tree *tree = &to_vneuron_device(device)->tree;

	for (u32 i = 0; i < tree->count; i++)
		tree->places[i].figure = 0;
}
