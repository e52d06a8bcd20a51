// SPDX-License-Identifier: MIT
/* An open node, of either kind: ties a client of the chip to the process that opened it. */
#include <linux/module.h>
#include <linux/poll.h>

#include "chip/handle.h"
#include "chip/queue.h"
#include "chip/revoke.h"
#include "device.h"

static int check_caller(const struct vneuron_file *vfile)
{
	if (vn_client_is_dead(vfile->client))
		return -ENODEV;
	return vfile->opener == current->files ? 0 : -EPERM;
}

static void **private_of(struct file *filp)
{
	return is_drm_file(filp) ? vneuron_drm_private(filp) : &filp->private_data;
}

struct vneuron_file *to_vneuron_file(struct file *filp)
{
	return *private_of(filp);
}

static int attach_client(struct vneuron_device *vdev, struct file *filp)
{
	static atomic64_t last_id = ATOMIC64_INIT(0);
	struct vneuron_file *vfile = kzalloc(sizeof(*vfile), GFP_KERNEL_ACCOUNT);
	int err;

	if (!vfile)
		return -ENOMEM;
	vfile->opener = current->files;
	vfile->id = atomic64_inc_return(&last_id);

	mutex_lock(&vdev->files_lock);
	err = vn_client_open(&vdev->chip, filp->f_flags & O_NONBLOCK, &vfile->client);
	if (!err)
		list_add(&vfile->link, &vdev->files);
	mutex_unlock(&vdev->files_lock);
	if (err) {
		kfree(vfile);
		return err;
	}
	*private_of(filp) = vfile;
	return 0;
}

static struct vneuron_device *find_device(dev_t number)
{
	struct device *dev = class_find_device_by_devt(&vneuron_class, number);
	struct vneuron_device *vdev = dev ? dev_get_drvdata(dev) : ERR_PTR(-ENXIO);

	put_device(dev);
	return vdev;
}

static int vneuron_open(struct inode *inode, struct file *filp)
{
	struct vneuron_device *vdev = is_drm_file(filp) ? vneuron_drm_open(filp) :
							  find_device(inode->i_rdev);
	int err;

	if (IS_ERR(vdev))
		return PTR_ERR(vdev);
	err = attach_client(vdev, filp);
	if (err && is_drm_file(filp))
		vneuron_drm_release(filp);
	return err;
}

/* Release would come too late: a forked child can keep the file open for ever. */
static int vneuron_flush(struct file *filp, fl_owner_t closer)
{
	struct vneuron_file *vfile = to_vneuron_file(filp);

	if (closer == vfile->opener)
		vn_client_revoke(vfile->client);
	return 0;
}

static int vneuron_release(struct inode *inode, struct file *filp)
{
	struct vneuron_file *vfile = to_vneuron_file(filp);
	struct vneuron_device *vdev = to_vneuron_device(vfile->client->account.device);

	/* A file that never got a descriptor was never flushed. */
	vn_client_revoke(vfile->client);
	mutex_lock(&vdev->files_lock);
	list_del(&vfile->link);
	mutex_unlock(&vdev->files_lock);
	vn_client_put(vfile->client);
	kfree(vfile);
	if (is_drm_file(filp))
		vneuron_drm_release(filp);
	return 0;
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
					      .open = vneuron_open,
					      .flush = vneuron_flush,
					      .release = vneuron_release,
					      .unlocked_ioctl = vneuron_ioctl,
					      .compat_ioctl = compat_ptr_ioctl,
					      .poll = vneuron_poll,
					      .mmap = vneuron_mmap,
					      .llseek = noop_llseek,
					      .show_fdinfo = vneuron_show_fdinfo,
					      VNEURON_COMPAT_FOPS };
