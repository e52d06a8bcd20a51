/* SPDX-License-Identifier: MIT */
/*
 * The ioctls and rings of a vneuron device node.
 *
 * An open file is a client. It belongs to the process that opened it: when that process closes any
 * descriptor of the file, or ends, the client's cores and objects are released, and ioctls on the
 * remaining descriptors fail with ENODEV. From any other process they fail with EPERM.
 *
 * Losing the device does the same to all of its clients. While it is lost, open()
 * fails with ENODEV unless O_NONBLOCK is given, as for a drive with no disk in it.
 * Such a client can query the device and plug it in, and cannot claim a core.
 *
 * Padding must be zero and unknown flags are refused with EINVAL. Structures
 * only grow at the end, and new behaviour is found by a query.
 */
#ifndef VNEURON_ACCEL_H
#define VNEURON_ACCEL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "vneuron_isa.h"

#define VNEURON_DRIVER_NAME "vneuron"
#define VNEURON_ABI_VERSION 1

#define VNEURON_MAX_CORES 8	   /* on one device */
#define VNEURON_MAX_CLIENTS 256	   /* on one device */
#define VNEURON_MAX_LINKS 8	   /* likewise */
#define VNEURON_MAX_FAULT_RULES 32 /* likewise */
#define VNEURON_MAX_HANDLES 65535  /* of one client */
#define VNEURON_MAX_QUEUE_ENTRIES 32768
#define VNEURON_MAX_QUEUE_BINDINGS (1U << 20)
/* Memory is counted in multiples of this, whatever the page size. */
#define VNEURON_MEMORY_GRANULE 4096
#define VNEURON_HUGEPAGE_SIZE (2U << 20)
#define VNEURON_BINDING_ALIGN 8

enum drm_vneuron_command {
	DRM_VNEURON_QUERY = 0,
	DRM_VNEURON_CLAIM = 1,
	DRM_VNEURON_BUFFER_CREATE = 2,
	DRM_VNEURON_BUFFER_PIN = 3,
	DRM_VNEURON_PROGRAM_LOAD = 4,
	DRM_VNEURON_QUEUE_CREATE = 5,
	DRM_VNEURON_DESTROY = 6,
	DRM_VNEURON_DOORBELL = 7,
	DRM_VNEURON_WAIT = 8,
	DRM_VNEURON_RESET = 9,
	DRM_VNEURON_FAULT = 10,
	DRM_VNEURON_REPORT = 11,
	DRM_VNEURON_LABEL = 12,
};

/* DRM's numbering for a driver's own ioctls, spelt out so that libdrm is optional. */
#define VNEURON_IOWR(command, type) _IOWR('d', 0x40 + (command), struct type)

#define DRM_IOCTL_VNEURON_QUERY VNEURON_IOWR(DRM_VNEURON_QUERY, drm_vneuron_query)
#define DRM_IOCTL_VNEURON_CLAIM VNEURON_IOWR(DRM_VNEURON_CLAIM, drm_vneuron_claim)
#define DRM_IOCTL_VNEURON_BUFFER_CREATE \
	VNEURON_IOWR(DRM_VNEURON_BUFFER_CREATE, drm_vneuron_buffer_create)
#define DRM_IOCTL_VNEURON_BUFFER_PIN VNEURON_IOWR(DRM_VNEURON_BUFFER_PIN, drm_vneuron_buffer_pin)
#define DRM_IOCTL_VNEURON_PROGRAM_LOAD \
	VNEURON_IOWR(DRM_VNEURON_PROGRAM_LOAD, drm_vneuron_program_load)
#define DRM_IOCTL_VNEURON_QUEUE_CREATE \
	VNEURON_IOWR(DRM_VNEURON_QUEUE_CREATE, drm_vneuron_queue_create)
