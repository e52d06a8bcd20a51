// SPDX-License-Identifier: MIT
#include "libnrt/state.h"

#include <string.h>

#include "libnrt/tensor_set.h"
#include "nrt/nrt_vneuron.h"

static NRT_STATUS check_tensor(const struct rt_model *model, const struct vneuron_port *port,
			       const struct nrt_tensor *tensor)
{
	NRT_STATUS status = rt_tensor_check(tensor, model->epoch);

	if (!status)
		status = rt_status(vneuron_tensor_check(tensor->storage));
	if (status)
		return vn_fail_at(status, "state '%s'", port->name);
	if (vneuron_tensor_size(tensor->storage) != port->size)
		return vn_fail(
			NRT_INVALID,
			"state '%s' has %llu bytes, and its tensor %zu; pass one of that size, "
			"or leave it out of the set",
			port->name, (u64)port->size, vneuron_tensor_size(tensor->storage));
	return NRT_SUCCESS;
}

static NRT_STATUS check_set(const struct rt_model *model, enum vneuron_direction direction,
			    const nrt_tensor_set_t *set)
{
	NRT_STATUS status = NRT_SUCCESS;
	const struct vneuron_port *port;

	for (unsigned int i = 0;
	     !status && (port = vneuron_model_port(model->replicas[0], direction, i)); i++) {
		const struct nrt_tensor *tensor = rt_set_find(set, port->name, i);

		if (tensor)
			status = check_tensor(model, port, tensor);
	}
	return status;
}

static NRT_STATUS transfer(struct vneuron_model *model, enum vneuron_direction direction,
			   const nrt_tensor_set_t *set)
{
	const struct vneuron_port *port;
	int err = 0;

	for (unsigned int i = 0; !err && (port = vneuron_model_port(model, direction, i)); i++) {
		const struct nrt_tensor *tensor = rt_set_find(set, port->name, i);

		if (tensor && direction == VNEURON_STATE_INPUT)
			err = vneuron_state_write(model, i, vneuron_tensor_data(tensor->storage),
						  port->size);
		else if (tensor)
			err = vneuron_state_read(model, i, vneuron_tensor_data(tensor->storage),
						 port->size);
	}
	return rt_status(err);
}

NRT_STATUS rt_state_before(const struct rt_model *model, const nrt_tensor_set_t *inputs,
			   const nrt_tensor_set_t *outputs)
{
	NRT_STATUS status = check_set(model, VNEURON_STATE_INPUT, inputs);

	if (!status)
		status = check_set(model, VNEURON_STATE_OUTPUT, outputs);
	if (!status)
		status = transfer(model->replicas[0], VNEURON_STATE_INPUT, inputs);
	return status;
}

NRT_STATUS rt_state_after(const struct rt_model *model, const nrt_tensor_set_t *outputs)
{
	return transfer(model->replicas[0], VNEURON_STATE_OUTPUT, outputs);
}

/* Reads into @to, unless there is something to write @from. */
static NRT_STATUS access_named(struct rt_model *model, const char *name, void *to, const void *from,
			       size_t size)
{
	struct vneuron_model *replica = model->replicas[0];
	const struct vneuron_port *port;
	unsigned int index = 0;
	int err;

	if (!name)
		return rt_null("the state's name");
	while ((port = vneuron_model_port(replica, VNEURON_STATE_INPUT, index)) &&
	       strcmp(port->name, name) != 0)
		index++;
	if (!port)
		return vn_fail(
			NRT_INVALID,
			"the model has no state '%.200s'; 'vneuron inspect' lists those it has",
			name);
	pthread_mutex_lock(&model->state_lock);
	err = from ? vneuron_state_write(replica, index, from, size) :
		     vneuron_state_read(replica, index, to, size);
	pthread_mutex_unlock(&model->state_lock);
	return rt_status(err);
}

NRT_STATUS nrt_vneuron_state_read(nrt_model_t *handle, const char *name, void *data, size_t size)
{
	return rt_report(rt_with_model(model, handle, access_named(model, name, data, NULL, size)));
}

NRT_STATUS nrt_vneuron_state_write(nrt_model_t *handle, const char *name, const void *data,
				   size_t size)
{
	return rt_report(rt_with_model(model, handle, access_named(model, name, NULL, data, size)));
}

static NRT_STATUS drop(struct rt_model *model)
{
	pthread_mutex_lock(&model->state_lock);
	vneuron_state_drop(model->replicas[0]);
	pthread_mutex_unlock(&model->state_lock);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_vneuron_state_drop(nrt_model_t *handle)
{
	return rt_report(rt_with_model(model, handle, drop(model)));
}
