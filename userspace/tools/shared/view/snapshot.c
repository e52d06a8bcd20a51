// SPDX-License-Identifier: MIT
#include "tools/shared/view/snapshot.h"

#include <stdlib.h>
#include <string.h>

/* A device that is lost halfway through fails, and is in its place again at the next opening. */
#define ATTEMPTS 3

static void read_published_pods(struct snapshot *snapshot, u32 cores_each)
{
	vn_pods_read(&snapshot->pods);
}

void (*snapshot_find_pods)(struct snapshot *snapshot, u32 cores_each) = read_published_pods;

static bool is_same_pod(const struct vn_pod *a, const struct vn_pod *b)
{
	return a && b ? !strcmp(a->namespace, b->namespace) && !strcmp(a->name, b->name) &&
				!strcmp(a->container, b->container) :
			a == b;
}

static bool is_same_process(const struct process *process,
			    const struct drm_vneuron_client_info *client, const struct vn_pod *pod)
{
	if (process->pid || client->pid)
		return process->pid == client->pid;
	/* With no PID to go by, it takes all the rest to tell two apart. */
	return process->uid == client->uid && !strcmp(process->name, client->command) &&
	       !memcmp(&process->label, &client->label, sizeof(client->label)) &&
	       is_same_pod(process->pod, pod);
}

static struct process *new_process(const struct drm_vneuron_client_info *client)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	process->pid = client->pid;
	process->uid = client->uid;
	process->label = client->label;
	process->times = procfs_times(client->pid);
	memcpy(process->name, client->command, sizeof(process->name));
	if (!procfs_command(client->pid, process->command, sizeof(process->command)))
		memcpy(process->command, process->name, sizeof(process->name));
	return process;
}

static struct process *process_of(struct snapshot *snapshot,
				  const struct drm_vneuron_client_info *client,
				  const struct vn_pod *pod)
{
	struct process **link = &snapshot->processes;

	while (*link && !is_same_process(*link, client, pod))
		link = &(*link)->next;
	if (!*link)
		*link = new_process(client);
	return *link;
}

/* A process may have the device open more than once. */
static struct attachment *attachment_of(struct device *device, const struct process *process)
{
	struct attachment *attachment = device->attachments;

	while (attachment->process && attachment->process != process)
		attachment++;
	if (!attachment->process) {
		*attachment = (struct attachment){ .process = process, .opened_ns = UINT64_MAX };
		device->attachment_count++;
	}
	return attachment;
}

static int add_client(struct snapshot *snapshot, struct device *device,
		      const struct drm_vneuron_client_info *client)
{
	const struct vn_pod *pod = vn_pods_find(&snapshot->pods, device->info.index, client->cores,
						snapshot->core_size);
	struct process *process = process_of(snapshot, client, pod);
	struct attachment *attachment;

	if (!process)
		return vn_out_of_memory();
	if (client->cores) {
		process->holds_cores = true;
		process->pod = pod;
		process->label = client->label;
	}
	/* A program on the bare ioctls need not give a tag. */
	if (process->pid && !*process->label.tag)
		snprintf(process->label.tag, sizeof(process->label.tag), "%u", process->pid);
	attachment = attachment_of(device, process);
	attachment->cores |= client->cores;
	attachment->opened_ns = min(attachment->opened_ns, client->opened_ns);

	for (u32 local = 0; local < device->info.core_count; local++) {
		if (client->cores & BIT(local))
			device->cores[local].owner = process;
		for (u32 use = 0; use < VNEURON_MAX_USES; use++) {
			u64 bytes = client->memory[local][use];

			device->cores[local].memory[use] += bytes;
			device->memory[use] += bytes;
			attachment->memory[use] += bytes;
			process->memory[use] += bytes;
		}
	}
	return 0;
}

static int read_clients(struct snapshot *snapshot, struct vneuron *machine, unsigned int position)
{
	static struct drm_vneuron_client_info clients[VNEURON_MAX_CLIENTS];
	int count = query(machine, position, CLIENTS, clients, ARRAY_SIZE(clients));
	int err = min(count, 0);

	for (int i = 0; i < min(count, VNEURON_MAX_CLIENTS) && !err; i++)
		err = add_client(snapshot, &snapshot->devices[position], &clients[i]);
	return err;
}

static int read_cores(struct device *device, struct vneuron *machine, unsigned int position)
{
	struct drm_vneuron_counters counters[VNEURON_MAX_CORES] = {};
	struct drm_vneuron_tenancy tenancies[VNEURON_MAX_CORES] = {};
	int err = query(machine, position, TENANCIES, tenancies, VNEURON_MAX_CORES);

	if (err >= 0)
		err = query(machine, position, COUNTERS, counters, VNEURON_MAX_CORES);
	for (u32 local = 0; local < device->info.core_count; local++) {
		device->cores[local].counters = counters[local];
		device->cores[local].tenancy = tenancies[local];
	}
	return min(err, 0);
}

