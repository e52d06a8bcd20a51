// SPDX-License-Identifier: MIT
/* The paths of the tree, and what each counter adds up. One with no source reads 0. */
#include "chip/tree_layout.h"

#define STATUS(name) BIT(VNEURON_STATUS_##name)
#define EVENT(name) BIT(VNEURON_EVENT_##name)
#define FAULT(name) BIT(VNEURON_FAULT_##name)
#define USE(name) BIT(VNEURON_USE_##name)

#define ENTRIES(...) ((const struct vn_entry[]){ __VA_ARGS__, {} })
#define FOLDER(label, ...) .name = (label), .children = ENTRIES(__VA_ARGS__)
#define COUNTER(label) .name = (label), .files = counter
#define MEMORY(label) .name = (label), .files = gauge

/* In the order of their contents, so that a counter's directory finds each by that. */
static const struct vn_entry counter[] = { { "total", VN_TOTAL }, { "present", VN_PRESENT }, {} };
static const struct vn_entry gauge[] = {
	{ "total", VN_TOTAL }, { "present", VN_PRESENT }, { "peak", VN_PEAK }, {}
};

static const struct vn_entry host_categories[] = {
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

static const struct vn_entry ecc[] = {
	{ "mem_ecc_corrected", VN_COUNT, .faults = FAULT(CORRECTED_MEMORY) },
	{ "mem_ecc_repairable_uncorrected", VN_COUNT },
	{ "mem_ecc_uncorrected", VN_COUNT, .faults = FAULT(UNCORRECTED_MEMORY) },
	{ "sram_ecc_corrected", VN_COUNT },
	{ "sram_ecc_uncorrected", VN_COUNT },
	{},
};

static const struct vn_entry health[] = {
	{ "ecc_counters", .files = ecc },
	{ "healthcheck_heartbeat", VN_HEARTBEAT },
	{ "hw_error_event", VN_HEALTH_EVENTS,
	  .faults = FAULT(UNCORRECTED_MEMORY) | FAULT(DMA_ABORT) | FAULT(RESET) },
	{ "unhealthy_components", VN_UNHEALTHY },
	{},
};

static const struct vn_entry device_stats[] = {
	{ FOLDER("hardware", { "health_status", .files = health }), .files = ecc,
	  .absent_on_inf1 = true },
	{ FOLDER("memory_usage", { "host_mem", .children = host_categories }) },
	{ FOLDER("power", { "utilization", VN_POWER }, { "utilization_raw", VN_POWER }) },
	{},
};

static const struct vn_entry device_info[] = {
	{ FOLDER("architecture", { "arch_type", VN_ARCH_TYPE }, { "device_name", VN_DEVICE_NAME },
		 { "instance_type", VN_INSTANCE_TYPE }) },
	{ "notify_delay", VN_NOTIFY_DELAY },
	{ "serial_number", VN_SERIAL, .absent_on_inf1 = true },
	{},
};

const struct vn_entry vn_device_entries[] = {
	{ "connected_devices", VN_LINKS, .mode = 0444 },
	{ "core_count", VN_CORE_COUNT, .mode = 0444 },
	{ "health_status", .files = health, .absent_on_inf1 = true },
	{ "info", .children = device_info },
	{ "reset", VN_RESET, .mode = 0600 },
	{ "stats", .children = device_stats },
	{},
};

static const struct vn_entry device_categories[] = {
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

static const struct vn_entry core_memory_usage[] = {
	{ MEMORY("device_mem"), .uses = USE(TENSORS) | USE(CONSTANTS) | USE(SCRATCH) | USE(CODE),
	  .children = device_categories },
	{ MEMORY("host_mem"), .uses = USE(HOST) | USE(PINNED) | USE(RINGS) },
	{},
};

static const struct vn_entry other_info[] = {
	{ COUNTER("flop_count"), .source = VN_FROM_FLOPS },
	{ COUNTER("inference_count"), .statuses = STATUS(OK) },
	{ COUNTER("model_load_count"), .source = VN_FROM_LOADS },
	{ COUNTER("nc_time_in_use"), .source = VN_FROM_BUSY_TIME },
	{ COUNTER("reset_fail_count"), .faults = FAULT(RESET) },
	{ COUNTER("reset_req_count"), .source = VN_FROM_RESETS },
	{},
};

static const struct vn_entry status[] = {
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

const struct vn_entry vn_core_entry = { FOLDER(
	"neuron_core",
	{ FOLDER("info", { FOLDER("architecture", { "arch_type", VN_ARCH_TYPE }) }) },
	{ FOLDER("stats", { "memory_usage", .children = core_memory_usage },
		 { "other_info", .children = other_info }, { "status", .children = status }) }) };
