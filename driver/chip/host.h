/* SPDX-License-Identifier: MIT */
/*
 * All that the chip asks of its host: the module, or a process.
 *
 * The chip is written in the kernel's vocabulary (u32, READ_ONCE(), struct mutex,
 * lists, copy_from_user()). Each host's vneuron_host.h supplies that, and also:
 *
 *   vn_alloc(), vn_free()	zeroed memory, charged to the caller
 *   struct vn_memory		backing for an object: data, flags and dma_segments
 *   struct vn_thread		see vn_thread_start()
 *   struct vn_waitqueue	vn_waitqueue_init(), vn_wake_one(), vn_wake_all()
 *   vn_wait_idle()		sleep until a condition holds; one of many is woken
 *   vn_wait()			sleep until a condition holds
 *   vn_wait_until()		the same, or -ETIME at a deadline, or at a signal
 *   struct vn_fpu		vn_fpu_begin(), vn_fpu_end(): a section that may use
 *				floating point, must not sleep, rounds to nearest
 *				and flushes subnormals
 *   vn_cache_size()		bytes of a core's L2 cache, or 0 if unknown; no result depends on it
 *   trace_vneuron_*()		the module's tracepoints
 *   VN_HOST_KERNELS		{ kernels, whether this CPU runs them } for each SIMD
 *				instruction set, the best last
 *   VN_HOST_ISAS		their names and "plain", for messages
 *   VN_WAITERS_COMPUTE		whether a thread that waits may do the pool's work
 *   VN_LONGEST_GAP_NS		if a core's threads have not looked at its clock for
 *				longer than this, they were stopped
 */
#ifndef VN_CHIP_HOST_H
#define VN_CHIP_HOST_H

#include <vneuron_host.h>

#include "vneuron_accel.h"

struct vn_device;
struct vn_machine;

int vn_memory_alloc(struct vn_memory *memory, u64 size);
int vn_memory_pin(struct vn_memory *memory, struct vn_device *device, u64 address, u64 size);
void vn_memory_free(struct vn_memory *memory);
/* What the objects of @machine's other hosts take of its backing limit. */
u64 vn_backing_elsewhere(struct vn_machine *machine);

/* The thread runs @function until it returns; joining waits for that. */
int vn_thread_start(struct vn_thread *thread, void (*function)(void *), void *data, u32 index);
void vn_thread_join(struct vn_thread *thread);

bool vn_caller_is_admin(void);

/*
 * Excludes everyone else who takes it for this device, in any process. A process can
 * be stopped while it has the lock, so this gives up with -ENOLCK.
 */
int __must_check vn_ledger_lock(struct vn_device *device);
void vn_ledger_unlock(struct vn_device *device);
/* The part of that lock which excludes this host's own threads. It waits for no other process. */
void vn_ledger_lock_local(struct vn_device *device);
void vn_ledger_unlock_local(struct vn_device *device);

/*
 * Who stands behind a client's record. These run under the ledger's local lock.
 *
 * vn_identity_attach() ties @slot to the caller and fills in the uid, command and
 * time, or returns false if a living process has it. vn_identity_lookup() returns
 * false once that process is gone, and otherwise translates the pid and uid for the caller.
 */
bool vn_identity_attach(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info);
void vn_identity_detach(struct vn_device *device, u32 slot);
bool vn_identity_lookup(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info);

/* A client's memory on @core has changed by @delta bytes. Runs under the local lock. */
void vn_note_memory(struct vn_device *device, u32 core, u32 use, s64 delta);
/* The device's counters have been zeroed. Runs under the ledger's lock. */
void vn_note_restore(struct vn_device *device);
/* A fault rule has struck. Runs under that lock too. */
void vn_note_fault(struct vn_device *device, u32 core, u32 kind, u32 rule);

/* What the watchdog knows of a hang. It holds no tensor data. */
struct vn_hang {
	u32 core;
	u32 slot; /* of the core's owner, in the ledger */
	u32 instruction;
	u32 instruction_count;
	u32 opcode; /* of that instruction; 0 if the program has none */
	u64 running_ns;
	u64 completed; /* executions of the queue before this one */
	bool reset_failed;
};

/* The watchdog has reset a core. Runs in a pool thread, with no lock held, and may sleep. */
void vn_note_hang(struct vn_device *device, const struct vn_hang *hang);

#endif
