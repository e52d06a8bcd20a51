// SPDX-License-Identifier: MIT
#include "chip/command.h"

static bool are_cores(const struct vn_client *client, u32 cores)
{
	return cores && !(cores & ~vn_all_cores(client->account.device));
}

static int claim(struct vn_client *client, const struct drm_vneuron_claim *args)
{
	if ((args->flags & ~VNEURON_CLAIM_RELEASE) || !are_cores(client, args->cores))
		return -EINVAL;
	if (args->flags & VNEURON_CLAIM_RELEASE)
		return vn_account_release(&client->account, args->cores);
	return vn_account_claim(&client->account, args->cores);
}

static int reset(struct vn_client *client, const struct drm_vneuron_reset *args)
{
	struct vn_account *account = &client->account;

	if (args->flags == VNEURON_RESET_DEVICE && !args->cores)
		return vn_account_reset(account, vn_all_cores(account->device), true);
	if (args->flags || !are_cores(client, args->cores))
		return -EINVAL;
	return vn_account_reset(account, args->cores, false);
}

static int destroy(struct vn_client *client, const struct drm_vneuron_destroy *args)
{
	return args->pad ? -EINVAL : vn_handle_destroy(client, args->handle);
}

int vn_client_command(struct vn_client *client, u32 command, void *argument)
{
	if (READ_ONCE(client->revoked))
		return -ENODEV;

	switch (command) {
	case DRM_VNEURON_QUERY:
		return vn_query(client, argument);
	case DRM_VNEURON_CLAIM:
		return claim(client, argument);
	case DRM_VNEURON_BUFFER_CREATE:
		return vn_buffer_create(client, argument);
	case DRM_VNEURON_BUFFER_PIN:
		return vn_buffer_pin(client, argument);
	case DRM_VNEURON_PROGRAM_LOAD:
		return vn_program_load(client, argument);
	case DRM_VNEURON_QUEUE_CREATE:
		return vn_queue_create(client, argument);
	case DRM_VNEURON_DESTROY:
		return destroy(client, argument);
	case DRM_VNEURON_DOORBELL:
		return vn_queue_doorbell(client, argument);
	case DRM_VNEURON_WAIT:
		return vn_queue_wait(client, argument);
	case DRM_VNEURON_RESET:
		return reset(client, argument);
	default:
		return -EINVAL;
	}
}
