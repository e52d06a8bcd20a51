// SPDX-License-Identifier: MIT
#include "libnrt/run.h"

#include "libnrt/events.h"
#include "libnrt/inspect.h"

static atomic64_t traced_executions;

static unsigned int first_core_of(const struct rt_model *model, unsigned int replica)
{
	return model->first_core + replica * model->stages;
}

/* @spans is NULL if the device gave up, and they would pass for a fast execution. */
static void record(const struct rt_model *model, unsigned int replica, u64 start_ns,
		   NRT_STATUS status, const struct vneuron_span *spans)
{
	struct rt_event event = {
		.type = RT_EVENT_EXECUTE,
		.core = first_core_of(model, replica),
		.start_ns = start_ns,
		.model = model->handle,
		.execution = atomic64_add_return(1, &traced_executions),
		.status = status,
		.name = vneuron_model_name(model->replicas[replica]),
	};

	rt_event_end(&event);
	event.type = RT_EVENT_RUNNING;
	for (unsigned int stage = 0; spans && stage < model->stages; stage++, event.core++) {
		event.start_ns = spans[stage].start_ns;
		event.end_ns = spans[stage].end_ns;
		event.device_core = model->cores[replica * model->stages + stage];
		if (event.end_ns)
			rt_event_add(&event);
	}
}

NRT_STATUS rt_run(struct rt_model *model, unsigned int replica,
		  struct vneuron_tensor *const *inputs, struct vneuron_tensor *const *outputs,
		  struct vneuron_tensor *const *states)
{
	struct drm_vneuron_completion completion = {};
	struct vneuron_span spans[VNEURON_MAX_STAGES];
	bool inspected = READ_ONCE(rt_inspecting);
	NRT_STATUS status;
	u64 start_ns;

	if (inspected)
		rt_inspect_before(model);
	start_ns = rt_event_start();
	status = rt_status(vneuron_run_timed(model->replicas[replica], inputs, outputs, states,
					     &completion, start_ns ? spans : NULL));
	if (start_ns)
		record(model, replica, start_ns, status, completion.status ? NULL : spans);
	if (inspected)
		rt_inspect_after(model, status);
	if (!status)
		rt_log(RT_TRACE, "nrt_execute", "model %p ran on core %u for %llu ns",
		       (void *)model->handle, first_core_of(model, replica), completion.device_ns);
	return status;
}
