/* SPDX-License-Identifier: MIT */
/*
 * Who holds which cores and how much memory, on one device.
 *
 * A ledger holds no pointers, since embedded processes share it through a file.
 * Such a process can die at any instruction, so nothing is stored twice:
 * ownership and use are whatever the records of living clients add up to.
 */
#ifndef VN_LEDGER_H
#define VN_LEDGER_H

#include "chip/machine.h"

/* Raise this with any change to struct vn_ledger. */
#define VN_LEDGER_VERSION 1

/*
 * vn_ledger_lock() guards all of it but the counters of executions, which only
 * the core's queue writes. Readers of any counter take no lock.
 */
struct vn_ledger {
	struct drm_vneuron_counters counters[VNEURON_MAX_CORES];
	u8 in_use[VNEURON_MAX_CLIENTS];
	struct drm_vneuron_client_info clients[VNEURON_MAX_CLIENTS];
};

/* A client's place in the ledger. Once it is closed, what needs a record fails with -ENODEV. */
struct vn_account {
	struct vn_device *device;
	struct drm_vneuron_client_info *record; /* guarded by the ledger's lock */
	u32 slot;
};

struct vn_ledger_totals {
	u32 cores;
	u64 device_memory;
};

int vn_account_open(struct vn_account *account, struct vn_device *device);
void vn_account_close(struct vn_account *account);

int vn_account_claim(struct vn_account *account, u32 cores);
int vn_account_release(struct vn_account *account, u32 cores);
int vn_account_reset(struct vn_account *account, u32 cores, bool needs_admin);

int vn_account_charge(struct vn_account *account, u32 core, u32 use, u64 size);
void vn_account_refund(struct vn_account *account, u32 core, u32 use, u64 size);

/* Counts a program load, and returns the core's number of resets so far. */
u64 vn_ledger_note_load(struct vn_device *device, u32 core);
struct vn_ledger_totals vn_ledger_totals(struct vn_device *device);
/* Returns false if no living client has @slot. */
bool vn_ledger_read_client(struct vn_device *device, u32 slot,
			   struct drm_vneuron_client_info *info);

static inline void vn_counter_add(__u64 *counter, u64 amount)
{
	WRITE_ONCE(*counter, READ_ONCE(*counter) + amount);
}

#endif
