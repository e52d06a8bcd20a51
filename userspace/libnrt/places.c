// SPDX-License-Identifier: MIT
/* An execution on parts of tensors, for a framework that shares out device memory itself. */
#include "libnrt/run.h"
#include "libnrt/tensor.h"
#include "nrt/nrt_vneuron.h"

struct slices {
	struct vneuron_tensor *tensors[VNEURON_MAX_SLOTS];
	unsigned int count;
};

/* Adds one for each port in @direction. */
static NRT_STATUS cut(const struct rt_model *model, enum vneuron_direction direction,
		      const nrt_vneuron_place_t *places, struct slices *slices)
{
	const struct vneuron_port *port;

	for (unsigned int i = 0; (port = vneuron_model_port(model->replicas[0], direction, i));
	     i++) {
		const nrt_vneuron_place_t *place = &places[slices->count];
		NRT_STATUS status = rt_tensor_check_range(place->tensor, model->epoch,
							  place->offset, port->size);

		if (!status)
			status = rt_status(vneuron_tensor_slice(place->tensor->storage,
								place->offset, port->size,
								&slices->tensors[slices->count]));
		if (status)
			return vn_fail_at(status, "'%s'", port->name);
		slices->count++;
	}
	return NRT_SUCCESS;
}

static NRT_STATUS execute_at(struct rt_model *model, const nrt_vneuron_place_t *places,
			     size_t count)
{
	struct vneuron_model *replica = model->replicas[0];
	unsigned int outputs = vneuron_model_port_count(replica, VNEURON_INPUT);
	unsigned int states = outputs + vneuron_model_port_count(replica, VNEURON_OUTPUT);
	unsigned int end = states + vneuron_model_port_count(replica, VNEURON_STATE_INPUT);
	struct slices slices;
	NRT_STATUS status;

	if (model->count > 1 || vneuron_model_bucket_count(replica) > 1)
		return vn_fail(NRT_INVALID,
			       "the model has several replicas or buckets; call nrt_execute()");
	if (!places || count != end)
		return vn_fail(NRT_INVALID,
			       "the model has %u inputs, outputs and states, and was given %zu "
			       "places; pass one for each",
			       end, places ? count : 0);
	slices.count = 0;
	status = cut(model, VNEURON_INPUT, places, &slices);
	if (!status)
		status = cut(model, VNEURON_OUTPUT, places, &slices);
	if (!status)
		status = cut(model, VNEURON_STATE_INPUT, places, &slices);
	if (!status)
		status = rt_run(model, 0, slices.tensors, slices.tensors + outputs,
				slices.tensors + states);
	while (slices.count)
		vneuron_tensor_free(slices.tensors[--slices.count]);
	return status == NRT_HW_ERROR ? rt_blame_close(status) : status;
}

NRT_STATUS nrt_vneuron_execute_at(nrt_model_t *handle, const nrt_vneuron_place_t *places,
				  size_t count)
{
	return rt_report(rt_with_model(model, handle, execute_at(model, places, count)));
}
