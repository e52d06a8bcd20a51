// SPDX-License-Identifier: MIT
/* What a fault leaves behind: a line in the log and, of a hang, a devcoredump in plain text. */
#include <linux/devcoredump.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "device.h"

/* Several times what the longest dump takes. */
#define DUMP_SIZE SZ_4K

static size_t print_hang(char *text, struct vn_device *device, const struct vn_hang *hang)
{
	struct drm_vneuron_client_info owner;
	char *at = text;

	at += sprintf(at, "driver: " VNEURON_DRIVER_NAME " " VNEURON_VERSION "\nreason: hang\n");
	at += sprintf(at, "time: %lld\nprofile: %s\n", ktime_get_real_seconds(),
		      device->machine->profile->name);
	at += sprintf(at, "device: neuron%u\ncore: %u\n", device->index, hang->core);
	if (vn_ledger_read_client(device, hang->slot, &owner) && (owner.cores & BIT(hang->core)))
		at += sprintf(at, "pid: %u\nuid: %u\ncommand: %*pE\n", owner.pid, owner.uid,
			      (int)strlen(owner.command), owner.command);
	at += sprintf(at, "instruction: %u\ninstruction_count: %u\nopcode: %u\n", hang->instruction,
		      hang->instruction_count, hang->opcode);
	at += sprintf(at, "running_ns: %llu\ncompleted: %llu\nreset: %s\n", hang->running_ns,
		      hang->completed, hang->reset_failed ? "failed" : "done");
	return at - text;
}

void vn_note_hang(struct vn_device *device, const struct vn_hang *hang)
{
	struct device *dev = &to_vneuron_device(device)->platform->dev;
	char *text = vzalloc(DUMP_SIZE);

	dev_warn_ratelimited(dev, "core %u hung at instruction %u; %s\n", hang->core,
			     hang->instruction,
			     hang->reset_failed ? "its reset failed" : "it has been reset");
	/* This takes the buffer, even where an earlier dump is still waiting to be read. */
	if (text)
		dev_coredumpv(dev, text, print_hang(text, device, hang), GFP_KERNEL);
}

/* AWS's problem detector looks for these words, with a space on each side. */
void vn_note_fault(struct vn_device *device, u32 core, u32 kind, u32 rule)
{
	static const char *const words[VNEURON_MAX_FAULT_KINDS] = {
		[VNEURON_FAULT_UNCORRECTED_MEMORY] = "HBM_UNCORRECTABLE_ERROR",
		[VNEURON_FAULT_DMA_ABORT] = "DMA_ERROR",
		[VNEURON_FAULT_RESET] = "NC_UNCORRECTABLE_ERROR",
		[VNEURON_FAULT_STALL] = "HANG_ON_COLLECTIVES",
	};

	trace_vneuron_fault(device->index, core, kind, rule);
	if (words[kind])
		dev_err_ratelimited(&to_vneuron_device(device)->platform->dev,
				    "injected NEURON_HW_ERR=%s nd-id=%u nc-id=%u\n", words[kind],
				    device->index, core);
}
