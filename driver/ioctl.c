// SPDX-License-Identifier: MIT
/* Passes the ioctls of both kinds of node to the chip, by DRM's rules for their arguments. */
#include <uapi/drm/drm.h>

#include "chip/handlers.h"
#include "device.h"

/* The chip has no list of its clients, so an idle one would sleep in poll() through an unplug. */
static void wake_dead_clients(struct vneuron_device *vdev)
{
	struct vneuron_file *vfile;

	mutex_lock(&vdev->files_lock);
	list_for_each_entry(vfile, &vdev->files, link)
		if (vn_client_is_dead(vfile->client))
			vn_client_wake(vfile->client);
	mutex_unlock(&vdev->files_lock);
}

static int run_command(struct vneuron_file *vfile, u32 command, void *argument)
{
	int err;

	if (vfile->opener != current->files)
		return vn_client_is_dead(vfile->client) ? -ENODEV : -EPERM;
	/* Even for a dead client: this is where the chip takes back what a lost device left it. */
	err = vn_client_command(vfile->client, command, argument);
	if (!err && command == DRM_VNEURON_FAULT)
		wake_dead_clients(to_vneuron_device(vfile->client->account.device));
	return err;
}

static bool tell(char __user *place, __kernel_size_t *room, const char *text)
{
	size_t size = min(*room, strlen(text));

	*room = strlen(text);
	return !place || !copy_to_user(place, text, size);
}

/* In release 0.1 /dev/neuronN was a link to DRM's node, and so drmGetVersion() works on it. */
static int get_version(struct drm_version *args)
{
	args->version_major = VNEURON_ABI_VERSION;
	args->version_minor = args->version_patchlevel = 0;
	if (tell(args->name, &args->name_len, VNEURON_DRIVER_NAME) &&
	    tell(args->date, &args->date_len, "0") &&
	    tell(args->desc, &args->desc_len, VNEURON_DESCRIPTION))
		return 0;
	return -EFAULT;
}

long vneuron_ioctl(struct file *filp, unsigned int request, unsigned long address)
{
	/* As large as the largest. What a short one lacks is zero, and a long one keeps its rest. */
	u64 argument[sizeof(struct drm_vneuron_label) / sizeof(u64)] = {};
	size_t size = min_t(size_t, _IOC_SIZE(request), sizeof(argument));
	u32 command = _IOC_NR(request) - DRM_COMMAND_BASE;
	bool is_ours = command <= DRM_VNEURON_LABEL;
	void __user *place = (void __user *)address;
	int err;

	if (_IOC_TYPE(request) != DRM_IOCTL_BASE)
		return -ENOTTY;
	if (!is_ours && is_drm_file(filp))
		return vneuron_drm_ioctl(filp, request, address);
	if (!is_ours && request != DRM_IOCTL_VERSION)
		return -EINVAL;

	if ((request & IOC_IN) && copy_from_user(argument, place, size))
		return -EFAULT;
	err = is_ours ? run_command(to_vneuron_file(filp), command, argument) :
			get_version((struct drm_version *)argument);
	return (request & IOC_OUT) && copy_to_user(place, argument, size) ? -EFAULT : err;
}
