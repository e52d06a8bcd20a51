// SPDX-License-Identifier: MIT
#include "libvneuron/diagnose.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cgroup.h"
#include "common/hugepages.h"
#include "common/pods.h"
#include "common/text.h"

void vn_explain(int err, const struct vn_node *node, const char *attempt)
{
	vn_error_set("%s", attempt);
	if (err == -ENODEV && READ_ONCE(node->closed))
		vn_error_append(": the device has been closed; open it and load again");
	else if (node->backend->explain && node->backend->explain(node, err))
		return;
	else if (err == -ENODEV)
		vn_error_append(
			": device %u was lost; once it is back ('vneuron plug --device %u'), start the runtime and load again",
			node->info.index, node->info.index);
	else if (err == -ENOBUFS)
		vn_error_append(
			": an injected allocation fault struck; try again, or see 'vneuron fault list'");
	else if (err == -EMFILE)
		vn_error_append(": this process has %d buffers and models on the device; free some",
				VNEURON_MAX_HANDLES);
	else
		vn_error_append(": %s", strerror(-err));
}

/* The caller frees *clients. A diagnosis that cannot be made is just left out. */
static int list_clients(struct vn_node *node, struct drm_vneuron_client_info **clients)
{
	int count = 0;

	*clients = calloc(VNEURON_MAX_CLIENTS, sizeof(**clients));
	if (*clients)
		count = vn_node_query(node, VNEURON_QUERY_CLIENTS, *clients, sizeof(**clients),
				      VNEURON_MAX_CLIENTS);
	return clamp_t(int, count, 0, VNEURON_MAX_CLIENTS);
}

static void append_holder(const struct drm_vneuron_client_info *client)
{
	if (client->pid == (u32)getpid())
		vn_error_append("this very process, PID %u", client->pid);
	else if (client->pid)
		vn_error_append("PID %u", client->pid);
	else
		vn_error_append("a process in another PID namespace");

	vn_error_append(" (%s, user %s, for %s)", client->command, vn_user_text(client->uid).s,
			vn_age_text(client->opened_ns).s);
}

static void append_cores(u32 cores, unsigned int first_id)
{
	const char *separator = cores & (cores - 1) ? "cores " : "core ";

	for (u32 local = 0; local < VNEURON_MAX_CORES; local++) {
		if (!(cores & BIT(local)))
			continue;
		vn_error_append("%s%u", separator, first_id + local);
		separator = ",";
	}
}

/* If @pid runs as one of neuron-rtd's units, adds that to @units, where each follows a space. */
static void note_daemon_unit(char *units, size_t size, u32 pid)
{
	char line[512], unit[128];
	size_t used = strlen(units);
	FILE *cgroups;

	snprintf(line, sizeof(line), "/proc/%u/cgroup", pid);
	cgroups = fopen(line, "re");
	if (!cgroups)
		return;
	while (fgets(line, sizeof(line), cgroups)) {
		const char *name = strrchr(line, '/');
		int end = 0;

		/* What a shell would take for more than a name is no unit of ours. */
		if (!name || sscanf(name, "/neuron-rtd%100[-@._0-9A-Za-z]%n", unit, &end) != 1 ||
		    name[end] != '\n' || !strstr(unit, ".service"))
			continue;
		snprintf(line, sizeof(line), " neuron-rtd%s", unit);
		if (!strstr(units, line) && used + strlen(line) < size)
			memcpy(units + used, line, strlen(line) + 1);
		break;
	}
	fclose(cgroups);
}

static void append_pod(const struct vneuron *machine, unsigned int device, u32 cores)
{
	const struct vn_pod *pod;
	struct vn_pods pods;

	vn_pods_read(&pods);
	pod = vn_pods_find(&pods, machine->nodes[device].info.index, cores,
			   vneuron_core_size(machine));
	if (pod)
		vn_error_append(" of pod %s/%s", pod->namespace, pod->name);
	vn_pods_free(&pods);
}

