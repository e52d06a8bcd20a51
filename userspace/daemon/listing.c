// SPDX-License-Identifier: MIT
/* The list of models, which AWS's protocol lacks. */
#include "daemon/methods.h"
#include "daemon/model.h"
#include "daemon/scratch.h"
#include "protocol/vneuron_models.pb-c.h"

static void fill_tensors(Vneuron__Tensor **tensors, size_t count, const struct model *model,
			 enum vneuron_direction direction)
{
	for (size_t i = 0; i < count; i++) {
		const struct vneuron_port *port = vneuron_model_port(model->loaded, direction, i);

		tensors[i]->name = (ProtobufCBinaryData){ strlen(port->name), (u8 *)port->name };
		tensors[i]->dtype = (char *)vn_dtype_name(port->dtype);
		tensors[i]->n_shape = port->rank;
		tensors[i]->shape = (u32 *)port->shape;
		tensors[i]->size = port->size;
	}
}

static void add_tensors(struct scratch *scratch, Vneuron__ModelInfo *info,
			const struct model *model)
{
	scratch_repeat(scratch, info, inputs, vneuron__tensor,
		       vneuron_model_port_count(model->loaded, VNEURON_INPUT));
	fill_tensors(info->inputs, info->n_inputs, model, VNEURON_INPUT);
	scratch_repeat(scratch, info, outputs, vneuron__tensor,
		       vneuron_model_port_count(model->loaded, VNEURON_OUTPUT));
	fill_tensors(info->outputs, info->n_outputs, model, VNEURON_OUTPUT);
}

static void fill_model(struct scratch *scratch, Vneuron__ModelInfo *info, const struct model *model)
{
	static const Vneuron__ModelInfo__State states[] = {
		[MODEL_STANDBY] = VNEURON__MODEL_INFO__STATE__STANDBY,
		[MODEL_READY] = VNEURON__MODEL_INFO__STATE__READY,
		[MODEL_FAILED] = VNEURON__MODEL_INFO__STATE__FAILED,
	};
	/* A string that is not UTF-8 would make clients reject the whole list. */
	const size_t name_size = VN_ESCAPED_SIZE(255);
	struct vn_text *uuid = scratch_alloc(scratch, sizeof(*uuid));

	info->name = scratch_alloc(scratch, name_size);
	if (!info->name || !uuid)
		return;
	vn_escape(info->name, name_size, vneuron_model_name(model->loaded));
	*uuid = vn_uuid_text(vneuron_model_uuid(model->loaded));
	info->uuid = uuid->s;
	info->id = model->id;
	info->state = states[model->state];
	info->group = model->group->id;
	info->device = model->core->device->info.index;
	info->core = model->core->local;
	info->group_core_count = model->group->core_count;
}

static void list(struct call *call, const void *message)
{
	Vneuron__ListResponse response = VNEURON__LIST_RESPONSE__INIT;
	const Vneuron__ListRequest *request = message;
	const struct model *chosen[MAX_MODELS], *model;
	struct scratch scratch = {};
	size_t count = 0;

	TAILQ_FOREACH(model, &models, link)
		if (model->state != MODEL_LOADING && may_touch(call->peer->uid, &model->owner) &&
		    (!request->id || request->id == model->id))
			chosen[count++] = model;
	scratch_repeat(&scratch, &response, models, vneuron__model_info, count);
	for (size_t i = 0; i < response.n_models; i++) {
		fill_model(&scratch, response.models[i], chosen[i]);
		if (request->id)
			add_tensors(&scratch, response.models[i], chosen[i]);
	}
	scratch_reply(&scratch, call, &response, 0);
}

const struct method listing_methods[] = {
	{ &vneuron__models__descriptor, "List", .request = list },
	{},
};
