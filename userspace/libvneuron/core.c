// SPDX-License-Identifier: MIT
/* Claiming cores, and keeping them while anything uses them. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/aws.h"
#include "common/core_list.h"
#include "common/error.h"
#include "libvneuron/arena.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/walker.h"

static void mark_claimed(struct vneuron *machine, const u32 *masks)
{
	for (struct vn_core *core = machine->cores; core < machine->cores + machine->core_count;
	     core++) {
		if (!(masks[core->node - machine->nodes] & BIT(core->local)))
			continue;
		pthread_mutex_lock(&core->lock);
		core->claimed = true;
		pthread_mutex_unlock(&core->lock);
	}
}

static int claim_on(struct vn_node *node, u32 cores, u32 flags)
{
	struct drm_vneuron_claim args = { .cores = cores, .flags = flags };

	return cores ? vn_command(node, CLAIM, &args) : 0;
}

/* For the tools. A process that they cannot name works all the same. */
static void introduce(struct vn_node *node)
{
	struct drm_vneuron_label args = { .client.runtime_version = VN_AWS_RUNTIME_VERSION };
	const char *tag = secure_getenv("NEURON_PROCESS_TAG");

	if (tag && *tag)
		snprintf(args.client.tag, sizeof(args.client.tag), "%s", tag);
	else
		snprintf(args.client.tag, sizeof(args.client.tag), "%d", getpid());
	gethostname(args.client.host, sizeof(args.client.host) - 1);
	vn_command(node, LABEL, &args);
}

/* In ascending order, so that of two processes that want the same cores, one wins. */
static int claim_masks(struct vneuron *machine, const u32 *masks)
{
	for (unsigned int device = 0; device < machine->node_count; device++) {
		int err;

		if (masks[device])
			introduce(&machine->nodes[device]);
		err = claim_on(&machine->nodes[device], masks[device], 0);
		if (!err)
			continue;
		vn_explain(err, &machine->nodes[device], "cannot claim cores");
		while (device--)
			claim_on(&machine->nodes[device], masks[device], VNEURON_CLAIM_RELEASE);
		return err;
	}
	mark_claimed(machine, masks);
	return 0;
}

static void add_to_masks(u32 *masks, const struct vn_core *core)
{
	masks[core->node - core->machine->nodes] |= BIT(core->local);
}

int vn_core_check(const struct vn_core *core)
{
	struct drm_vneuron_holdings holdings = {};
	int count = vn_node_query(core->node, VNEURON_QUERY_HOLDINGS, &holdings, sizeof(holdings),
				  1);

	/* A driver that does not know this query takes no core back, and still has the device. */
	if (count < 0 && count != -EINVAL) {
		vn_error_set("core %u is gone", core->id);
		return vn_diagnose(count, core->node, vn_error());
	}
	return holdings.evicted & BIT(core->local) ? vn_diagnose_eviction(core) : 0;
}

int vneuron_claim(struct vneuron *machine, const unsigned int *cores, unsigned int count)
{
	u32 masks[VN_MAX_NODES] = {};
	int err = vn_machine_check(machine);

	for (unsigned int i = 0; i < count && !err; i++) {
		struct vn_core *core;

		err = vn_machine_find_core(machine, cores[i], &core);
		if (!err)
			add_to_masks(masks, core);
	}
	if (err)
		return err;

	err = claim_masks(machine, masks);
	if (err != -EBUSY)
		return err;
	for (unsigned int i = 0; i < count; i++)
		if (vn_core_check(&machine->cores[cores[i]]))
			return -EBUSY;
	vn_error_set("cannot claim %u core%s", count, count == 1 ? "" : "s");
	return vn_diagnose_busy(machine, masks);
}

int vneuron_claim_free(struct vneuron *machine, unsigned int count, unsigned int *first)
{
	bool any_busy = false;
	int err = vn_machine_check(machine);

	if (err)
		return err;
	if (!count || count > machine->core_count)
		return vn_fail(-EINVAL, "cannot claim %u cores: this process sees %u of an %s",
			       count, machine->core_count, machine->nodes[0].info.profile);

	/* Trying is the only test that cannot be out of date. */
	for (unsigned int start = 0; start + count <= machine->core_count; start++) {
		u32 masks[VN_MAX_NODES] = {};

		for (unsigned int id = start; id < start + count; id++)
			add_to_masks(masks, &machine->cores[id]);
		err = claim_masks(machine, masks);
		if (!err)
			*first = start;
		if (err != -EBUSY && err != -ENODEV)
			return err;
		any_busy |= err == -EBUSY;
	}
	if (!any_busy)
		return err;
	if (count == 1)
		vn_error_set("no core is free");
	else
		vn_error_set("no %u cores in a row are free", count);
	return vn_diagnose_busy(machine, NULL);
}