static int read_models(struct device *device, struct vneuron *machine, unsigned int position)
{
	static struct drm_vneuron_model_info models[VNEURON_MAX_CORES * VNEURON_MAX_LISTED_MODELS];
	int count = query(machine, position, MODELS, models, ARRAY_SIZE(models));

	for (int i = 0; i < min_t(int, count, ARRAY_SIZE(models)); i++) {
		struct core *core = &device->cores[models[i].core];

		if (models[i].core < device->info.core_count && core->owner &&
		    core->model_count < ARRAY_SIZE(core->models))
			core->models[core->model_count++] = models[i];
	}
	return min(count, 0);
}

static int read_device(struct snapshot *snapshot, struct vneuron *machine)
{
	unsigned int position = snapshot->device_count++;
	struct device *device = &snapshot->devices[position];
	int err = query(machine, position, DEVICE, &device->info, 1);

	if (err < 0)
		return err;
	if (!position)
		snapshot_find_pods(snapshot, device->info.core_count);
	device->cores = &snapshot->cores[snapshot->core_count];
	for (u32 local = 0; local < device->info.core_count; local++) {
		device->cores[local].device = device;
		device->cores[local].local = local;
		device->cores[local].id = snapshot->core_count++;
	}
	err = read_clients(snapshot, machine, position);
	if (err)
		return err;
	err = read_cores(device, machine, position);
	if (err)
		return err;
	return read_models(device, machine, position);
}

static void forget_machine(struct snapshot *snapshot)
{
	while (snapshot->processes) {
		struct process *next = snapshot->processes->next;

		free(snapshot->processes);
		snapshot->processes = next;
	}
	vn_pods_free(&snapshot->pods);
	free(snapshot->devices);
	free(snapshot->cores);
	*snapshot = (struct snapshot){};
}

static int read_machine(struct snapshot *snapshot)
{
	struct vneuron *machine;
	int err = from_runtime(vneuron_open(&machine));

	if (err)
		return err;
	snapshot->backend = vneuron_backend(machine);
	snapshot->core_size = vneuron_core_size(machine);
	snapshot->devices = calloc(vneuron_device_count(machine), sizeof(*snapshot->devices));
	snapshot->cores = calloc(vneuron_core_count(machine), sizeof(*snapshot->cores));
	if (!snapshot->devices || !snapshot->cores)
		err = vn_out_of_memory();
	while (!err && snapshot->device_count < vneuron_device_count(machine))
		err = read_device(snapshot, machine);
	vneuron_close(machine);
	if (err)
		forget_machine(snapshot);
	return err;
}

static int take(struct snapshot **result, bool anyway)
{
	struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	int err = -ENODEV;

	if (!snapshot)
		return vn_out_of_memory();
	for (int attempt = 0; attempt < ATTEMPTS && err == -ENODEV; attempt++)
		err = read_machine(snapshot);
	if (err && !anyway) {
		free(snapshot);
		return err;
	}
	if (err)
		vn_escape(snapshot->error, sizeof(snapshot->error), vn_error());
	snapshot->boottime_ns = vn_clock_ns(CLOCK_BOOTTIME);
	snapshot->monotonic_ns = vn_clock_ns(CLOCK_MONOTONIC);
	procfs_host(&snapshot->host);
	snapshot_assign(result, snapshot);
	return 0;
}

int snapshot_take(struct snapshot **snapshot)
{
	return take(snapshot, false);
}

int snapshot_take_anyway(struct snapshot **snapshot)
{
	return take(snapshot, true);
}

void snapshot_assign(struct snapshot **holder, struct snapshot *snapshot)
{
	struct snapshot *old = *holder;

	*holder = snapshot;
	if (snapshot)
		snapshot->refs++;
	if (old && !--old->refs) {
		forget_machine(old);
		free(old);
	}
}

const char *device_health(const struct device *device)
{
	if (device_is_lost(device))
		return "lost";
	for (u32 local = 0; local < device->info.core_count; local++)
		if (device->cores[local].counters.health)
			return "faulty";
	return "ok";
}

const char *process_version(const struct process *process)
{
	return *process->label.runtime_version ? process->label.runtime_version : "NA";
}

struct vn_text instance_id(const struct snapshot *snapshot)
{
	struct vn_text text = { "virtual-" };
	size_t used = strlen(text.s);

	vn_escape(text.s + used, sizeof(text.s) - used, snapshot->host.name);
	return text;
}
