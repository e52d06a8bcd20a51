/* SPDX-License-Identifier: MIT */
/*
 * The machine at one moment. Every tool that watches it reads one of these, and so
 * they agree. Its texts are as their owners gave them: any bytes.
 */
#ifndef VN_TOOL_SNAPSHOT_H
#define VN_TOOL_SNAPSHOT_H

#include "common/pods.h"
#include "tools/shared/command.h"
#include "tools/shared/view/procfs.h"

/* Masks of &enum vneuron_use */
#define USE(name) BIT(VNEURON_USE_##name)
#define ON_DEVICE (USE(TENSORS) | USE(CONSTANTS) | USE(SCRATCH) | USE(CODE))
#define HOST_TENSORS (USE(HOST) | USE(PINNED))
#define ON_HOST (HOST_TENSORS | USE(RINGS))

struct process {
	u32 pid; /* 0 in a PID namespace that we cannot see into */
	u32 uid;
	bool holds_cores;
	const struct vn_pod *pod; /* that has been given those, or NULL */
	u64 memory[VNEURON_MAX_USES];
	struct process_times times;
	struct drm_vneuron_client_label label;
	char name[16];
	char command[1024];
	struct process *next;
};

/* A process that has a device open. */
struct attachment {
	const struct process *process;
	u32 cores; /* a bit for each that it holds there */
	u64 opened_ns;
	u64 memory[VNEURON_MAX_USES];
};

struct core {
	const struct device *device;
	const struct process *owner; /* or NULL */
	unsigned int id;	     /* as NEURON_RT_VISIBLE_CORES counts here */
	unsigned int local;
	u64 memory[VNEURON_MAX_USES];
	struct drm_vneuron_counters counters;
	struct drm_vneuron_tenancy tenancy;
	unsigned int model_count;
	struct drm_vneuron_model_info models[VNEURON_MAX_LISTED_MODELS];
};

struct device {
	struct drm_vneuron_device_info info;
	struct core *cores;
	u64 memory[VNEURON_MAX_USES];
	unsigned int attachment_count;
	struct attachment attachments[VNEURON_MAX_CLIENTS];
};

struct snapshot {
	unsigned int refs;
	u64 boottime_ns;
	u64 monotonic_ns;
	struct host host;
	char error[1024]; /* why there are no devices, or empty */
	const char *backend;
	unsigned int device_count;
	unsigned int core_count;
	unsigned int core_size; /* vneuron_core_size() */
	struct device *devices;
	struct core *cores;
	struct process *processes;
	struct vn_pods pods;
};

#define for_each_device(at, snapshot)                       \
	for (const struct device *at = (snapshot)->devices; \
	     at && at < (snapshot)->devices + (snapshot)->device_count; at++)
#define for_each_core(at, snapshot)                     \
	for (const struct core *at = (snapshot)->cores; \
	     at && at < (snapshot)->cores + (snapshot)->core_count; at++)
#define for_each_process(at, snapshot) \
	for (const struct process *at = (snapshot)->processes; at; at = at->next)

/*
 * Assigns a new one to *snapshot, as below. The devices are open only during
 * this call: a tool that runs for weeks outlives an unplug, and lets the module go.
 */
int snapshot_take(struct snapshot **snapshot);
/* The same, but devices that cannot be read only leave its error. */
int snapshot_take_anyway(struct snapshot **snapshot);
/* Fills in the pods of each, once its devices are known. By default, as the device plugin has them. */
extern void (*snapshot_find_pods)(struct snapshot *snapshot, u32 cores_each);
/* Makes *holder refer to @snapshot, or NULL, and lets go of what it did before. */
void snapshot_assign(struct snapshot **holder, struct snapshot *snapshot);

/* Adds up the @counts whose indices have a bit in @chosen. */
static inline u64 sum_of(const u64 *counts, u32 chosen)
{
	u64 sum = 0;

	for (; chosen; chosen &= chosen - 1)
		sum += counts[__builtin_ctz(chosen)];
	return sum;
}

static inline bool device_is_lost(const struct device *device)
{
	return device->info.flags & VNEURON_DEVICE_LOST;
}

static inline bool has_logical_cores(const struct device *device)
{
	return device->info.family >= VNEURON_FAMILY_TRN2;
}

/* Unique within a process, whose handles start over on each device. */
static inline u64 model_id(const struct core *core, const struct drm_vneuron_model_info *model)
{
	return (u64)core->device->info.index * (VNEURON_MAX_HANDLES + 1) + model->program;
}

/* "ok", "faulty" or "lost" */
const char *device_health(const struct device *device);
const char *process_version(const struct process *process);
/* Stands where AWS has an instance's id, and cannot be taken for one. */
struct vn_text instance_id(const struct snapshot *snapshot);

#endif