int vneuron_visible_cores(struct vneuron *machine, unsigned int *cores, unsigned int capacity)
{
	struct vn_core_list list;
	int named = vn_read_visible_cores(machine->core_count, &list);
	unsigned int count = named > 0 ? list.count : machine->core_count;

	for (unsigned int i = 0; named >= 0 && i < min(count, capacity); i++)
		cores[i] = named ? list.ids[i] : i;
	return named < 0 ? named : (int)count;
}

int vneuron_claim_any(struct vneuron *machine, unsigned int *core)
{
	struct vn_core_list list;
	int named = vn_read_visible_cores(machine->core_count, &list), err = 0;

	if (named < 0)
		return named;
	if (!named)
		return vneuron_claim_free(machine, 1, core);
	if (!list.count)
		return vn_fail(-EINVAL, VN_VISIBLE_CORES
			       " is empty, which means no cores; name some, or unset it");
	for (unsigned int i = 0; i < list.count; i++) {
		*core = list.ids[i];
		err = vneuron_claim(machine, core, 1);
		if (err != -EBUSY && err != -ENODEV)
			return err;
	}
	return vn_fail_at(err, "no core of " VN_VISIBLE_CORES " is free");
}

static int not_claimed(const struct vn_core *core)
{
	return vn_fail(-EACCES, "this process has not claimed core %u; claim it first", core->id);
}

void vn_core_drain(struct vn_core *core)
{
	vn_walker_destroy(core->walker);
	core->walker = NULL;
	vn_channel_destroy(core->channel);
	core->channel = NULL;
	vn_arena_drain(core);
}

static int release(struct vn_core *core)
{
	int err;

	if (!core->claimed)
		return not_claimed(core);
	if (core->users)
		return vn_fail(-EBUSY, "core %u still has %u models or tensors; free them first",
			       core->id, core->users);
	vn_core_drain(core);
	err = claim_on(core->node, BIT(core->local), VNEURON_CLAIM_RELEASE);
	if (err)
		return vn_diagnose(err, core->node, "cannot release the core");
	core->claimed = false;
	return 0;
}

int vneuron_release(struct vneuron *machine, unsigned int id)
{
	struct vn_core *core;
	int err = vn_machine_find_core(machine, id, &core);

	if (err)
		return err;
	pthread_mutex_lock(&core->lock);
	err = release(core);
	pthread_mutex_unlock(&core->lock);
	return err;
}

int vneuron_check_core(struct vneuron *machine, unsigned int id)
{
	struct vn_core *core;
	int err = vn_core_get(machine, id, &core);

	if (err)
		return err;
	err = vn_core_check(core);
	vn_core_put(core);
	return err;
}

int vn_core_get(struct vneuron *machine, unsigned int id, struct vn_core **result)
{
	struct vn_core *core;
	int err = vn_machine_find_core(machine, id, &core);

	if (err)
		return err;
	pthread_mutex_lock(&core->lock);
	if (core->claimed) {
		core->users++;
		refcount_inc(&machine->refs);
		*result = core;
	} else {
		err = not_claimed(core);
	}
	pthread_mutex_unlock(&core->lock);
	return err;
}

void vn_core_put(struct vn_core *core)
{
	pthread_mutex_lock(&core->lock);
	core->users--;
	pthread_mutex_unlock(&core->lock);
	vn_machine_put(core->machine);
}

int vn_core_report(const struct vn_core *core, enum vneuron_event event)
{
	struct drm_vneuron_report args = { .core = core->local, .event = event };

	return vn_command(core->node, REPORT, &args);
}

int vneuron_report(struct vneuron *machine, unsigned int id, enum vneuron_event event)
{
	struct vn_core *core;
	int err = vn_machine_find_core(machine, id, &core);

	if (err)
		return err;
	err = vn_core_report(core, event);
	return err ? vn_diagnose(err, core->node, "cannot count the event") : 0;
}

void vn_core_count_failure(const struct vn_core *core, int err)
{
	if (err == -EBADMSG)
		vn_core_report(core, VNEURON_EVENT_BAD_MODEL);
	else if (err == -EPROTONOSUPPORT)
		vn_core_report(core, VNEURON_EVENT_MODEL_VERSION);
	else if (err == -ENOSPC || err == -EDQUOT || err == -ENOMEM || err == -ENOBUFS)
		vn_core_report(core, VNEURON_EVENT_NO_MEMORY);
}