#define DRM_IOCTL_VNEURON_DESTROY VNEURON_IOWR(DRM_VNEURON_DESTROY, drm_vneuron_destroy)
#define DRM_IOCTL_VNEURON_DOORBELL VNEURON_IOWR(DRM_VNEURON_DOORBELL, drm_vneuron_doorbell)
#define DRM_IOCTL_VNEURON_WAIT VNEURON_IOWR(DRM_VNEURON_WAIT, drm_vneuron_wait)
#define DRM_IOCTL_VNEURON_RESET VNEURON_IOWR(DRM_VNEURON_RESET, drm_vneuron_reset)
#define DRM_IOCTL_VNEURON_FAULT VNEURON_IOWR(DRM_VNEURON_FAULT, drm_vneuron_fault)
#define DRM_IOCTL_VNEURON_REPORT VNEURON_IOWR(DRM_VNEURON_REPORT, drm_vneuron_report)
#define DRM_IOCTL_VNEURON_LABEL VNEURON_IOWR(DRM_VNEURON_LABEL, drm_vneuron_label)

/* What memory is for. The first four are device memory, counted per core. */
enum vneuron_use {
	VNEURON_USE_TENSORS = 0,
	VNEURON_USE_CONSTANTS = 1,
	VNEURON_USE_SCRATCH = 2,
	VNEURON_USE_CODE = 3,	/* programs */
	VNEURON_USE_HOST = 4,	/* host memory that the driver allocated */
	VNEURON_USE_PINNED = 5, /* the client's own hugepages */
	VNEURON_USE_RINGS = 6,	/* queues, in host memory */
};
#define VNEURON_MAX_USES 8

static inline int vneuron_use_is_device_memory(unsigned int use)
{
	return use <= VNEURON_USE_CODE;
}

/**
 * enum vneuron_status - how an execution ended
 * @VNEURON_STATUS_OK: it ran to the end
 * @VNEURON_STATUS_BAD_ENTRY: the submission has unknown flags or nonzero padding,
 *	or the queue has fewer bindings than the program has slots
 * @VNEURON_STATUS_BAD_PROGRAM: not the handle of a program on this queue's core
 * @VNEURON_STATUS_BAD_BINDING: the binding of slot `detail` names no buffer, or is misaligned
 * @VNEURON_STATUS_SHORT_BUFFER: slot `detail` does not fit in its buffer
 * @VNEURON_STATUS_BAD_INDEX: instruction `detail` read an index that is out of range
 * @VNEURON_STATUS_TIMEOUT: the time ran out during instruction `detail`
 * @VNEURON_STATUS_RESET: the core has been reset since the program was loaded
 * @VNEURON_STATUS_CANCELLED: the queue was destroyed, or the submission cancelled
 * @VNEURON_STATUS_HUNG: the time ran out with the core hung at instruction
 *	`detail`, and the watchdog has reset that core
 * @VNEURON_STATUS_MEMORY_ERROR: the core has met an uncorrected memory error.
 *	This and the next two answer every execution until the core is reset.
 * @VNEURON_STATUS_DMA_ABORT: the core's DMA engine has halted
 * @VNEURON_STATUS_RESET_FAILED: the core did not come back from a reset
 * @VNEURON_STATUS_DEVICE_LOST: the device was unplugged
 */
enum vneuron_status {
	VNEURON_STATUS_OK = 0,
	VNEURON_STATUS_BAD_ENTRY = 1,
	VNEURON_STATUS_BAD_PROGRAM = 2,
	VNEURON_STATUS_BAD_BINDING = 3,
	VNEURON_STATUS_SHORT_BUFFER = 4,
	VNEURON_STATUS_BAD_INDEX = 5,
	VNEURON_STATUS_TIMEOUT = 6,
	VNEURON_STATUS_RESET = 7,
	VNEURON_STATUS_CANCELLED = 8,
	VNEURON_STATUS_HUNG = 9,
	VNEURON_STATUS_MEMORY_ERROR = 10,
	VNEURON_STATUS_DMA_ABORT = 11,
	VNEURON_STATUS_RESET_FAILED = 12,
	VNEURON_STATUS_DEVICE_LOST = 13,
};
#define VNEURON_MAX_STATUSES 24

