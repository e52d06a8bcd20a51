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
	for (unsigned int i = 0; (port = vneuron_model_port(model->replicas[0], direction, i));
	     i++) {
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

static NRT_STATUS execute_on(struct rt_model *model, unsigned int index,
			     const nrt_tensor_set_t *input_set, const nrt_tensor_set_t *output_set)
{
	struct vneuron_model *replica = model->replicas[index];
	struct vneuron_tensor *inputs[VNEURON_MAX_SLOTS];
	struct vneuron_tensor **outputs = inputs + vneuron_model_port_count(replica, VNEURON_INPUT);
	NRT_STATUS status = bind_set(model, VNEURON_INPUT, input_set, inputs);
	struct drm_vneuron_completion completion = {};

	if (!status)
		status = bind_set(model, VNEURON_OUTPUT, output_set, outputs);
	if (status) {
		vneuron_report(model->machine, model->cores[index], VNEURON_EVENT_BAD_INPUT);
		return status;
	}
	status = rt_status(vneuron_run(replica, inputs, outputs, &completion));
	if (!status)
		rt_log(RT_TRACE, "nrt_execute", "model %p ran on core %u for %llu ns",
		       (void *)model->handle, model->first_core + index, completion.device_ns);
	/* To libvneuron, a close by another thread looks like a lost device. */
	return status == NRT_HW_ERROR ? rt_blame_close(status) : status;
}

static NRT_STATUS execute(struct rt_model *model, const nrt_tensor_set_t *inputs,
			  const nrt_tensor_set_t *outputs)
{
	unsigned int index = vneuron_replicas_take(model->choice);
	NRT_STATUS status = execute_on(model, index, inputs, outputs);

	vneuron_replicas_give(model->choice, index,
			      status && vneuron_model_is_broken(model->replicas[index]));
	return status;
}

NRT_STATUS nrt_execute(nrt_model_t *handle, const nrt_tensor_set_t *inputs,
		       nrt_tensor_set_t *outputs)
{
	return rt_report(rt_with_model(model, handle, execute(model, inputs, outputs)));
}

static NRT_STATUS repeat(struct rt_model *model, const nrt_tensor_set_t *inputs,
			 const nrt_tensor_set_t *outputs, int count)
{
	if (count < 1)
		return vn_fail(NRT_INVALID, "a model cannot run %d times; pass 1", count);
	if (count > 1)
		return rt_unsupported("a .vneff does not say which outputs feed which inputs; call "
				      "nrt_execute() in a loop");
	return execute(model, inputs, outputs);
}

NRT_STATUS nrt_execute_repeat(nrt_model_t *handle, const nrt_tensor_set_t *inputs,
			      nrt_tensor_set_t *outputs, int count)
{
	return rt_report(rt_with_model(model, handle, repeat(model, inputs, outputs, count)));
}
