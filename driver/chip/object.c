// SPDX-License-Identifier: MIT
#include "chip/object.h"

/* Far above any machine, and far below where sums of sizes could wrap. */
#define MAX_SIZE (1ULL << 46)

static u64 footprint(const struct vn_object *object)
{
	return round_up(object->size, VNEURON_MEMORY_GRANULE);
}

/* The structure of a queue or a long program counts too: it can be the larger part. */
static int allocate_backing(struct vn_object *object, struct vn_machine *machine,
			    size_t struct_size)
{
	s64 size = (s64)(footprint(object) + round_down(struct_size, VNEURON_MEMORY_GRANULE));
	s64 used = atomic64_read(machine->backing_used);
	int err = -EDQUOT;

	do {
		if ((u64)(used + size) > machine->backing_limit)
			return -EDQUOT;
	} while (!atomic64_try_cmpxchg(machine->backing_used, &used, used + size));

	object->backing = size;
	/* Only now, so that of two hosts that ask at once, one sees the other. */
	if (used + size + vn_backing_elsewhere(machine) <= machine->backing_limit)
		err = vn_memory_alloc(&object->memory, footprint(object));
	if (err)
		atomic64_sub(size, machine->backing_used);
	return err;
}

int vn_object_create(struct vn_client *client, const struct vn_object_request *request,
		     struct vn_object **result)
{
	struct vn_device *device = client->account.device;
	struct vn_object *object;
	int err;

	if (request->core >= device->machine->profile->cores || !request->size)
		return -EINVAL;
	if (request->size > MAX_SIZE)
		return vneuron_use_is_device_memory(request->use) ? -ENOSPC : -EDQUOT;
	object = vn_alloc(request->struct_size);
	if (!object)
		return -ENOMEM;

	refcount_set(&object->refs, 1);
	object->kind = request->kind;
	object->client = client;
	object->core = array_index_nospec(request->core, VNEURON_MAX_CORES);
	object->use = request->use;
	object->size = request->size;

	err = vn_account_charge(&client->account, object->core, object->use, footprint(object));
	if (err)
		goto err_free;
	if (object->kind == VN_PINNED_BUFFER)
		err = vn_memory_pin(&object->memory, device, request->pin_address, object->size);
	else
		err = allocate_backing(object, device->machine, request->struct_size);
	if (err)
		goto err_refund;

	refcount_inc(&client->refs);
	*result = object;
	return 0;

err_refund:
	vn_account_refund(&client->account, object->core, object->use, footprint(object));
err_free:
	vn_free(object);
	return err;
}

void vn_object_put(struct vn_object *object)
{
	struct vn_client *client = object->client;

	if (!refcount_dec_and_test(&object->refs))
		return;

	vn_memory_free(&object->memory);
	atomic64_sub((s64)object->backing, client->account.device->machine->backing_used);
	vn_account_refund(&client->account, object->core, object->use, footprint(object));
	vn_free(object);
	vn_client_put(client);
}