/**
 * enum vneuron_fault_kind - what can be made to go wrong
 * @VNEURON_FAULT_HANG: an execution stops until its timeout, or a reset
 * @VNEURON_FAULT_SLOW: an execution pauses for the rule's delay, which counts as running time
 * @VNEURON_FAULT_CORRECTED_MEMORY: only a counter moves
 * @VNEURON_FAULT_UNCORRECTED_MEMORY: gives VNEURON_STATUS_MEMORY_ERROR
 * @VNEURON_FAULT_DMA_ABORT: gives VNEURON_STATUS_DMA_ABORT
 * @VNEURON_FAULT_ALLOCATION: a request for device memory fails with ENOBUFS
 * @VNEURON_FAULT_RESET: a reset, the watchdog's too, fails with ENOTRECOVERABLE
 * @VNEURON_FAULT_STALL: the report of a collective fails with ETIMEDOUT
 * @VNEURON_FAULT_LINK: that of one between nodes fails with ENETDOWN
 */
enum vneuron_fault_kind {
	VNEURON_FAULT_HANG = 0,
	VNEURON_FAULT_SLOW = 1,
	VNEURON_FAULT_CORRECTED_MEMORY = 2,
	VNEURON_FAULT_UNCORRECTED_MEMORY = 3,
	VNEURON_FAULT_DMA_ABORT = 4,
	VNEURON_FAULT_ALLOCATION = 5,
	VNEURON_FAULT_RESET = 6,
	VNEURON_FAULT_STALL = 7,
	VNEURON_FAULT_LINK = 8,
};
#define VNEURON_MAX_FAULT_KINDS 16

/* What happens to a core that only its owner's runtime can know of. */
enum vneuron_event {
	VNEURON_EVENT_BAD_INPUT = 0, /* tensors did not fit the model */
	VNEURON_EVENT_NAN = 1,	     /* an execution ran to the end, with NaN in an output */
	VNEURON_EVENT_QUEUE_FULL = 2,
	VNEURON_EVENT_BAD_MODEL = 3,	 /* a damaged model was not loaded */
	VNEURON_EVENT_MODEL_VERSION = 4, /* nor one of another format */
	VNEURON_EVENT_NO_MEMORY = 5,	 /* a model or a tensor did not fit */
	VNEURON_EVENT_COLLECTIVE = 6,	 /* one is about to start, within this node */
	VNEURON_EVENT_NETWORK_COLLECTIVE = 7,
	VNEURON_EVENT_COLLECTIVE_TIMEOUT = 8,
	VNEURON_EVENT_COLLECTIVE_FAILURE = 9,
};
#define VNEURON_MAX_EVENTS 16

enum vneuron_family {
	VNEURON_FAMILY_INF1 = 1,
	VNEURON_FAMILY_TRN1 = 2,
	VNEURON_FAMILY_INF2 = 3,
	VNEURON_FAMILY_TRN2 = 4,
	VNEURON_FAMILY_TRN3 = 5,
};

#define VNEURON_DEVICE_LOST (1U << 0)

/**
 * struct drm_vneuron_device_info - the record of VNEURON_QUERY_DEVICE
 * @abi_version: VNEURON_ABI_VERSION of the driver
 * @index: Neuron's number for this device, which the node's name does not give
 * @device_count: devices in the instance
 * @core_count: cores on this device
 * @family: &enum vneuron_family
 * @timeout_ms: the execution timeout of a submission that sets none
 * @threads: compute threads, shared by all devices
 * @claimed_cores: a bit for each core that has an owner
 * @opcodes: a bit for each &enum vneuron_opcode that the device runs
 * @layouts: a bit for each &enum vneuron_layout that it reads
 * @memory_size: bytes of device memory
 * @memory_used: of those, in use by all clients
 * @backing_limit: bytes of host RAM that all devices together may allocate
 * @backing_used: of those, in use
 * @profile: the instance type, such as "inf1.xlarge"
 * @driver_version: such as "1.2.3"
 * @isa: the host instruction set that computes, such as "avx2"
 * @address: the PCI address that it stands in for, such as "0000:00:1e.0"
 * @serial: fixed by the profile and @index
 * @flags: VNEURON_DEVICE_*
 * @unplugs: how often it has been lost
 * @memory_banks: equal parts of @memory_size
 * @link_count: entries of @links in use
 * @links: the indices of the devices that it is connected to, in AWS's order
 */
