// SPDX-License-Identifier: MIT
/* The methods that read counters. What only silicon has stays unset. */
#include "daemon/devices.h"
#include "daemon/log.h"
#include "daemon/methods.h"
#include "daemon/tally.h"

static int read_core(u32 index, struct drm_vneuron_counters *counters)
{
	*counters = (struct drm_vneuron_counters){};
	if (index >= devices.core_count)
		return refuse(INVALID, "there is no core %u; this daemon's are 0 to %u", index,
			      devices.core_count - 1);
	return status_of(core_counters(&devices.cores[index], counters));
}

static int fill_core(Nrt__NcCounters *record, u32 index)
{
	struct drm_vneuron_counters counters;
	int code = read_core(index, &counters);

	record->virtual_nc_id = index;
	record->macs_count = counters.flops / 2;
	return code;
}

static void read_nc_counters(struct call *call, const void *message)
{
	Nrt__ReadNcCountersResponse response = NRT__READ_NC_COUNTERS_RESPONSE__INIT;
	const Nrt__ReadNcCountersRequest *request = message;
	Nrt__NcCounters record = NRT__NC_COUNTERS__INIT;

	response.nc_counters = &record;
	reply(call, &response, fill_core(&record, request->vnc_id));
}

static void read_nc_time_in_use(struct call *call, const void *message)
{
	Nrt__ReadNcTimeInUseResponse response = NRT__READ_NC_TIME_IN_USE_RESPONSE__INIT;
	const Nrt__ReadNcTimeInUseRequest *request = message;
	Nrt__NcTimeInUse record = NRT__NC_TIME_IN_USE__INIT;
	struct drm_vneuron_counters counters;
	int code = read_core(request->vnc_id, &counters);

	record.virtual_nc_id = request->vnc_id;
	record.time_in_use = counters.busy_ns / 1000;
	response.nc_time_in_use = &record;
	reply(call, &response, code);
}

static Nrt__NmgrCounters daemon_counters(struct scratch *scratch)
{
	Nrt__NmgrCounters record = NRT__NMGR_COUNTERS__INIT;

	scratch_repeat(scratch, &record, infer_status_counts, nrt__infer_status_counts,
		       TALLIED_STATUSES);
	for (size_t i = 0; i < record.n_infer_status_counts; i++) {
		record.infer_status_counts[i]->infer_status = i;
		record.infer_status_counts[i]->count = tally.statuses[i];
	}
	scratch_repeat(scratch, &record, infer_error_subtype_count, nrt__infer_error_subtype_count,
		       TALLIED_SUBTYPES);
	for (size_t i = 0; i < record.n_infer_error_subtype_count; i++) {
		record.infer_error_subtype_count[i]->error_subtype = i;
		record.infer_error_subtype_count[i]->count = tally.subtypes[i];
	}
	record.infer_queue_drop_count = tally.dropped;
	record.infer_count = tally.inferences;
	record.model_start_count = tally.starts;
	record.model_stop_count = tally.stops;
	record.model_load_count = tally.loads;
	record.model_unload_count = tally.unloads;
	record.neff_size_bytes_max = (u64)tally.model_sizes.max;
	record.neff_num_ncs_max = tally.loads > 0;
	return record;
}

static void read_inference_counters(struct call *call, const void *request)
{
	Nrt__ReadInferenceCountersResponse response = NRT__READ_INFERENCE_COUNTERS_RESPONSE__INIT;
	struct scratch scratch = {};
	Nrt__NmgrCounters record = daemon_counters(&scratch);

	response.nmgr_counters = &record;
	scratch_reply(&scratch, call, &response, 0);
}

static void add_memory(Nrt__MemoryCounters *record, const u64 *memory)
{
	for (u32 use = 0; use < VNEURON_MAX_USES; use++) {
		if (vneuron_use_is_device_memory(use))
			record->mem_used_infa_0 += memory[use];
		else
			record->mem_used_host += memory[use];
	}
}

/* The daemon holds every core of the device, so no other client has memory there. */
static int fill_memory(Nrt__MemoryCounters *record, const struct device *device)
{
	static struct drm_vneuron_client_info clients[VNEURON_MAX_CLIENTS];
	int count = vneuron_query(devices.machine, device->position, VNEURON_QUERY_CLIENTS, clients,
				  sizeof(*clients), ARRAY_SIZE(clients));

	record->infa_id = device->info.index;
	for (int i = 0; i < min_t(int, count, ARRAY_SIZE(clients)); i++)
		for (u32 core = 0; core < device->info.core_count; core++)
			add_memory(record, clients[i].memory[core]);
	return status_of(count);
}

static void read_all_counters(struct call *call, const void *request)
{
	Nrt__ReadAllCountersResponse response = NRT__READ_ALL_COUNTERS_RESPONSE__INIT;
	Nrt__SystemCounters system = NRT__SYSTEM_COUNTERS__INIT;
	struct scratch scratch = {};
	Nrt__NmgrCounters own = daemon_counters(&scratch);
	int code = 0;

	scratch_repeat(&scratch, &response, nc_counters, nrt__nc_counters, devices.core_count);
	for (size_t i = 0; i < response.n_nc_counters && !code; i++)
		code = fill_core(response.nc_counters[i], i);
	scratch_repeat(&scratch, &system, memory_counters, nrt__memory_counters, devices.count);
	for (size_t i = 0; i < system.n_memory_counters && !code; i++)
		code = fill_memory(system.memory_counters[i], &devices.at[i]);
	system.num_logs_error = log_count(LOG_ERR);
	system.num_logs_warning = log_count(LOG_WARNING);
	response.nmgr_counters = &own;
	response.system_counters = &system;
	scratch_reply(&scratch, call, &response, code);
}

