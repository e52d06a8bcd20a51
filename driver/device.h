/* SPDX-License-Identifier: MIT */
#ifndef VNEURON_DEVICE_H
#define VNEURON_DEVICE_H

#include <linux/fs.h>
#include <linux/platform_device.h>

#include "chip/client.h"
#include "chip/tree.h"

#define VNEURON_DESCRIPTION "Virtual Inferentia"

struct vneuron_identity {
	struct pid *pid;
	kuid_t uid;
};

/* It leaves only with the module, which every open file holds. */
struct vneuron_device {
	struct vn_device chip;
	struct platform_device *platform;
	struct mutex files_lock; /* guards @files, and so holds off an open. Before @ledger_lock. */
	struct list_head files;	 /* of either kind of node */
	/* Guards the next four. munmap() takes it, so never touch user memory under it. */
	struct mutex ledger_lock;
	struct vn_ledger ledger;
	struct vneuron_identity identities[VNEURON_MAX_CLIENTS]; /* for readers in any namespace */
	struct vn_tree tree;
	bool has_whole_tree;		  /* so @notifier may run */
	struct device *class_device;	  /* /dev/neuronN, and the top of the tree in sysfs */
	struct vneuron_sysfs_node *nodes; /* one for each of its places */
	struct delayed_work notifier;	  /* wakes poll() on its files */
};

struct vneuron_file {
	struct vn_client *client; /* with the host's reference */
	/* Names a process, as for POSIX locks. Only compared: it cannot go without a flush. */
	fl_owner_t opener;
	u64 id;		       /* unique while the module is loaded */
	struct list_head link; /* in &vneuron_device.files */
};

/* Its devices carry a pointer to the machine as platform data, and their index as id. */
extern struct platform_driver vneuron_platform_driver;
extern const struct file_operations vneuron_fops;
extern struct class vneuron_class;
extern int vneuron_major;

static inline struct vneuron_device *to_vneuron_device(struct vn_device *chip)
{
	return container_of(chip, struct vneuron_device, chip);
}

/* Removing undoes whatever adding has done, even if that failed. */
int vneuron_sysfs_add(struct vneuron_device *vdev, dev_t number);
void vneuron_sysfs_remove(struct vneuron_device *vdev);

struct vneuron_file *to_vneuron_file(struct file *filp);
long vneuron_ioctl(struct file *filp, unsigned int request, unsigned long address);
void vneuron_show_fdinfo(struct seq_file *m, struct file *filp);

/* With no DRM, the compiler drops each call of what follows. */
static inline bool is_drm_file(struct file *filp)
{
	return IS_ENABLED(CONFIG_DRM) && imajor(file_inode(filp)) != vneuron_major;
}

int devm_vneuron_drm_add(struct vneuron_device *vdev);
struct vneuron_device *vneuron_drm_open(struct file *filp);
void vneuron_drm_release(struct file *filp);
/* Where such a file keeps its &struct vneuron_file, as DRM has taken its private data. */
void **vneuron_drm_private(struct file *filp);
long vneuron_drm_ioctl(struct file *filp, unsigned int request, unsigned long address);

#endif