struct drm_vneuron_device_info {
	__u32 abi_version;
	__u32 index;
	__u32 device_count;
	__u32 core_count;
	__u32 family;
	__u32 timeout_ms;
	__u32 threads;
	__u32 claimed_cores;
	__u64 opcodes;
	__u64 layouts;
	__u64 memory_size;
	__u64 memory_used;
	__u64 backing_limit;
	__u64 backing_used;
	char profile[32];
	char driver_version[32];
	char isa[16];
	char address[16];
	__u64 serial;
	__u32 flags;
	__u32 unplugs;
	__u32 memory_banks;
	__u32 link_count;
	__u32 links[VNEURON_MAX_LINKS];
};

/* Texts are any bytes, ended by a zero. The driver vouches for none of it. */
struct drm_vneuron_client_label {
	char tag[256];
	char host[72];
	char runtime_version[32];
};

#define VNEURON_CLIENT_SELF (1U << 0) /* the client that is asking */

/**
 * struct drm_vneuron_client_info - a record of VNEURON_QUERY_CLIENTS
 * @pid: in the reader's PID namespace; 0 if it is not visible there
 * @uid: of the process when it opened the device
 * @cores: a bit for each core that it holds. No core is in two records of one query.
 * @flags: VNEURON_CLIENT_*
 * @opened_ns: CLOCK_BOOTTIME when it opened the device
 * @command: the process's name; any bytes, ended by a zero
 * @memory: bytes by core and &enum vneuron_use
 * @label: what it says of itself; empty if it has not
 */
struct drm_vneuron_client_info {
	__u32 pid;
	__u32 uid;
	__u32 cores;
	__u32 flags;
	__u64 opened_ns;
	char command[16];
	__u64 memory[VNEURON_MAX_CORES][VNEURON_MAX_USES];
	struct drm_vneuron_client_label label;
};

/**
 * struct drm_vneuron_counters - a record of VNEURON_QUERY_COUNTERS, one for each core
 * @resets: asked of the core: alone, with its device, or by the watchdog
 * @program_loads: programs that passed the verifier
 * @busy_ns: running time of the executions that have ended
 * @flops: arithmetic operations of the executions that succeeded
 * @executions: by &enum vneuron_status. Those lost with the device are not counted.
 * @last_busy_ns: the latest addition to @busy_ns
 * @last_flops: the latest addition to @flops
 * @health: the status that executions get until the core is reset; 0 if it works
 * @faults: that have struck, by &enum vneuron_fault_kind
 * @events: by &enum vneuron_event
 */
struct drm_vneuron_counters {
	__u64 resets;
	__u64 program_loads;
	__u64 busy_ns;
	__u64 flops;
	__u64 executions[VNEURON_MAX_STATUSES];
	__u64 last_busy_ns;
	__u64 last_flops;
	__u64 health;
	__u64 faults[VNEURON_MAX_FAULT_KINDS];
	__u64 events[VNEURON_MAX_EVENTS];
};

#define VNEURON_LATENCY_BUCKETS 256

/* Eight buckets to each doubling, from 256 ns on. The first and the last take what is beyond them. */
static inline __u64 vneuron_latency_floor(unsigned int bucket)
{
	return (8ULL + bucket % 8) << (5 + bucket / 8);
}

/**
 * struct drm_vneuron_tenancy - a record of VNEURON_QUERY_TENANCIES, one for each core
 * @claimed_ns: CLOCK_BOOTTIME when it was last claimed. The rest counts from then.
 * @running_since_ns: CLOCK_MONOTONIC when the current execution began; 0 if there is none
 * @running_program: that execution's handle
 * @pad: zero
 * @busy_ns: as in &struct drm_vneuron_counters
 * @flops: likewise
 * @executions: likewise
 * @events: likewise
 * @device_latencies: executions that succeeded, by their running time. These counts wrap.
 * @total_latencies: likewise, from their submission if that was VNEURON_SUBMIT_TIMED
 */
struct drm_vneuron_tenancy {
	__u64 claimed_ns;
	__u64 running_since_ns;
	__u32 running_program;
	__u32 pad;
	__u64 busy_ns;
	__u64 flops;
	__u64 executions[VNEURON_MAX_STATUSES];
	__u64 events[VNEURON_MAX_EVENTS];
	__u32 device_latencies[VNEURON_LATENCY_BUCKETS];
	__u32 total_latencies[VNEURON_LATENCY_BUCKETS];
};

