// SPDX-License-Identifier: MIT
/* Objects that are only memory. */
#include "chip/handle.h"
#include "chip/handlers.h"

static int create(struct vn_client *client, struct vn_object_request request, u32 *handle)
{
	struct vn_object *buffer;
	int err;

	request.struct_size = sizeof(*buffer);
	err = vn_object_create(client, &request, &buffer);
	if (err)
		return err;
	return vn_handle_create(client, buffer, handle);
}

static bool client_may_choose(u32 use)
{
	return use == VNEURON_USE_TENSORS || use == VNEURON_USE_CONSTANTS ||
	       use == VNEURON_USE_SCRATCH || use == VNEURON_USE_HOST;
}

int vn_buffer_create(struct vn_client *client, struct drm_vneuron_buffer_create *args)
{
	struct vn_object_request request = {
		.kind = VN_BUFFER,
		.core = args->core,
		.use = array_index_nospec(args->use, VNEURON_MAX_USES),
		.size = args->size,
	};
	int err;

	if (args->flags || !client_may_choose(args->use))
		return -EINVAL;
	err = create(client, request, &args->handle);
	if (!err)
		args->mmap_offset = vn_mmap_offset(args->handle);
	return err;
}

int vn_buffer_pin(struct vn_client *client, struct drm_vneuron_buffer_pin *args)
{
	struct vn_object_request request = {
		.kind = VN_PINNED_BUFFER,
		.core = args->core,
		.use = VNEURON_USE_PINNED,
		.size = args->size,
		.pin_address = args->address,
	};

	if (args->flags || args->pad || (args->address | args->size) % VNEURON_HUGEPAGE_SIZE)
		return -EINVAL;
	return create(client, request, &args->handle);
}
