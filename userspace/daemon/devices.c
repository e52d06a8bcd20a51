// SPDX-License-Identifier: MIT
#include "daemon/devices.h"

#include <string.h>

#include "daemon/log.h"
#include "tools/shared/command.h"

struct devices devices;

static int list_visible(struct device *visible)
{
	int count = min_t(int, vneuron_device_count(devices.machine), MAX_DEVICES);

	for (int i = 0; i < count; i++) {
		int err = vneuron_query(devices.machine, i, VNEURON_QUERY_DEVICE, &visible[i].info,
					sizeof(visible[i].info), 1);

		if (err < 0)
			return from_runtime(err);
		visible[i].position = i;
	}
	return count;
}

static int choose_address(const struct device *visible, int count, const char *address)
{
	for (int i = 0; i < count; i++) {
		if (strcasecmp(visible[i].info.address, address) != 0)
			continue;
		config.devices |= BIT_ULL(visible[i].info.index);
		return 0;
	}
	return vn_fail(-ENODEV, "-t: no device has the address '%s'; neuron-ls lists them",
		       address);
}

static int choose_addresses(const struct device *visible, int count, char *const *addresses,
			    unsigned int address_count)
{
	int err = 0;

	config.devices = 0;
	strcpy(config.devices_origin, "-t");
	for (unsigned int i = 0; i < address_count && !err; i++)
		err = choose_address(visible, count, addresses[i]);
	if (!err && !is_contiguous(config.devices))
		return vn_fail(-EINVAL, "-t: the devices must be contiguous; neuron-ls lists them");
	return err;
}

static void add_device(const struct device *found)
{
	struct device *device = &devices.at[devices.count++];

	*device = *found;
	for (unsigned int local = 0; local < device->info.core_count; local++)
		devices.cores[devices.core_count++] = (struct core){
			device, device->position * device->info.core_count + local, local
		};
}

static int choose(char *const *addresses, unsigned int address_count)
{
	static struct device visible[MAX_DEVICES];
	int count = list_visible(visible), err = min(count, 0);
	u64 missing;

	if (!err && address_count)
		err = choose_addresses(visible, count, addresses, address_count);
	if (err)
		return err;
	missing = config.devices;
	for (int i = 0; i < count; i++) {
		if (!config.devices || (config.devices & BIT_ULL(visible[i].info.index)))
			add_device(&visible[i]);
		missing &= ~BIT_ULL(visible[i].info.index);
	}
	if (missing)
		return vn_fail(
			-ENODEV,
			"%s: this process sees no device %d on this %s; neuron-ls lists them",
			config.devices_origin, __builtin_ctzll(missing), visible->info.profile);
	return 0;
}

static int claim(void)
{
	unsigned int ids[MAX_CORES] = {};
	int err;

	for (unsigned int i = 0; i < devices.core_count; i++)
		ids[i] = devices.cores[i].id;
	err = from_runtime(vneuron_claim(devices.machine, ids, devices.core_count));
	if (err && config.devices)
		return vn_fail_at(err, "%s", config.devices_origin);
	for (unsigned int i = 0; i < devices.core_count && !err; i++)
		err = from_runtime(vneuron_reset_core(devices.machine, ids[i]));
	return err;
}

static int reserve_hugepages(void)
{
	int result = vneuron_reserve_hugepages(devices.machine, config.hugepages_per_device);

	if (result > 0)
		log_line(LOG_WARNING, "%s", vneuron_error());
	return min(from_runtime(result), 0);
}

int devices_open(char *const *addresses, unsigned int address_count)
{
	int err = from_runtime(vneuron_open(&devices.machine));

	if (err)
		return err;
	err = choose(addresses, address_count);
	if (err)
		return err;
	err = claim();
	if (err)
		return err;
	return reserve_hugepages();
}

int devices_start_workers(struct event_base *events)
{
	int err = 0;

	for (unsigned int i = 0; i < devices.core_count && !err; i++)
		err = worker_start(&devices.cores[i].worker, events);
	return err;
}

bool devices_are_idle(void)
{
	for (unsigned int i = 0; i < devices.core_count; i++)
		if (devices.cores[i].worker.task_count)
			return false;
	return true;
}

void devices_stop_workers(void)
{
	for (struct core *core = devices.cores; core < devices.cores + devices.core_count; core++) {
		if (core->worker.task_count)
			vneuron_reset_core(devices.machine, core->id);
		worker_stop(&core->worker);
	}
}

int core_counters(const struct core *core, struct drm_vneuron_counters *counters)
{
	struct drm_vneuron_counters all[VNEURON_MAX_CORES] = {};
	int count = vneuron_query(devices.machine, core->device->position, VNEURON_QUERY_COUNTERS,
				  all, sizeof(*all), ARRAY_SIZE(all));

	*counters = all[core->local];
	return min(from_runtime(count), 0);
}