#define VNEURON_MAX_LISTED_MODELS 32 /* on one core; more can be loaded */

/**
 * struct drm_vneuron_model_info - a record of VNEURON_QUERY_MODELS: a program with a label
 * @program: its owner's handle
 * @core: that it is on
 * @code_size: bytes of device memory that it takes
 * @constants_size: and its weights. From here on it is the owner's word.
 * @scratch_size: and its activations
 * @uuid: the same wherever this model is loaded
 * @name: any bytes, ended by a zero
 */
struct drm_vneuron_model_info {
	__u32 program;
	__u32 core;
	__u64 code_size;
	__u64 constants_size;
	__u64 scratch_size;
	__u8 uuid[16];
	char name[128];
};

#define VNEURON_BUFFER_HUGEPAGES (1U << 0)  /* it lies in hugetlb pages */
#define VNEURON_BUFFER_DMA_MAPPED (1U << 1) /* it is pinned, and mapped with the DMA API */

/**
 * struct drm_vneuron_buffer_info - a record of VNEURON_QUERY_BUFFERS
 * @handle: one of the asking client's buffers
 * @core: that it is counted against
 * @use: &enum vneuron_use
 * @flags: VNEURON_BUFFER_*
 * @size: in bytes
 * @dma_segments: length of its DMA scatter list
 * @pad: zero
 */
struct drm_vneuron_buffer_info {
	__u32 handle;
	__u32 core;
	__u32 use;
	__u32 flags;
	__u64 size;
	__u32 dma_segments;
	__u32 pad;
};

/**
 * enum vneuron_trigger - when a fault strikes
 *
 * A rule's occasions are the executions that start on its cores. For
 * VNEURON_FAULT_ALLOCATION and the later kinds, they are what those make fail.
 *
 * @VNEURON_TRIGGER_NOW: once on each core, in the running execution or else on the
 *	next occasion. A memory error is counted at once, on the lowest core.
 * @VNEURON_TRIGGER_NTH: once, on the Nth occasion from now
 * @VNEURON_TRIGGER_CHANCE: on any occasion, until it is cleared. A seed always picks the same ones.
 */
enum vneuron_trigger {
	VNEURON_TRIGGER_NOW = 0,
	VNEURON_TRIGGER_NTH = 1,
	VNEURON_TRIGGER_CHANCE = 2,
};
#define VNEURON_CERTAIN 1000000000U

/**
 * struct drm_vneuron_fault_rule - also a record of VNEURON_QUERY_FAULTS
 * @id: out: unique in the instance until it is restored; never zero
 * @kind: &enum vneuron_fault_kind
 * @cores: a bit for each core that it may strike
 * @trigger: &enum vneuron_trigger
 * @nth: for VNEURON_TRIGGER_NTH, from 1; otherwise zero
 * @chance: for VNEURON_TRIGGER_CHANCE, from 1 to VNEURON_CERTAIN; otherwise zero
 * @delay_ms: for VNEURON_FAULT_SLOW, from 1; otherwise zero
 * @armed: out: the cores that it can still strike. A spent rule stays listed
 *	until it is cleared or its place is needed.
 * @seed: for VNEURON_TRIGGER_CHANCE; otherwise zero
 * @occasions: out: seen so far
 * @strikes: out: of those, struck
 */
struct drm_vneuron_fault_rule {
	__u32 id;
	__u32 kind;
	__u32 cores;
	__u32 trigger;
	__u32 nth;
	__u32 chance;
	__u32 delay_ms;
	__u32 armed;
	__u64 seed;
	__u64 occasions;
	__u64 strikes;
};

/**
 * struct drm_vneuron_holdings - the record of VNEURON_QUERY_HOLDINGS, which is cheap to ask for
 * @cores: a bit for each core that the asking client holds
 * @evicted: and for each that was taken from it, until it releases that
 */
struct drm_vneuron_holdings {
	__u32 cores;
	__u32 evicted;
};

