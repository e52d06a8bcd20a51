/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_MACHINE_H
#define VN_LIB_MACHINE_H

#include <pthread.h>

#include "common/atomic.h"
#include "libvneuron/backend.h"
#include "libvneuron/vneuron.h"

enum vn_hugepages { VN_HUGEPAGES_AUTO, VN_HUGEPAGES_REQUIRE, VN_HUGEPAGES_OFF };

/**
 * struct vn_core - one core, claimed or not
 * @machine: that it is part of
 * @node: its device
 * @id: as the API numbers it
 * @local: as its device does
 * @lock: guards the rest
 * @claimed: by us
 * @users: its models and tensors; each also holds a reference to @machine
 * @channel: its rings, made for the first model
 * @walker: likewise
 * @chunks: its host memory
 * @scratches: its models' room for activations
 * @port_bytes: the sizes of all its models' inputs and outputs
 */
struct vn_core {
	struct vneuron *machine;
	struct vn_node *node;
	unsigned int id;
	u32 local;
	pthread_mutex_t lock;
	bool claimed;
	unsigned int users;
	struct vn_channel *channel;
	struct vn_walker *walker;
	struct vn_chunk *chunks;
	struct vn_scratch *scratches;
	u64 port_bytes;
};

struct vneuron {
	refcount_t refs;
	unsigned int forks_at_open;
	bool closed;
	enum vn_hugepages hugepages;
	unsigned int node_count;
	unsigned int core_count;
	struct vn_node nodes[VN_MAX_NODES];
	struct vn_core cores[VN_MAX_NODES * VNEURON_MAX_CORES];
};

/* In a forked child, what the parent made is not there to be used, or even freed. */
bool vn_is_inherited(const struct vneuron *machine);
/* Fails, with a message, for a machine that is inherited or closed. */
int vn_machine_check(const struct vneuron *machine);
void vn_machine_put(struct vneuron *machine);
int vn_machine_find_core(struct vneuron *machine, unsigned int id, struct vn_core **core);

/* Makes the caller a user of a claimed core. */
int vn_core_get(struct vneuron *machine, unsigned int id, struct vn_core **core);
void vn_core_put(struct vn_core *core);
/* As vneuron_check_core(). A core that was never claimed passes. */
int vn_core_check(const struct vn_core *core);
/* These leave the message as it is. The second counts the failure of a load or an allocation. */
int vn_core_report(const struct vn_core *core, enum vneuron_event event);
void vn_core_count_failure(const struct vn_core *core, int err);
/* Frees what a core without users keeps for the next. */
void vn_core_drain(struct vn_core *core);

#endif
