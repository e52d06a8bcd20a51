// SPDX-License-Identifier: MIT
/* The neuron_device class: makes each device's directories from the layout, and watches them. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/device.h>
#include <linux/workqueue.h>

#include "sysfs_dir.h"

#define NOTIFY_PERIOD (HZ / 10)

static struct class neuron_class = { .name = "neuron_device" };

/* Guards the list of complete trees, and changes to `notifying`. Taken before a ledger's lock. */
static DEFINE_MUTEX(trees_lock);
static LIST_HEAD(trees);
static bool notifying;

static void notify(struct work_struct *work);
static DECLARE_DELAYED_WORK(notify_work, notify);

/* By sampling, and only on request, so that no execution pays for it. */
static void notify(struct work_struct *work)
{
	struct vneuron_device *vdev;

	mutex_lock(&trees_lock);
	if (notifying) {
		list_for_each_entry(vdev, &trees, sysfs.link)
			vneuron_notify_changes(vdev);
		schedule_delayed_work(&notify_work, NOTIFY_PERIOD);
	}
	mutex_unlock(&trees_lock);
}

bool vneuron_is_notifying(void)
{
	return READ_ONCE(notifying);
}

void vneuron_set_notifying(bool on)
{
	mutex_lock(&trees_lock);
	WRITE_ONCE(notifying, on);
	if (on)
		schedule_delayed_work(&notify_work, 0);
	mutex_unlock(&trees_lock);
}

static void release_dir(struct kobject *kobj)
{
	kfree(to_vneuron_dir(kobj));
}

static const struct kobj_type dir_type = {
	.release = release_dir,
	.sysfs_ops = &kobj_sysfs_ops,
};

static int add_children(struct vneuron_device *vdev, struct kobject *parent,
			const struct vneuron_dir_layout *children, u32 core);

/* On failure, remove_tree() takes away whatever has been added. */
static int add_dir(struct vneuron_device *vdev, struct kobject *parent, const char *name,
		   const struct vneuron_dir_layout *layout, u32 core)
{
	struct vneuron_dir *dir = kzalloc(sizeof(*dir), GFP_KERNEL);
	int err;

	if (!dir)
		return -ENOMEM;
	dir->vdev = vdev;
	dir->layout = layout;
	dir->core = core;
	list_add(&dir->link, &vdev->sysfs.dirs);
	if (layout->uses)
		list_add(&dir->gauge_link, &vdev->sysfs.gauges);

	err = kobject_init_and_add(&dir->kobj, &dir_type, parent, "%s", name);
	if (!err && layout->files)
		err = sysfs_create_group(&dir->kobj, layout->files);
	if (err)
		return err;
	return add_children(vdev, &dir->kobj, layout->children, core);
}

static int add_children(struct vneuron_device *vdev, struct kobject *parent,
			const struct vneuron_dir_layout *children, u32 core)
{
	bool inf1 = vdev->chip.machine->profile->family == VNEURON_FAMILY_INF1;
	int err = 0;

	for (const struct vneuron_dir_layout *child = children; child && child->name && !err;
	     child++)
		if (!inf1 || !child->absent_on_inf1)
			err = add_dir(vdev, parent, child->name, child, core);
	return err;
}

static int fill_tree(struct vneuron_device *vdev)
{
	struct kobject *root = &vdev->sysfs.root->kobj;
	int err = add_children(vdev, root, vneuron_device_layout, VNEURON_WHOLE_DEVICE);

	for (u32 core = 0; core < vdev->chip.machine->profile->cores && !err; core++) {
		char name[32];

		snprintf(name, sizeof(name), "%s%u", vneuron_core_layout.name, core);
		err = add_dir(vdev, root, name, &vneuron_core_layout, core);
	}
	return err;
}

static void remove_tree(void *data)
{
	struct vneuron_sysfs *tree = data;
	struct vneuron_dir *dir, *next;

	mutex_lock(&trees_lock);
	list_del(&tree->link);
	mutex_unlock(&trees_lock);

	/* Deleting waits for the readers and writers of a directory's files, so hold no lock. */
	list_for_each_entry_safe(dir, next, &tree->dirs, link) {
		kobject_del(&dir->kobj);
		kobject_put(&dir->kobj);
	}
	device_unregister(tree->root);
}

int devm_vneuron_sysfs_add(struct vneuron_device *vdev)
{
	struct vneuron_sysfs *tree = &vdev->sysfs;
	int err;

	INIT_LIST_HEAD(&tree->dirs);
	INIT_LIST_HEAD(&tree->gauges);
	INIT_LIST_HEAD(&tree->link);
	/* With no parent it lands under /sys/devices/virtual, which is where monitors look. */
	tree->root = device_create_with_groups(&neuron_class, NULL, 0, vdev, vneuron_root_groups,
					       "neuron%u", vdev->chip.index);
	if (IS_ERR(tree->root))
		return PTR_ERR(tree->root);
	err = devm_add_action_or_reset(vdev->drm.dev, remove_tree, tree);
	if (err)
		return err;
	err = fill_tree(vdev);
	if (err)
		return err;

	mutex_lock(&trees_lock);
	list_add_tail(&tree->link, &trees);
	mutex_unlock(&trees_lock);
	return 0;
}

int __init vneuron_sysfs_init(void)
{
	int err = class_register(&neuron_class);

	if (err == -EEXIST)
		pr_err("the class %s is taken, as it is by AWS's driver; run 'rmmod neuron' first\n",
		       neuron_class.name);
	return err;
}

void vneuron_sysfs_exit(void)
{
	cancel_delayed_work_sync(&notify_work);
	class_unregister(&neuron_class);
}
