// SPDX-License-Identifier: MIT
#include "kubernetes/node.h"

#include <string.h>

#include "tools/shared/command.h"

/* Returns whether a core has failed, or has memory that its next execution will find spoilt. */
static int is_broken(struct node *node, unsigned int position)
{
	struct drm_vneuron_fault_rule rules[VNEURON_MAX_FAULT_RULES];
	struct drm_vneuron_counters counters[VNEURON_MAX_CORES];
	int count = query(node->machine, position, COUNTERS, counters, VNEURON_MAX_CORES);

	for (int core = 0; core < count; core++)
		if (counters[core].health)
			return true;
	if (count >= 0)
		count = query(node->machine, position, FAULTS, rules, VNEURON_MAX_FAULT_RULES);
	for (int i = 0; i < count; i++)
		if (rules[i].kind == VNEURON_FAULT_UNCORRECTED_MEMORY && rules[i].armed &&
		    rules[i].trigger == VNEURON_TRIGGER_NOW)
			return true;
	return min(count, 0);
}

static int read_device(struct node *node, unsigned int position)
{
	struct drm_vneuron_device_info info;
	struct node_device *device;
	int result = query(node->machine, position, DEVICE, &info, 1);

	if (result >= 0)
		result = is_broken(node, position);
	if (result < 0 || info.index >= MAX_DEVICES)
		return min(result, 0);

	device = &node->devices[info.index];
	*device = (struct node_device){ result ? "broken" : NULL, .claimed = info.claimed_cores };
	if (info.flags & VNEURON_DEVICE_LOST)
		device->trouble = "lost";
	for (u32 i = 0; i < info.link_count; i++)
		device->links |= BIT(info.links[i] % MAX_DEVICES);
	node->present |= BIT(info.index);
	node->cores_each = info.core_count;
	memcpy(node->profile, info.profile, sizeof(node->profile));
	return 0;
}

static int read_devices(struct node *node)
{
	int err = node->machine ? 0 : from_runtime(vneuron_open(&node->machine));

	if (err)
		return err;
	node->present = 0;
	node->core_size = vneuron_core_size(node->machine);
	for (unsigned int i = 0; i < vneuron_device_count(node->machine) && !err; i++)
		err = read_device(node, i);
	if (err) {
		vneuron_close(node->machine);
		node->machine = NULL;
	}
	return err;
}

int node_look_at_devices(struct node *node)
{
	u32 present = node->present;
	int err = read_devices(node);

	/* An unplug ends every client of the device. */
	if (err == -ENODEV)
		err = read_devices(node);
	if (!err)
		return 0;
	node->present = present;
	for (u32 index = 0; index < MAX_DEVICES; index++)
		node->devices[index].trouble = "lost";
	return err;
}

int node_ask_kubelet(struct node *node)
{
	int err = kubelet_list_pods(node->kubelet_folder, node->cores_each ?: 1,
				    node->core_size ?: 1, &node->pods);

	node->knows_pods = !err;
	if (node->cores_each)
		checkpoint_read(&node->checkpoint, node->kubelet_folder, node->cores_each);
	return err;
}

void node_close(struct node *node)
{
	vneuron_close(node->machine);
	vn_pods_free(&node->pods);
}

bool node_doubts_checkpoint(const struct node *node, enum resource resource)
{
	u32 devices = node->checkpoint.devices[resource] & node->present;

	for (size_t i = 0; i < node->pods.count; i++) {
		const struct vn_pod_share *share = &node->pods.shares[i];

		if (share->whole == (resource == DEVICES) && share->device < MAX_DEVICES)
			devices &= ~BIT(share->device);
	}
	return devices;
}

static bool is_spare(const struct node *node, enum resource resource, u32 id, bool or_counted)
{
	u32 index = id / units_on_a_device(node, resource), own = 0;
	u32 logical = resource == CORES ? BIT(id % node->cores_each) : BIT(node->cores_each) - 1;
	u32 cores = vn_physical_cores(logical, node->core_size);
	const struct node_device *device = &node->devices[index];

	if (device->trouble)
		return vn_fail(false, "device %u is %s; see 'vneuron fault list' on the node",
			       index, device->trouble);
	for (size_t i = 0; i < node->pods.count; i++) {
		const struct vn_pod_share *share = &node->pods.shares[i];
		enum resource given_as = share->whole ? DEVICES : CORES;

		if (share->device != index || !(share->cores & cores))
			continue;
		if (!or_counted || given_as != resource)
			return vn_fail(false,
				       "pod %s/%s has %s device %u, as %s; wait for it to end",
				       share->pod.namespace, share->pod.name,
				       share->whole ? "all of" : "a core of", index,
				       resource_names[given_as]);
		own |= share->cores;
	}
	if (node->checkpoint.devices[!resource] & BIT(index))
		return vn_fail(
			false,
			"a pod that is starting or has just ended has device %u, as %s; try again",
			index, resource_names[!resource]);
	if (node->knows_pods &&
	    (vn_physical_cores(device->claimed, node->core_size) & cores & ~own))
		return vn_fail(
			false,
			"a process holds a core of device %u that no pod has been given; see 'neuron-ls' on the node",
			index);
	return true;
}

/* The kubelet subtracts what it has given of this resource, and knows nothing of the other. */
bool node_is_healthy(const struct node *node, enum resource resource, u32 id)
{
	return is_spare(node, resource, id, true);
}

/* A kubelet can forget a unit for a moment, if a pod ends while it admits another. */
bool node_can_give(const struct node *node, enum resource resource, u32 id)
{
	return is_spare(node, resource, id, false);
}