static void fill_metric(struct scratch *scratch, Nrt__Metric *metric, const struct spread *spread)
{
	Nrt__Aggregate *aggregate = scratch_alloc(scratch, sizeof(*aggregate));

	if (!aggregate || spread->count < 1 ||
	    !scratch_repeat(scratch, metric, data, nrt__metric_data, 1))
		return;
	nrt__aggregate__init(aggregate);
	aggregate->min = spread->min;
	aggregate->max = spread->max;
	aggregate->count = spread->count;
	aggregate->sum = spread->sum;
	metric->data[0]->ts_nanos_since_epoch = vn_clock_ns(CLOCK_REALTIME);
	metric->data[0]->value_case = NRT__METRIC_DATA__VALUE_VALUE_AGG;
	metric->data[0]->value_agg = aggregate;
}

static void read_all_metrics(struct call *call, const void *request)
{
	static const struct {
		Nrt__MetricType type;
		const struct spread *spread;
	} metrics[] = {
		{ NRT__METRIC_TYPE__NMGR_METRIC_INFER_LATENCY, &tally.latencies },
		{ NRT__METRIC_TYPE__NMGR_METRIC_INFER_ON_INFA_LATENCY, &tally.device_latencies },
		{ NRT__METRIC_TYPE__NMGR_METRIC_MODEL_LOAD_LATENCY, &tally.load_latencies },
		{ NRT__METRIC_TYPE__NMGR_METRIC_MODEL_SIZE, &tally.model_sizes },
	};
	Nrt__ReadAllMetricsResponse response = NRT__READ_ALL_METRICS_RESPONSE__INIT;
	struct scratch scratch = {};

	scratch_repeat(&scratch, &response, nmgr_metrics, nrt__metric, ARRAY_SIZE(metrics));
	for (size_t i = 0; i < response.n_nmgr_metrics; i++) {
		response.nmgr_metrics[i]->metric_type = metrics[i].type;
		fill_metric(&scratch, response.nmgr_metrics[i], metrics[i].spread);
	}
	scratch_reply(&scratch, call, &response, 0);
}

static int fill_hardware(Nrt__HwCounters *record, struct device *device)
{
	u32 first = (device - devices.at) * device->info.core_count;
	int code = 0;

	record->bdf = device->info.address;
	record->device_index = device->info.index;
	for (u32 core = first; core < first + device->info.core_count && !code; core++) {
		struct drm_vneuron_counters counters;

		code = read_core(core, &counters);
		record->mem_ecc_corr += counters.faults[VNEURON_FAULT_CORRECTED_MEMORY];
		record->mem_ecc_uncorr += counters.faults[VNEURON_FAULT_UNCORRECTED_MEMORY];
	}
	return code;
}

static void get_hw_counters(struct call *call, const void *message)
{
	Nrt__GetHwCountersResponse response = NRT__GET_HW_COUNTERS_RESPONSE__INIT;
	const Nrt__GetHwCountersRequest *request = message;
	Nrt__HwCounters record = NRT__HW_COUNTERS__INIT;

	for (struct device *device = devices.at; device < devices.at + devices.count; device++) {
		if (request->device_case == NRT__GET_HW_COUNTERS_REQUEST__DEVICE_BDF ?
			    strcasecmp(request->bdf, device->info.address) != 0 :
			    request->device_id != device->info.index)
			continue;
		response.counters = &record;
		reply(call, &response, fill_hardware(&record, device));
		return;
	}
	reply_status(call,
		     refuse(INVALID, "this daemon has no such device; see get_all_hw_counters"));
}

static void get_all_hw_counters(struct call *call, const void *request)
{
	Nrt__GetAllHwCountersResponse response = NRT__GET_ALL_HW_COUNTERS_RESPONSE__INIT;
	struct scratch scratch = {};
	int code = 0;

	scratch_repeat(&scratch, &response, counters, nrt__hw_counters, devices.count);
	for (size_t i = 0; i < response.n_counters && !code; i++)
		code = fill_hardware(response.counters[i], &devices.at[i]);
	scratch_reply(&scratch, call, &response, code);
}

static void set_static_transfer_adjustment(struct call *call, const void *request)
{
	reply_status(call, refuse(FAIL, "a virtual device has no transfers to adjust"));
}

const struct method counter_methods[] = {
	NMGR("read_nc_counters", .request = read_nc_counters),
	NMGR("read_nc_time_in_use", .request = read_nc_time_in_use),
	NMGR("read_inference_counters", .request = read_inference_counters),
	NMGR("read_all_counters", .request = read_all_counters),
	NMGR("read_all_metrics", .request = read_all_metrics),
	NMGR("get_hw_counters", .request = get_hw_counters),
	NMGR("get_all_hw_counters", .request = get_all_hw_counters),
	NMGR("set_static_transfer_adjustment", .request = set_static_transfer_adjustment),
	{},
};