void vn_explain_busy(struct vneuron *machine, const u32 *masks)
{
	unsigned int first_id = 0, holders = 0;
	char units[256] = "";

	for (unsigned int device = 0; device < machine->node_count; device++) {
		struct drm_vneuron_client_info *clients;
		int count = list_clients(&machine->nodes[device], &clients);

		for (int i = 0; i < count; i++) {
			u32 cores = clients[i].cores & (masks ? masks[device] : ~0U);

			if (!cores)
				continue;
			vn_error_append(holders++ ? ", " : ": ");
			append_holder(&clients[i]);
			vn_error_append(" holds ");
			append_cores(cores, first_id);
			append_pod(machine, device, cores);
			note_daemon_unit(units, sizeof(units), clients[i].pid);
		}
		free(clients);
		first_id += machine->nodes[device].info.core_count;
	}
	if (*units)
		vn_error_append("; run 'sudo systemctl stop%s', or ask for other cores", units);
	else if (holders)
		vn_error_append("; wait for a holder to end, or ask for other cores");
	else
		vn_error_append(": another process held some a moment ago; try again");
}

static void append_memory_users(struct vn_node *node)
{
	struct drm_vneuron_client_info *clients;
	int count = list_clients(node, &clients);

	for (int i = 0; i < count; i++) {
		u64 used = 0;

		for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
			for (u32 use = 0; vneuron_use_is_device_memory(use); use++)
				used += clients[i].memory[core][use];
		if (!used)
			continue;
		vn_error_append(", ");
		append_holder(&clients[i]);
		vn_error_append(" uses %s", vn_size_text(used).s);
	}
	free(clients);
}

static void append_host_shortage(void)
{
	struct vn_memory_limit cgroup = vn_cgroup_memory(VN_OWN_CGROUPS);

	vn_error_append(": the host or this cgroup is out of memory");
	if (cgroup.limit != UINT64_MAX)
		vn_error_append(" (the cgroup has %s left of %s)", vn_size_text(cgroup.room).s,
				vn_size_text(cgroup.limit).s);
	vn_error_append("; free some, or raise the limit");
}

void vn_explain_eviction(const struct vn_core *core)
{
	vn_error_set(
		"core %u was taken from this process, as by 'vneuron reset --core %u --evict'; "
		"give it up, claim a core and load again, or start the runtime anew",
		core->id, core->id);
}

void vn_explain_memory(int err, const struct vn_core *core, u64 size, const char *purpose)
{
	struct vn_node *node = core->node;
	struct drm_vneuron_device_info now = node->info;

	if (err == -EACCES) {
		vn_explain_eviction(core);
		return;
	}
	vn_node_query(node, VNEURON_QUERY_DEVICE, &now, sizeof(now), 1);
	vn_error_set("cannot allocate %s for %s", vn_size_text(size).s, purpose);
	if (err == -ENOSPC) {
		vn_error_append(": device %u has %s free of %s", now.index,
				vn_size_text(now.memory_size - now.memory_used).s,
				vn_size_text(now.memory_size).s);
		append_memory_users(node);
		vn_error_append(
			"; unload a model, free tensors, or use a profile with more memory");
	} else if (err == -EDQUOT) {
		vn_error_append(
			": virtual devices may take %s of this host's RAM and have %s; unload "
			"a model, free tensors, or use a host with more RAM%s",
			vn_size_text(now.backing_limit).s, vn_size_text(now.backing_used).s,
			node->backend->limit_hint);
	} else if (err == -ENOMEM) {
		append_host_shortage();
	} else {
		vn_explain(err, node, vn_error());
	}
}

void vn_append_hugepage_shortage(int err, size_t size)
{
	u64 needed = size / VNEURON_HUGEPAGE_SIZE;

	if (err == -EDQUOT)
		vn_append_memlock_shortage(needed);
	else if (vn_hugepage_pool().available < needed)
		vn_append_pool_shortage(needed);
	else
		vn_error_append(
			"%s of hugepages cannot be had: %s; check this cgroup's hugetlb limit",
			vn_size_text(size).s, strerror(-err));
}

void vn_explain_hugepages(int err, size_t size)
{
	vn_error_set("VNEURON_HUGEPAGES=require, but ");
	vn_append_hugepage_shortage(err, size);
	vn_error_append(", or unset VNEURON_HUGEPAGES");
}
