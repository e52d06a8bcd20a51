// SPDX-License-Identifier: MIT
/* What a client can ask about its device. */
#include "chip/handle.h"
#include "chip/handlers.h"
#include "chip/ops/step.h"

#define MAX_RECORD_SIZE 4096

/* Counts one record and, if it fits the caller's array, copies it there in the caller's size. */
static int emit(struct drm_vneuron_query *args, const void *record, size_t size)
{
	u8 __user *place = u64_to_user_ptr(args->records + (u64)args->count * args->record_size);

	if (args->count++ >= args->capacity)
		return 0;
	size = min_t(size_t, size, args->record_size);
	if (copy_to_user(place, record, size) || clear_user(place + size, args->record_size - size))
		return -EFAULT;
	return 0;
}

static int query_device(struct vn_device *device, struct drm_vneuron_query *args)
{
	struct vn_ledger_totals totals = vn_ledger_totals(device);
	struct vn_machine *machine = device->machine;
	struct drm_vneuron_device_info info = {
		.abi_version = VNEURON_ABI_VERSION,
		.timeout_ms = machine->timeout_ms,
		.threads = machine->pool.size,
		.claimed_cores = totals.cores,
		.opcodes = VN_OPCODES,
		.layouts = VN_LAYOUTS,
		.memory_used = totals.device_memory,
		.backing_limit = machine->backing_limit,
		.backing_used = atomic64_read(machine->backing_used) +
				vn_backing_elsewhere(machine),
		.driver_version = VNEURON_VERSION,
		.flags = READ_ONCE(device->ledger->lost) ? VNEURON_DEVICE_LOST : 0,
		.unplugs = READ_ONCE(device->ledger->unplugs),
	};

	vn_profile_describe(machine->profile, device->index, &info);
	strscpy(info.isa, machine->pool.kernels->name, sizeof(info.isa));
	return emit(args, &info, sizeof(info));
}

/*
 * The records are read one by one, so a core may change hands between two of them.
 * Its new owner is then shown as it was before its claim.
 */
static int query_clients(const struct vn_account *asker, struct drm_vneuron_query *args)
{
	struct drm_vneuron_client_info info;
	u32 listed = 0;
	int err = 0;

	for (u32 slot = 0; slot < VNEURON_MAX_CLIENTS && !err; slot++) {
		if (!vn_ledger_read_client(asker->device, slot, &info))
			continue;
		vn_omit_cores(&info, listed);
		listed |= info.cores;
		info.flags = slot == asker->slot ? VNEURON_CLIENT_SELF : 0;
		err = emit(args, &info, sizeof(info));
	}
	return err;
}

static int query_buffers(struct vn_client *client, struct drm_vneuron_query *args)
{
	u32 capacity;
	int err = 0;

	mutex_lock(&client->lock);
	capacity = client->capacity;
	mutex_unlock(&client->lock);

	for (u32 handle = 0; handle < capacity && !err; handle++) {
		struct vn_object *buffer = vn_handle_get(client, handle, VN_ANY_BUFFER);
		struct drm_vneuron_buffer_info info = { .handle = handle };

		if (!buffer)
			continue;
		info.core = buffer->core;
		info.use = buffer->use;
		info.flags = buffer->memory.flags;
		info.size = buffer->size;
		info.dma_segments = buffer->memory.dma_segments;
		vn_object_put(buffer);
		err = emit(args, &info, sizeof(info));
		cond_resched();
	}
	return err;
}

static int query_faults(struct vn_device *device, struct drm_vneuron_query *args)
{
	struct drm_vneuron_fault_rule rule;
	int err = 0;

	for (u32 i = 0; i < VNEURON_MAX_FAULT_RULES && !err; i++)
		if (vn_ledger_read_entry(device, &rule, &device->ledger->rules[i], sizeof(rule)))
			err = emit(args, &rule, sizeof(rule));
	return err;
}

/* One of @records for each core. Some are too large for the stack. */
static int query_cores(const struct vn_device *device, struct drm_vneuron_query *args,
		       const void *records, size_t size)
{
	void *copy = vn_alloc(size);
	int err = copy ? 0 : -ENOMEM;

	for (u32 core = 0; core < device->machine->profile->cores && !err; core++) {
		vn_ledger_copy(copy, records + core * size, size);
		err = emit(args, copy, size);
	}
	vn_free(copy);
	return err;
}

static int query_models(struct vn_device *device, struct drm_vneuron_query *args)
{
	u32 claimed = vn_ledger_totals(device).cores;
	struct drm_vneuron_model_info model;
	int err = 0;

	for (u32 core = 0; core < device->machine->profile->cores; core++) {
		for (u32 i = 0; (claimed & BIT(core)) && i < VNEURON_MAX_LISTED_MODELS && !err;
		     i++) {
			if (!vn_ledger_read_entry(device, &model, &device->ledger->models[core][i],
						  sizeof(model)))
				continue;
			model.core = core;
			vn_terminate(model.name);
			err = emit(args, &model, sizeof(model));
		}
	}
	return err;
}

static int query_holdings(struct vn_account *account, struct drm_vneuron_query *args)
{
	struct drm_vneuron_holdings holdings;

	return vn_account_holdings(account, &holdings) ?: emit(args, &holdings, sizeof(holdings));
}

int vn_query(struct vn_client *client, struct drm_vneuron_query *args)
{
	struct vn_device *device = client->account.device;
	const struct vn_ledger *ledger = device->ledger;

	if (args->record_size > MAX_RECORD_SIZE)
		return -EINVAL;

	args->count = 0;
	switch (args->type) {
	case VNEURON_QUERY_DEVICE:
		return query_device(device, args);
	case VNEURON_QUERY_CLIENTS:
		return query_clients(&client->account, args);
	case VNEURON_QUERY_COUNTERS:
		return query_cores(device, args, ledger->counters, sizeof(*ledger->counters));
	case VNEURON_QUERY_BUFFERS:
		return query_buffers(client, args);
	case VNEURON_QUERY_FAULTS:
		return query_faults(device, args);
	case VNEURON_QUERY_TENANCIES:
		return query_cores(device, args, ledger->tenancies, sizeof(*ledger->tenancies));
	case VNEURON_QUERY_MODELS:
		return query_models(device, args);
	case VNEURON_QUERY_HOLDINGS:
		return query_holdings(&client->account, args);
	default:
		return -EINVAL;
	}
}
