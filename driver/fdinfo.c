// SPDX-License-Identifier: MIT
/* One client's usage, in the format of the kernel's drm-usage-stats document. */
#include <linux/seq_file.h>
#include <linux/sizes.h>

#include "device.h"

/* Memory is backed from its allocation on, so all of it is resident. */
static void show_region(struct seq_file *m, const char *region, u64 bytes)
{
	seq_printf(m, "drm-total-%s:\t%llu KiB\n", region, bytes / SZ_1K);
	seq_printf(m, "drm-resident-%s:\t%llu KiB\n", region, bytes / SZ_1K);
}

void vneuron_show_fdinfo(struct seq_file *m, struct file *filp)
{
	struct vneuron_file *vfile = to_vneuron_file(filp);
	struct vn_client *client = vfile->client;
	struct vn_device *device = client->account.device;
	struct drm_vneuron_client_info record;
	u64 on_device = 0, on_host = 0;
	unsigned long cores;

	/* In this order, as a dead client's slot may be another's by now. */
	if (!vn_ledger_read_client(device, client->account.slot, &record) ||
	    vn_client_is_dead(client))
		memset(&record, 0, sizeof(record));
	for (u32 core = 0; core < VNEURON_MAX_CORES; core++) {
		for (u32 use = 0; use < VNEURON_MAX_USES; use++) {
			if (vneuron_use_is_device_memory(use))
				on_device += record.memory[core][use];
			else
				on_host += record.memory[core][use];
		}
	}
	cores = record.cores;

	seq_printf(m, "drm-driver:\t" VNEURON_DRIVER_NAME "\ndrm-client-id:\t%llu\n", vfile->id);
	seq_printf(m, "drm-engine-neuroncore:\t%lld ns\n", atomic64_read(&client->busy_ns));
	seq_printf(m, "drm-engine-capacity-neuroncore:\t%u\n", device->machine->profile->cores);
	show_region(m, "device", on_device);
	show_region(m, "memory", on_host);
	seq_printf(m, "vneuron-device:\tneuron%u\n", device->index);
	seq_printf(m, "vneuron-cores:\t%*pbl\n", VNEURON_MAX_CORES, &cores);
}
