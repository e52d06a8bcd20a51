// SPDX-License-Identifier: MIT
/* One inference. It allocates nothing, and holds no lock while the model runs. */
#include "libnrt/model.h"
#include "libnrt/tensor_set.h"

/* Puts the set's tensors in the order of the model's ports. */
static NRT_STATUS bind_set(const struct rt_model *model, enum vneuron_direction direction,
			   const nrt_tensor_set_t *set, struct vneuron_tensor **tensors)
{
	const char *role = direction == VNEURON_INPUT ? "input" : "output";
	const struct vneuron_port *port;

	if (!set)
		return rt_null(direction == VNEURON_INPUT ? "the input set" : "the output set");
	for (unsigned int i = 0; (port = vneuron_model_port(model->loaded, direction, i)); i++) {
		const struct nrt_tensor *tensor = rt_set_find(set, port->name, i);
		NRT_STATUS status;

		if (!tensor) {
			vn_error_set("%s '%s' is missing; add a tensor of %llu bytes under that "
				     "name. The %s set holds ",
				     role, port->name, (u64)port->size, role);
			rt_set_append_names(set);
			return NRT_INVALID;
		}
		status = rt_tensor_check(tensor, model->epoch);
		if (status)
			return vn_fail_at(status, "%s '%s'", role, port->name);
		tensors[i] = tensor->storage;
	}
	return NRT_SUCCESS;
}

static NRT_STATUS execute(const struct rt_model *model, const nrt_tensor_set_t *input_set,
			  const nrt_tensor_set_t *output_set)
{
	struct vneuron_tensor *inputs[VNEURON_MAX_SLOTS];
	struct vneuron_tensor **outputs = inputs +
					  vneuron_model_port_count(model->loaded, VNEURON_INPUT);
	NRT_STATUS status = bind_set(model, VNEURON_INPUT, input_set, inputs);

	if (!status)
		status = bind_set(model, VNEURON_OUTPUT, output_set, outputs);
	if (status)
		return status;
	status = rt_status(vneuron_run(model->loaded, inputs, outputs, NULL));
	/* To libvneuron, a close by another thread looks like a lost device. */
	return status == NRT_HW_ERROR ? rt_check() ?: status : status;
}

NRT_STATUS nrt_execute(nrt_model_t *handle, const nrt_tensor_set_t *inputs,
		       nrt_tensor_set_t *outputs)
{
	struct rt_model *model;
	NRT_STATUS status = rt_model_get(handle, &model);

	if (status)
		return rt_report(status);
	status = rt_report(execute(model, inputs, outputs));
	rt_model_put(model);
	return status;
}