enum vneuron_query_type {
	VNEURON_QUERY_DEVICE = 0,
	VNEURON_QUERY_CLIENTS = 1,
	VNEURON_QUERY_COUNTERS = 2,
	VNEURON_QUERY_BUFFERS = 3,
	VNEURON_QUERY_FAULTS = 4,
	VNEURON_QUERY_TENANCIES = 5,
	VNEURON_QUERY_MODELS = 6,
	VNEURON_QUERY_HOLDINGS = 7,
};

/**
 * struct drm_vneuron_query - read an array of records; needs no core
 * @type: in: &enum vneuron_query_type
 * @record_size: in: bytes of one record in @records, at most 4096. The driver's
 *	record is cut or zero-filled to fit.
 * @capacity: in: records that fit in @records
 * @count: out: records that exist, which may exceed @capacity
 * @records: in: address of the array
 */
struct drm_vneuron_query {
	__u32 type;
	__u32 record_size;
	__u32 capacity;
	__u32 count;
	__u64 records;
};

#define VNEURON_CLAIM_RELEASE (1U << 0)

/**
 * struct drm_vneuron_claim - take or give back cores, all of them or none
 * @cores: in: a bit for each core
 * @flags: in: VNEURON_CLAIM_*
 *
 * A claim fails with EBUSY if any of the cores has an owner, the caller included. A release fails
 * with EACCES if one is not the caller's, and with EBUSY while memory is counted against one. A
 * client that was evicted from a core must release it before it can claim it again.
 */
struct drm_vneuron_claim {
	__u32 cores;
	__u32 flags;
};

/**
 * struct drm_vneuron_buffer_create - allocate zeroed memory
 * @size: in: bytes; not zero
 * @core: in: one of the caller's cores, else EACCES. Its other cores may use the buffer too.
 * @use: in: VNEURON_USE_TENSORS, _CONSTANTS, _SCRATCH or _HOST
 * @flags: in: none yet
 * @handle: out: never zero
 * @mmap_offset: out: for mmap() with MAP_SHARED
 *
 * Fails with ENOSPC when the device is full, EDQUOT at the backing limit, and
 * ENOMEM when the host or the caller's cgroup has no memory left.
 */
struct drm_vneuron_buffer_create {
	__u64 size;
	__u32 core;
	__u32 use;
	__u32 flags;
	__u32 handle;
	__u64 mmap_offset;
};

/**
 * struct drm_vneuron_buffer_pin - make a buffer of the caller's hugepages
 * @address: in: start of whole, writable hugetlb pages, else EINVAL or EFAULT
 * @size: in: a multiple of their size
 * @core: in: as for &struct drm_vneuron_buffer_create
 * @flags: in: none yet
 * @handle: out: never zero
 * @pad: in: zero
 *
 * The pages count against the user's RLIMIT_MEMLOCK, and EDQUOT says that they would exceed it.
 */
struct drm_vneuron_buffer_pin {
	__u64 address;
	__u64 size;
	__u32 core;
	__u32 flags;
	__u32 handle;
	__u32 pad;
};

/**
 * struct drm_vneuron_program_load - copy a program to a core and verify it
 * @instructions: in: address of an array of &struct vneuron_instruction
 * @slot_sizes: in: address of an array of __u64, the bytes that each slot needs
 * @instruction_count: in: at most VNEURON_MAX_INSTRUCTIONS
 * @slot_count: in: at most VNEURON_MAX_SLOTS
 * @core: in: one of the caller's cores
 * @flags: in: none yet
 * @handle: out: never zero
 * @reject: out: with ENOEXEC, the &enum vneuron_reject
 * @rejected_instruction: out: with ENOEXEC, which one
 * @pad: in: zero
 *
 * Both arrays count as device memory, and can fail as a buffer does.
 */
struct drm_vneuron_program_load {
	__u64 instructions;
	__u64 slot_sizes;
	__u32 instruction_count;
	__u32 slot_count;
	__u32 core;
	__u32 flags;
	__u32 handle;
	__u32 reject;
	__u32 rejected_instruction;
	__u32 pad;
};

#define VNEURON_RING_NEED_DOORBELL (1U << 0)

