// SPDX-License-Identifier: MIT
/* Reading and writing a model's state, between the jobs before the call and those after it. */
#include <string.h>

#include "common/text.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/model.h"
#include "libvneuron/walker.h"

/* With neither @to nor @from, it clears every state. */
struct access {
	struct vn_task task;
	const struct vneuron_model *model;
	void *to;
	const void *from;
	size_t size;
	int err;
};

int vn_check_own_state(const struct vneuron_model *model)
{
	if ((model->borrowed ?: model->weights)->state_count == model->file.state_count)
		return 0;
	return vn_fail(-EINVAL, "the model's state has been dropped; pass tensors for it with "
				"each execution, or load the model again");
}

static void clear(const struct vneuron_model *model)
{
	for (u32 i = 0; i < model->file.state_count; i++) {
		const struct vn_mapping *mapping = &vn_model_states(model)[i].mapping;

		if (mapping->data)
			memset(mapping->data, 0, mapping->size);
	}
}

static void access_in_turn(struct vn_task *task)
{
	struct access *access = container_of(task, struct access, task);

	access->err = vn_channel_drain(access->model->channel);
	if (access->err)
		return;
	if (access->to)
		memcpy(access->to, access->from, access->size);
	else
		clear(access->model);
}

static int take_turn(const struct vneuron_model *model, void *to, const void *from, size_t size)
{
	struct access access = { { access_in_turn, -1 }, model, to, from, size };
	int err = vn_machine_check(model->core->machine) ?: vn_check_own_state(model);

	if (err)
		return err;
	err = vn_walker_add(model->walker, &access.task, true);
	if (!err)
		err = vn_walker_await(model->walker, &access.task, VNEURON_WAIT_FOREVER);
	if (!err)
		err = access.err;
	if (err)
		return vn_diagnose(err, model->core->node, "cannot reach the model's state");
	return vn_core_check(model->core);
}

static int check_access(const struct vneuron_model *model, unsigned int index, const void *data,
			size_t size)
{
	const struct vneuron_port *port = vneuron_model_port(model, VNEURON_STATE_INPUT, index);

	if (!port)
		return vn_fail(-EINVAL,
			       "the model has %u states, and so none with the index %u; "
			       "compile it with --state",
			       model->file.state_count, index);
	if (size != port->size || (size && !data))
		return vn_fail(
			-EINVAL,
			"state '%s' has %llu bytes (%s %s), and was given %zu; pass a buffer "
			"of that size",
			port->name, (u64)port->size, vn_dtype_name(port->dtype),
			vn_shape_text(port->rank, port->shape).s, data ? size : 0);
	return 0;
}

int vneuron_state_read(struct vneuron_model *model, unsigned int index, void *data, size_t size)
{
	int err = check_access(model, index, data, size);

	if (err || !size)
		return err;
	return take_turn(model, data, vn_model_states(model)[index].mapping.data, size);
}

int vneuron_state_write(struct vneuron_model *model, unsigned int index, const void *data,
			size_t size)
{
	int err = check_access(model, index, data, size);

	if (err || !size)
		return err;
	return take_turn(model, vn_model_states(model)[index].mapping.data, data, size);
}

int vneuron_state_clear(struct vneuron_model *model)
{
	return take_turn(model, NULL, NULL, 0);
}

void vneuron_state_drop(struct vneuron_model *model)
{
	if (!vn_is_inherited(model->core->machine))
		vn_weights_drop_states(model->borrowed ?: model->weights);
}
