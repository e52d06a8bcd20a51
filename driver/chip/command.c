// SPDX-License-Identifier: MIT
#include "chip/handlers.h"
#include "chip/health.h"
#include "chip/program.h"
#include "chip/queue.h"
#include "chip/revoke.h"
#include "chip/tenancy.h"

static int claim(struct vn_client *client, const struct drm_vneuron_claim *args)
{
	if ((args->flags & ~VNEURON_CLAIM_RELEASE) ||
	    !vn_are_cores(client->account.device, args->cores))
		return -EINVAL;
	if (args->flags & VNEURON_CLAIM_RELEASE)
		return vn_account_release(&client->account, args->cores);
	return vn_account_claim(&client->account, args->cores);
}

static int destroy(struct vn_client *client, const struct drm_vneuron_destroy *args)
{
	int err;

	if (args->pad)
		return -EINVAL;
	/* A queue loses its handle before it stops, and a revocation must not pass it by meanwhile. */
	mutex_lock(&client->revoke_lock);
	vn_unlabel(client, args->handle);
	err = vn_handle_destroy(client, args->handle, VN_ANY_OBJECT);
	mutex_unlock(&client->revoke_lock);
	return err;
}

int vn_client_command(struct vn_client *client, u32 command, void *argument)
{
	/* This is where an evicted client finds out. Once it has its answer, its memory is its own. */
	if (vn_client_is_dead(client)) {
		vn_client_revoke(client);
		return -ENODEV;
	}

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
		return vn_reset(client, argument);
	case DRM_VNEURON_FAULT:
		return vn_fault(client, argument);
	case DRM_VNEURON_REPORT:
		return vn_report(client, argument);
	case DRM_VNEURON_LABEL:
		return vn_label(client, argument);
	default:
		return -EINVAL;
	}
}