/**
 * struct drm_vneuron_rings - the start of a queue's mapping
 * @sq_tail: written by the client: submissions posted
 * @cq_head: written by the client: completions consumed
 * @client_pad: keeps the two writers on cache lines of their own
 * @sq_head: written by the device: submissions consumed, with their bindings
 * @cq_tail: written by the device: completions posted
 * @flags: written by the device: VNEURON_RING_*
 * @device_pad: as @client_pad
 *
 * The counts start at 0 and wrap; entry n lies at index n modulo the ring's size. Store a count
 * with release order and load one with acquire order. After storing @sq_tail, issue a full barrier
 * and read @flags: NEED_DOORBELL means that the device sleeps until the next DOORBELL or WAIT.
 *
 * Submissions run one at a time, in order, and completion n answers submission n.
 * The device takes a submission only when there is room for its completion, so
 * a client that overfills the queue checks @flags after storing @cq_head too.
 */
struct drm_vneuron_rings {
	__u32 sq_tail;
	__u32 cq_head;
	__u32 client_pad[30];
	__u32 sq_head;
	__u32 cq_tail;
	__u32 flags;
	__u32 device_pad[29];
};

/*
 * One more binding follows those of the slots. It gets a __u64 for each instruction,
 * the CLOCK_MONOTONIC time in nanoseconds at which that began, and one for the end.
 */
#define VNEURON_SUBMIT_TRACE (1U << 0)
/* The user_data is CLOCK_MONOTONIC at submission, for &struct drm_vneuron_tenancy. */
#define VNEURON_SUBMIT_TIMED (1U << 1)
/*
 * Nothing is to run. Unlike the low flags, it may be set in an entry that has been posted: the
 * device reads them once. A driver that lacks it answers BAD_ENTRY, and runs nothing either.
 */
#define VNEURON_SUBMIT_CANCELLED (1U << 16)

/**
 * struct drm_vneuron_submission - one execution of a program
 * @user_data: comes back in the completion
 * @program: its handle
 * @first_binding: slot s is bound by binding (first_binding + s) modulo their number
 * @timeout_ms: limit on the core's own running time; 0 takes the device's default
 * @flags: VNEURON_SUBMIT_*
 * @pad: zero
 */
struct drm_vneuron_submission {
	__u64 user_data;
	__u32 program;
	__u32 first_binding;
	__u32 timeout_ms;
	__u32 flags;
	__u64 pad;
};

/**
 * struct drm_vneuron_binding - where a slot lies; ignored for a slot of size 0
 * @buffer: its handle. The execution holds the buffer from its start to its end.
 * @pad: zero
 * @offset: a multiple of VNEURON_BINDING_ALIGN
 */
struct drm_vneuron_binding {
	__u32 buffer;
	__u32 pad;
	__u64 offset;
};

/**
 * struct drm_vneuron_completion - the end of one execution
 * @user_data: from the submission
 * @status: &enum vneuron_status
 * @detail: a slot or an instruction, where the status says so
 * @device_ns: the core's own running time
 * @pad: zero
 */
struct drm_vneuron_completion {
	__u64 user_data;
	__u32 status;
	__u32 detail;
	__u64 device_ns;
	__u64 pad;
};

/**
 * struct drm_vneuron_queue_create - make the rings of a core
 * @core: in: one of the caller's cores. EBUSY says that it has a queue already.
 * @entries: in: size of each ring; a power of two
 * @bindings: in: size of the table of bindings; a power of two
 * @flags: in: none yet
 * @handle: out: never zero
 * @sq_offset: out: of the submissions, within the mapping
 * @cq_offset: out: of the completions
 * @bindings_offset: out: of the bindings
 * @mmap_offset: out: for mmap() with MAP_SHARED
 * @mmap_size: out: bytes to map
 *
 * poll() on the node reports POLLIN while any of the client's queues has a
 * completion that has not been consumed.
 */
struct drm_vneuron_queue_create {
	__u32 core;
	__u32 entries;
	__u32 bindings;
	__u32 flags;
	__u32 handle;
	__u32 sq_offset;
	__u32 cq_offset;
	__u32 bindings_offset;
	__u64 mmap_offset;
	__u64 mmap_size;
};

