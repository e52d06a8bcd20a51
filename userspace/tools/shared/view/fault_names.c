// SPDX-License-Identifier: MIT
#include "tools/shared/view/fault_names.h"

const char *const fault_kind_names[FAULT_KINDS] = {
	[VNEURON_FAULT_HANG] = "hang",
	[VNEURON_FAULT_SLOW] = "slow",
	[VNEURON_FAULT_CORRECTED_MEMORY] = "corrected-memory",
	[VNEURON_FAULT_UNCORRECTED_MEMORY] = "uncorrected-memory",
	[VNEURON_FAULT_DMA_ABORT] = "dma-abort",
	[VNEURON_FAULT_ALLOCATION] = "allocation",
	[VNEURON_FAULT_RESET] = "reset",
	[VNEURON_FAULT_STALL] = "stall",
	[VNEURON_FAULT_LINK] = "link",
};

const char *fault_kind_name(u32 kind)
{
	return kind < FAULT_KINDS ? fault_kind_names[kind] : "unknown";
}

const char *health_text(u64 health)
{
	switch (health) {
	case VNEURON_STATUS_MEMORY_ERROR:
		return "an uncorrected memory error";
	case VNEURON_STATUS_DMA_ABORT:
		return "a DMA abort";
	case VNEURON_STATUS_RESET_FAILED:
		return "a failed reset";
	default:
		return "a fault";
	}
}
