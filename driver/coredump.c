// SPDX-License-Identifier: MIT
/* What a hang leaves behind: a line in the log, and a devcoredump in plain text. */
#include <linux/devcoredump.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include <drm/drm_print.h>

#include "device.h"

#define DUMP_SIZE SZ_4K

static void print_hang(struct drm_printer *p, struct vn_device *device, const struct vn_hang *hang)
{
	struct drm_vneuron_client_info owner;

	drm_printf(p, "driver: %s %s\n", VNEURON_DRIVER_NAME, VNEURON_VERSION);
	drm_printf(p, "reason: hang\n");
	drm_printf(p, "time: %lld\n", ktime_get_real_seconds());
	drm_printf(p, "profile: %s\n", device->machine->profile->name);
	drm_printf(p, "device: neuron%u\n", device->index);
	drm_printf(p, "core: %u\n", hang->core);
	if (vn_ledger_read_client(device, hang->slot, &owner) && (owner.cores & BIT(hang->core))) {
		drm_printf(p, "pid: %u\n", owner.pid);
		drm_printf(p, "uid: %u\n", owner.uid);
		drm_printf(p, "command: %*pE\n", (int)strlen(owner.command), owner.command);
	}
	drm_printf(p, "instruction: %u\n", hang->instruction);
	drm_printf(p, "instruction_count: %u\n", hang->instruction_count);
	drm_printf(p, "opcode: %u\n", hang->opcode);
	drm_printf(p, "running_ns: %llu\n", hang->running_ns);
	drm_printf(p, "completed: %llu\n", hang->completed);
	drm_printf(p, "reset: %s\n", hang->reset_failed ? "failed" : "done");
}

void vn_note_hang(struct vn_device *device, const struct vn_hang *hang)
{
	struct device *dev = to_vneuron_device(device)->drm.dev;
	struct drm_print_iterator text = { .data = vzalloc(DUMP_SIZE), .remain = DUMP_SIZE };
	struct drm_printer printer;

	dev_warn_ratelimited(dev, "core %u hung at instruction %u; %s\n", hang->core,
			     hang->instruction,
			     hang->reset_failed ? "its reset failed" : "it has been reset");
	if (!text.data)
		return;
	printer = drm_coredump_printer(&text);
	print_hang(&printer, device, hang);
	/* This takes the buffer, even where an earlier dump is still waiting to be read. */
	dev_coredumpv(dev, text.data, DUMP_SIZE - text.remain, GFP_KERNEL);
}