/**
 * struct drm_vneuron_destroy - drop a buffer, a program or a queue
 * @handle: in: ENOENT if there is none such
 * @pad: in: zero
 *
 * A queue stops at once. Memory lasts, and counts, until the last mapping and
 * the last execution that use it are gone.
 */
struct drm_vneuron_destroy {
	__u32 handle;
	__u32 pad;
};

/**
 * struct drm_vneuron_doorbell - wake a sleeping queue
 * @queue: in: its handle
 * @pad: in: zero
 */
struct drm_vneuron_doorbell {
	__u32 queue;
	__u32 pad;
};

#define VNEURON_WAIT_FOREVER 0x7fffffffffffffffLL

/**
 * struct drm_vneuron_wait - wait for completions, ringing the doorbell if any are missing
 * @queue: in: its handle
 * @cq_tail: in: return once the ring's cq_tail has reached this
 * @deadline_ns: in: CLOCK_MONOTONIC time at which to fail with ETIME
 *
 * Fails with ECANCELED if the queue is destroyed meanwhile, and ENODEV if the device is lost.
 */
struct drm_vneuron_wait {
	__u32 queue;
	__u32 cq_tail;
	__s64 deadline_ns;
};

#define VNEURON_RESET_DEVICE (1U << 0)
#define VNEURON_RESET_EVICT (1U << 1)

/**
 * struct drm_vneuron_reset - reset cores
 * @cores: in: a bit for each core; zero with VNEURON_RESET_DEVICE, which takes them all
 * @flags: in: VNEURON_RESET_*
 *
 * Running, queued and later executions of the programs that were loaded on those cores end with
 * VNEURON_STATUS_RESET. Claims, queues and buffers stay, and a program that is loaded afterwards
 * works. Resetting the device, or a core that is not the caller's, needs CAP_SYS_ADMIN, else
 * EACCES. ENOTRECOVERABLE says that a core did not come back; another reset may mend it.
 *
 * VNEURON_RESET_EVICT also takes the cores from their owners, who keep their others. What an owner
 * has on such a core stays until it destroys it, but no longer counts against the device, and more
 * is refused with EACCES. A driver has this flag if it answers VNEURON_QUERY_HOLDINGS.
 */
struct drm_vneuron_reset {
	__u32 cores;
	__u32 flags;
};

/**
 * enum vneuron_fault_action - what &struct drm_vneuron_fault does
 * @VNEURON_FAULT_ADD: adds the rule; ENOSPC if the device has all that it can hold
 * @VNEURON_FAULT_CLEAR: removes the rule with that id, else ENOENT; with an id of 0,
 *	all of them. Harm that is done already stays.
 * @VNEURON_FAULT_UNPLUG: loses the device, and revokes its clients, the caller too
 * @VNEURON_FAULT_PLUG: brings it back, with working cores
 * @VNEURON_FAULT_RESTORE: does the last three, and zeroes the counters
 */
enum vneuron_fault_action {
	VNEURON_FAULT_ADD = 0,
	VNEURON_FAULT_CLEAR = 1,
	VNEURON_FAULT_UNPLUG = 2,
	VNEURON_FAULT_PLUG = 3,
	VNEURON_FAULT_RESTORE = 4,
};

/**
 * struct drm_vneuron_fault - break or mend the device; needs CAP_SYS_ADMIN, else EACCES
 * @action: in: &enum vneuron_fault_action
 * @pad: in: zero
 * @rule: in: zero but for what the action reads. ADD fills in the id.
 */
struct drm_vneuron_fault {
	__u32 action;
	__u32 pad;
	struct drm_vneuron_fault_rule rule;
};

/**
 * struct drm_vneuron_report - count an event against one of the caller's cores
 * @core: in: else EACCES
 * @event: in: &enum vneuron_event
 */
struct drm_vneuron_report {
	__u32 core;
	__u32 event;
};

/**
 * struct drm_vneuron_label - name the caller, or one of its programs, for all who query
 * @client: in: if @model.program is zero
 * @model: in: otherwise, else ENOENT. The driver fills in the core and the code's size.
 *	ENOSPC says that the core's list is full.
 */
struct drm_vneuron_label {
	struct drm_vneuron_client_label client;
	struct drm_vneuron_model_info model;
};

#endif /* VNEURON_ACCEL_H */
