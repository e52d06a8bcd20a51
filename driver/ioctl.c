// SPDX-License-Identifier: MIT
/* Passes the ioctls, which DRM has copied in, to the chip. */
#include "chip/command.h"
#include "device.h"
#include "file.h"

static int run_command(struct drm_file *file, u32 command, void *argument)
{
	struct vneuron_file *vfile = file->driver_priv;

	if (vfile->opener != current->files)
		return vn_client_is_dead(vfile->client) ? -ENODEV : -EPERM;
	/* Even for a dead client: this is where the chip takes back what a lost device left it. */
	return vn_client_command(vfile->client, command, argument);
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
DEFINE_HANDLER(REPORT)
DEFINE_HANDLER(LABEL)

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

static int ioctl_FAULT(struct drm_device *drm, void *argument, struct drm_file *file)
{
	int err = run_command(file, DRM_VNEURON_FAULT, argument);

	if (!err)
		wake_dead_clients(container_of(drm, struct vneuron_device, drm));
	return err;
}

#define VNEURON_IOCTL(name) DRM_IOCTL_DEF_DRV(VNEURON_##name, ioctl_##name, DRM_RENDER_ALLOW)

const struct drm_ioctl_desc vneuron_ioctls[] = {
	VNEURON_IOCTL(QUERY),	   VNEURON_IOCTL(CLAIM),	VNEURON_IOCTL(BUFFER_CREATE),
	VNEURON_IOCTL(BUFFER_PIN), VNEURON_IOCTL(PROGRAM_LOAD), VNEURON_IOCTL(QUEUE_CREATE),
	VNEURON_IOCTL(DESTROY),	   VNEURON_IOCTL(DOORBELL),	VNEURON_IOCTL(WAIT),
	VNEURON_IOCTL(RESET),	   VNEURON_IOCTL(FAULT),	VNEURON_IOCTL(REPORT),
	VNEURON_IOCTL(LABEL),
};

static_assert(DRM_IOCTL_VNEURON_QUERY == DRM_IOWR(DRM_COMMAND_BASE, struct drm_vneuron_query));
