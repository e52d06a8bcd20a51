// SPDX-License-Identifier: MIT
/* The directories of the sysfs tree, and what each counter adds up. One with no source reads 0. */
#include "sysfs_dir.h"

#define STATUS(name) BIT(VNEURON_STATUS_##name)
#define EVENT(name) BIT(VNEURON_EVENT_##name)
#define USE(name) BIT(VNEURON_USE_##name)

#define COUNTER(label) .name = (label), .files = &vneuron_counter_files
#define MEMORY(label) .name = (label), .files = &vneuron_memory_files

static const struct vneuron_dir_layout host_categories[] = {
	{ MEMORY("application_memory") },
	{ MEMORY("constants") },
	{ MEMORY("dma_buffers") },
	{ MEMORY("dma_rings"), .uses = USE(RINGS) },
	{ MEMORY("driver_memory") },
	{ MEMORY("notifications") },
	{ MEMORY("tensors"), .uses = USE(HOST) | USE(PINNED) },
	{ MEMORY("uncategorized") },
	{},
};

static const struct vneuron_dir_layout device_memory_usage[] = {
	{ .name = "host_mem", .children = host_categories },
	{},
};

static const struct vneuron_dir_layout device_stats[] = {
	{ .name = "hardware", .files = &vneuron_hardware_files, .absent_on_inf1 = true },
	{ .name = "memory_usage", .children = device_memory_usage },
	{ .name = "power", .files = &vneuron_power_files },
	{},
};

static const struct vneuron_dir_layout info[] = {
	{ .name = "architecture", .files = &vneuron_architecture_files },
	{},
};

const struct vneuron_dir_layout vneuron_device_layout[] = {
	{ .name = "info", .files = &vneuron_info_files, .children = info },
	{ .name = "stats", .children = device_stats },
	{},
};

static const struct vneuron_dir_layout device_categories[] = {
	{ MEMORY("collectives") },
	{ MEMORY("constants"), .uses = USE(CONSTANTS) },
	{ MEMORY("dma_rings") },
	{ MEMORY("driver_memory") },
	{ MEMORY("model_code"), .uses = USE(CODE) },
	{ MEMORY("model_shared_scratchpad") },
	{ MEMORY("nonshared_scratchpad"), .uses = USE(SCRATCH) },
	{ MEMORY("notifications") },
	{ MEMORY("runtime_memory") },
	{ MEMORY("tensors"), .uses = USE(TENSORS) },
	{ MEMORY("uncategorized") },
	{},
};

static const struct vneuron_dir_layout core_memory_usage[] = {
	{ MEMORY("device_mem"), .uses = USE(TENSORS) | USE(CONSTANTS) | USE(SCRATCH) | USE(CODE),
	  .children = device_categories },
	{ MEMORY("host_mem"), .uses = USE(HOST) | USE(PINNED) | USE(RINGS) },
	{},
};

static const struct vneuron_dir_layout other_info[] = {
	{ COUNTER("flop_count"), .source = VNEURON_FROM_FLOPS },
	{ COUNTER("inference_count"), .statuses = STATUS(OK) },
	{ COUNTER("model_load_count"), .source = VNEURON_FROM_LOADS },
	{ COUNTER("nc_time_in_use"), .source = VNEURON_FROM_BUSY_TIME },
	{ COUNTER("reset_fail_count"), .source = VNEURON_FROM_FAILED_RESETS },
	{ COUNTER("reset_req_count"), .source = VNEURON_FROM_RESETS },
	{},
};

static const struct vneuron_dir_layout status[] = {
	{ COUNTER("exec_bad_input"), .statuses = STATUS(BAD_BINDING) | STATUS(SHORT_BUFFER),
	  .events = EVENT(BAD_INPUT) },
	{ COUNTER("execute_completed_with_error") },
	{ COUNTER("execute_completed_with_num_error"), .events = EVENT(NAN) },
	{ COUNTER("execute_failed_to_queue"), .events = EVENT(QUEUE_FULL) },
	{ COUNTER("execute_sw_event_error") },
	{ COUNTER("execute_sw_nq_overflow") },
	{ COUNTER("execute_sw_psum_collision") },
	{ COUNTER("execute_sw_semaphore_error") },
	{ COUNTER("execute_sw_sequencer_fatal") },
	{ COUNTER("failure"), .statuses = STATUS(CANCELLED) },
	{ COUNTER("generic_error") },
	{ COUNTER("hw_collectives_error") },
	{ COUNTER("hw_dma_abort_error"), .statuses = STATUS(DMA_ABORT) },
	{ COUNTER("hw_error"), .statuses = STATUS(RESET) | STATUS(RESET_FAILED) },
	{ COUNTER("hw_hbm_ue_error"), .statuses = STATUS(MEMORY_ERROR) },
	{ COUNTER("hw_nc_ue_error") },
	{ COUNTER("hw_repairable_hbm_ue_error") },
	{ COUNTER("invalid_error"), .statuses = STATUS(BAD_ENTRY) | STATUS(BAD_PROGRAM),
	  .events = EVENT(BAD_MODEL) },
	{ COUNTER("oob_error"), .statuses = STATUS(BAD_INDEX) },
	{ COUNTER("resource_error"), .events = EVENT(NO_MEMORY) },
	{ COUNTER("resource_nc_error") },
	{ COUNTER("success"), .statuses = STATUS(OK) },
	{ COUNTER("timeout"), .statuses = STATUS(TIMEOUT) | STATUS(HUNG) },
	{ COUNTER("unsupported_neff_version"), .events = EVENT(MODEL_VERSION) },
	{},
};

static const struct vneuron_dir_layout core_stats[] = {
	{ .name = "memory_usage", .children = core_memory_usage },
	{ .name = "other_info", .children = other_info },
	{ .name = "status", .children = status },
	{},
};

static const struct vneuron_dir_layout core_dirs[] = {
	{ .name = "info", .children = info },
	{ .name = "stats", .children = core_stats },
	{},
};

/* The core's number completes the name. */
const struct vneuron_dir_layout vneuron_core_layout = { .name = "neuron_core",
							.children = core_dirs };
