// SPDX-License-Identifier: MIT
#include "chip/tenancy.h"

#include "chip/handle.h"
#include "chip/health.h"

static struct drm_vneuron_model_info *find_model(struct vn_ledger *ledger, u32 core, u32 program)
{
	for (u32 i = 0; i < VNEURON_MAX_LISTED_MODELS; i++)
		if (ledger->models[core][i].program == program)
			return &ledger->models[core][i];
	return NULL;
}

static int list_model(struct vn_account *account, const struct drm_vneuron_model_info *model)
{
	struct vn_ledger *ledger = account->device->ledger;
	struct drm_vneuron_model_info *place;
	int err;

	vn_ledger_lock_local(account->device);
	place = find_model(ledger, model->core, model->program);
	if (!place)
		place = find_model(ledger, model->core, 0);
	err = vn_account_check(account, BIT(model->core));
	if (!err && !place)
		err = -ENOSPC;
	if (!err)
		vn_ledger_write_entry(place, model, sizeof(*model));
	vn_ledger_unlock_local(account->device);
	return err;
}

static int label_program(struct vn_client *client, struct drm_vneuron_model_info *model)
{
	struct vn_object *program;
	int err = -ENOENT;

	/* Or the program could be destroyed in between, and stay listed. */
	mutex_lock(&client->revoke_lock);
	program = vn_handle_get(client, model->program, VN_PROGRAM);
	if (program) {
		model->core = program->core;
		model->code_size = round_up(program->size, VNEURON_MEMORY_GRANULE);
		vn_object_put(program);
		err = list_model(&client->account, model);
	}
	mutex_unlock(&client->revoke_lock);
	return err;
}

int vn_label(struct vn_client *client, struct drm_vneuron_label *args)
{
	struct vn_account *account = &client->account;
	int err;

	if (args->model.program)
		return label_program(client, &args->model);
	vn_ledger_lock_local(account->device);
	err = vn_account_check(account, 0);
	if (!err)
		account->record->label = args->client;
	vn_ledger_unlock_local(account->device);
	return err;
}

void vn_unlabel(struct vn_client *client, u32 handle)
{
	struct vn_object *program = vn_handle_get(client, handle, VN_PROGRAM);
	struct vn_device *device = client->account.device;
	struct drm_vneuron_model_info *model;

	if (!program)
		return;
	vn_ledger_lock_local(device);
	model = find_model(device->ledger, program->core, handle);
	if (model && !vn_account_check(&client->account, BIT(program->core)))
		WRITE_ONCE(model->program, 0);
	vn_ledger_unlock_local(device);
	vn_object_put(program);
}

void vn_tenancy_begin(struct vn_account *account, u32 core, u32 program, u64 now)
{
	struct drm_vneuron_tenancy *tenancy = &account->device->ledger->tenancies[core];

	if (!vn_account_holds(account, core))
		return;
	WRITE_ONCE(tenancy->running_program, program);
	WRITE_ONCE(tenancy->running_since_ns, now);
}

/* The inverse of vneuron_latency_floor(). */
static void count_latency(__u32 *buckets, u64 ns)
{
	u32 shift, bucket;

	ns = clamp_t(u64, ns, vneuron_latency_floor(0),
		     vneuron_latency_floor(VNEURON_LATENCY_BUCKETS - 1));
	shift = fls64(ns) - 4;
	bucket = (shift - 5) * 8 + (ns >> shift) % 8;
	WRITE_ONCE(buckets[bucket], READ_ONCE(buckets[bucket]) + 1);
}

void vn_tenancy_end(struct vn_account *account, u32 core,
		    const struct drm_vneuron_completion *completion, u64 flops, u64 total_ns)
{
	struct drm_vneuron_tenancy *tenancy = &account->device->ledger->tenancies[core];

	WRITE_ONCE(tenancy->running_since_ns, 0);
	vn_counter_add(&tenancy->busy_ns, completion->device_ns);
	vn_counter_add(&tenancy->executions[completion->status], 1);
	if (completion->status != VNEURON_STATUS_OK)
		return;
	vn_counter_add(&tenancy->flops, flops);
	count_latency(tenancy->device_latencies, completion->device_ns);
	count_latency(tenancy->total_latencies, total_ns);
}

int vn_report(struct vn_client *client, const struct drm_vneuron_report *args)
{
	struct vn_device *device = client->account.device;
	u32 core, event, kinds;
	int err;

	if (args->core >= device->machine->profile->cores ||
	    args->event > VNEURON_EVENT_COLLECTIVE_FAILURE)
		return -EINVAL;
	core = array_index_nospec(args->core, VNEURON_MAX_CORES);
	event = array_index_nospec(args->event, VNEURON_MAX_EVENTS);

	vn_ledger_lock_local(device);
	err = vn_account_check(&client->account, BIT(core));
	if (!err) {
		vn_counter_add(&device->ledger->counters[core].events[event], 1);
		vn_counter_add(&device->ledger->tenancies[core].events[event], 1);
	}
	vn_ledger_unlock_local(device);
	if (err || (event != VNEURON_EVENT_COLLECTIVE && event != VNEURON_EVENT_NETWORK_COLLECTIVE))
		return err;
	kinds = event == VNEURON_EVENT_COLLECTIVE ? BIT(VNEURON_FAULT_STALL) : VN_COLLECTIVE_FAULTS;
	kinds = vn_health_visit(&client->account, core, kinds, true).kinds;
	return kinds & BIT(VNEURON_FAULT_LINK) ? -ENETDOWN : kinds ? -ETIMEDOUT : 0;
}
