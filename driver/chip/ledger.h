/* SPDX-License-Identifier: MIT */
/*
 * Who holds which cores and how much memory, on one device.
 *
 * A ledger holds no pointers, since embedded processes share it through a file.
 * Such a process can die at any instruction, so nothing is stored twice:
 * ownership and use are whatever the records of living clients add up to.
 *
 * It can also be stopped at any instruction. So only those who take what others may want, or change
 * what is not theirs, need vn_ledger_lock(). Readers, and clients that come, go or give back, make
 * do with the local lock, and the order of the stores keeps what they see whole.
 */
#ifndef VN_LEDGER_H
#define VN_LEDGER_H

#include "chip/machine.h"

/* Raise this with any change to struct vn_ledger, or to the file that holds it. */
#define VN_LEDGER_VERSION 4

/*
 * A core's owner writes its tenancy, its models and the counters of its work, and a client its
 * own record. vn_ledger_lock() guards all other changes, and any growth of a record's cores or
 * device memory. An empty place is all zeroes for a rule, and has no program for a model.
 */
struct vn_ledger {
	u32 armed_cores;	       /* that some rule may strike when an execution starts */
	u32 urgent_cores;	       /* or while one runs */
	u32 lost;		       /* the device is unplugged */
	u32 unplugs;		       /* for the device query */
	u32 rules_added;	       /* numbers the next rule */
	u64 epochs[VNEURON_MAX_CORES]; /* one goes up at each reset */
	struct drm_vneuron_counters counters[VNEURON_MAX_CORES];
	struct drm_vneuron_tenancy tenancies[VNEURON_MAX_CORES];
	struct drm_vneuron_model_info models[VNEURON_MAX_CORES][VNEURON_MAX_LISTED_MODELS];
	struct drm_vneuron_fault_rule rules[VNEURON_MAX_FAULT_RULES];
	atomic64_t tickets_issued; /* numbers the next client */
	/* Zeroing one evicts its client, which counts for nothing but keeps the slot until it knows. */
	u64 tickets[VNEURON_MAX_CLIENTS];
	/* Cores that were taken. They and their memory count for nothing, but stay until released. */
	u32 evicted[VNEURON_MAX_CLIENTS];
	struct drm_vneuron_client_info clients[VNEURON_MAX_CLIENTS];
};

struct vn_ledger_totals {
	u32 cores;
	u64 device_memory;
};

static inline u32 vn_ledger_cores_of(const struct vn_ledger *ledger, u32 slot)
{
	return READ_ONCE(ledger->clients[slot].cores) & ~READ_ONCE(ledger->evicted[slot]);
}

/* Pairs with the release store in vn_account_open(): a record is whole before it has a ticket. */
static inline u64 vn_ledger_ticket(struct vn_ledger *ledger, u32 slot)
{
	return smp_load_acquire(&ledger->tickets[slot]);
}

/* The slot may have a new client by now, since coming and going wait for nobody. */
static inline void vn_ledger_void_ticket(struct vn_ledger *ledger, u32 slot, u64 ticket)
{
	(void)cmpxchg(&ledger->tickets[slot], ticket, 0);
}

/* These three are called with the local lock held. */
void vn_ledger_forget_the_dead(struct vn_device *device);
struct vn_ledger_totals vn_ledger_add_up(struct vn_ledger *ledger);
void vn_ledger_write_off(struct vn_device *device, u32 slot, u32 cores);

/* Takes @cores from their owners, or with @clients_too ends all clients. Needs the whole lock. */
void vn_ledger_evict(struct vn_device *device, u32 cores, bool clients_too);

/* Counts a program load, and returns the core's epoch. */
u64 vn_ledger_note_load(struct vn_device *device, u32 core);
struct vn_ledger_totals vn_ledger_totals(struct vn_device *device);
/* Returns false if no living client has @slot. */
bool vn_ledger_read_client(struct vn_device *device, u32 slot,
			   struct drm_vneuron_client_info *info);

/* Copies from a ledger, each word whole. That is all that a reader can expect of counts. */
void vn_ledger_copy(void *to, const void *from, size_t size);
/*
 * For a rule or a model, whose place is empty while its first __u32 is zero. Reading
 * returns false for a place that is empty, or that changed hands meanwhile.
 */
void vn_ledger_write_entry(void *place, const void *entry, size_t size);
bool vn_ledger_read_entry(struct vn_device *device, void *entry, const void *place, size_t size);

/* From a copy of a record, with the memory on them. */
void vn_omit_cores(struct drm_vneuron_client_info *info, u32 cores);

#define vn_terminate(text) ((text)[sizeof(text) - 1] = '\0')

static inline void vn_counter_add(__u64 *counter, u64 amount)
{
	WRITE_ONCE(*counter, READ_ONCE(*counter) + amount);
}

#endif
