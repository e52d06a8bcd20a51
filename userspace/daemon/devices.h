/* SPDX-License-Identifier: MIT */
/* The devices that this daemon owns. Clients number its cores from 0. */
#ifndef VN_RTD_DEVICES_H
#define VN_RTD_DEVICES_H

#include "daemon/config.h"
#include "daemon/worker.h"
#include "libvneuron/vneuron.h"

#define MAX_CORES (MAX_DEVICES * VNEURON_MAX_CORES)

struct device {
	unsigned int position; /* as libvneuron counts */
	struct drm_vneuron_device_info info;
};

struct core {
	const struct device *device;
	unsigned int id; /* as libvneuron counts */
	unsigned int local;
	u32 group_id; /* or 0 while it is free; its worker reads this too */
	bool gone;    /* lost, or taken back; no new group gets it */
	struct worker worker;
};

/* Fixed once they are open, but for what each core holds. */
extern struct devices {
	struct vneuron *machine;
	unsigned int count;
	unsigned int core_count;
	struct device at[MAX_DEVICES];
	struct core cores[MAX_CORES];
} devices;

/* Claims and resets the configured ones, or else those at @addresses, and reserves hugepages. */
int devices_open(char *const *addresses, unsigned int address_count);
int devices_start_workers(struct event_base *events);
bool devices_are_idle(void);
/* Ends what is running. */
void devices_stop_workers(void);

/* Any thread may call this. */
int core_counters(const struct core *core, struct drm_vneuron_counters *counters);

#endif
