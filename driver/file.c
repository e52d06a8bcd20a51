// SPDX-License-Identifier: MIT
/* An open node: ties a client of the chip to the process that opened it. */
#include <linux/module.h>
#include <linux/poll.h>

#include "chip/object.h"
#include "compat.h"
#include "device.h"
#include "file.h"

/**
 * struct vneuron_file - one open
 * @client: with the host's reference
 * @opener: its table of descriptors, which names a process as it does for POSIX
 *	locks. Only ever compared: that table cannot go without a flush.
 */
struct vneuron_file {
	struct vn_client *client;
	fl_owner_t opener;
};

static struct vneuron_file *to_vneuron_file(struct file *filp)
{
	struct drm_file *file = filp->private_data;

	return file->driver_priv;
}

static int check_caller(const struct vneuron_file *vfile)
{
	if (READ_ONCE(vfile->client->revoked))
		return -ENODEV;
	return vfile->opener == current->files ? 0 : -EPERM;
}

int vneuron_file_open(struct drm_device *drm, struct drm_file *file)
{
	struct vneuron_device *vdev = container_of(drm, struct vneuron_device, drm);
	struct vneuron_file *vfile;
	int err;

	/* Beside a render node DRM makes a card node, which display servers probe. */
	if (drm_is_primary_client(file))
		return -ENODEV;

	vfile = kzalloc(sizeof(*vfile), GFP_KERNEL_ACCOUNT);
	if (!vfile)
		return -ENOMEM;
	err = vn_client_open(&vdev->chip, &vfile->client);
	if (err) {
		kfree(vfile);
		return err;
	}
	vfile->opener = current->files;
	file->driver_priv = vfile;
	return 0;
}

/* Release would come too late: a forked child can keep the file open for ever. */
static int vneuron_flush(struct file *filp, fl_owner_t closer)
{
	struct vneuron_file *vfile = to_vneuron_file(filp);

	if (closer == vfile->opener)
		vn_client_revoke(vfile->client);
	return 0;
}

void vneuron_file_close(struct drm_device *drm, struct drm_file *file)
{
	struct vneuron_file *vfile = file->driver_priv;

	/* A file that never got a descriptor was never flushed. */
	vn_client_revoke(vfile->client);
	vn_client_put(vfile->client);
	kfree(vfile);
}

static __poll_t vneuron_poll(struct file *filp, poll_table *table)
{
	struct vneuron_file *vfile = to_vneuron_file(filp);

	poll_wait(filp, &vfile->client->completions.head, table);
	/* Pairs with the barrier in vn_wake_all(). */
	smp_mb();
	if (check_caller(vfile))
		return EPOLLERR | EPOLLHUP;
	return vn_client_has_completions(vfile->client) ? EPOLLIN | EPOLLRDNORM : 0;
}

static void vneuron_vm_open(struct vm_area_struct *vma)
{
	vn_object_get(vma->vm_private_data);
}

static void vneuron_vm_close(struct vm_area_struct *vma)
{
	vn_object_put(vma->vm_private_data);
}

/* The mapping holds the object, so this works after a revoke too, and never raises SIGBUS. */
static vm_fault_t vneuron_vm_fault(struct vm_fault *vmf)
{
	struct vn_object *object = vmf->vma->vm_private_data;

	if (vmf->pgoff >= object->memory.page_count)
		return VM_FAULT_SIGBUS;
	vmf->page = object->memory.pages[vmf->pgoff];
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct vneuron_vm_ops = {
	.open = vneuron_vm_open,
	.close = vneuron_vm_close,
	.fault = vneuron_vm_fault,
};

static int vneuron_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct vneuron_file *vfile = to_vneuron_file(filp);
	struct vn_object *object;
	int err = check_caller(vfile);

	if (err)
		return err;
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	object = vn_object_for_mmap(vfile->client, (u64)vma->vm_pgoff << PAGE_SHIFT);
	if (!object)
		return -EINVAL;
	if (vma_pages(vma) > object->memory.page_count) {
		vn_object_put(object);
		return -EINVAL;
	}

	/* The offset has named the object; from here on it counts pages within it. */
	vma->vm_pgoff = 0;
	vma->vm_private_data = object;
	vma->vm_ops = &vneuron_vm_ops;
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	return 0;
}

const struct file_operations vneuron_fops = { .owner = THIS_MODULE,
					      .open = vneuron_drm_open,
					      .flush = vneuron_flush,
					      .release = drm_release,
					      .unlocked_ioctl = drm_ioctl,
					      .compat_ioctl = drm_compat_ioctl,
					      .poll = vneuron_poll,
					      .mmap = vneuron_mmap,
					      .llseek = noop_llseek,
					      VNEURON_COMPAT_FOPS };

static int run_command(struct drm_file *file, u32 command, void *argument)
{
	struct vneuron_file *vfile = file->driver_priv;

	return check_caller(vfile) ?: vn_client_command(vfile->client, command, argument);
}

/* DRM does not tell a handler which ioctl it serves, so each needs a function of its own. */
#define DEFINE_HANDLER(name)                                                                   \
	static int ioctl_##name(struct drm_device *drm, void *argument, struct drm_file *file) \
	{                                                                                      \
		return run_command(file, DRM_VNEURON_##name, argument);                        \
	}

DEFINE_HANDLER(QUERY)
DEFINE_HANDLER(CLAIM)
DEFINE_HANDLER(BUFFER_CREATE)
DEFINE_HANDLER(BUFFER_PIN)
DEFINE_HANDLER(PROGRAM_LOAD)
DEFINE_HANDLER(QUEUE_CREATE)
DEFINE_HANDLER(DESTROY)
DEFINE_HANDLER(DOORBELL)
DEFINE_HANDLER(WAIT)
DEFINE_HANDLER(RESET)

#define VNEURON_IOCTL(name) DRM_IOCTL_DEF_DRV(VNEURON_##name, ioctl_##name, DRM_RENDER_ALLOW)

const struct drm_ioctl_desc vneuron_ioctls[] = {
	VNEURON_IOCTL(QUERY),	   VNEURON_IOCTL(CLAIM),	VNEURON_IOCTL(BUFFER_CREATE),
	VNEURON_IOCTL(BUFFER_PIN), VNEURON_IOCTL(PROGRAM_LOAD), VNEURON_IOCTL(QUEUE_CREATE),
	VNEURON_IOCTL(DESTROY),	   VNEURON_IOCTL(DOORBELL),	VNEURON_IOCTL(WAIT),
	VNEURON_IOCTL(RESET),
};

static_assert(DRM_IOCTL_VNEURON_QUERY == DRM_IOWR(DRM_COMMAND_BASE, struct drm_vneuron_query));
