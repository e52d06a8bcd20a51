// SPDX-License-Identifier: MIT
/* The list of models, which AWS's protocol lacks. */
#include "daemon/methods.h"
#include "daemon/model.h"
#include "protocol/vneuron_models.pb-c.h"
#include "tools/shared/command.h"

static void fill_tensors(Vneuron__Tensor **tensors, size_t count, const struct model *model,
			 unsigned int bucket, enum vneuron_direction direction)
{
	for (size_t i = 0; i < count; i++) {
		const struct vneuron_port *port = vneuron_bucket_port(model->loaded, bucket,
								      direction, i);

		tensors[i]->name = (ProtobufCBinaryData){ strlen(port->name), (u8 *)port->name };
		tensors[i]->dtype = (char *)vn_dtype_name(port->dtype);
		tensors[i]->n_shape = port->rank;
		tensors[i]->shape = (u32 *)port->shape;
		tensors[i]->size = port->size;
	}
}

#define add_side(field, direction)                                                    \
	do {                                                                          \
		scratch_repeat(scratch, info, field, vneuron__tensor,                 \
			       vneuron_model_port_count(model->loaded, direction));   \
		fill_tensors(info->field, info->n_##field, model, bucket, direction); \
	} while (0)

static void add_tensors(struct scratch *scratch, Vneuron__ModelInfo *info,
			const struct model *model, unsigned int bucket)
{
	add_side(inputs, VNEURON_INPUT);
	add_side(outputs, VNEURON_OUTPUT);
	add_side(state_inputs, VNEURON_STATE_INPUT);
	add_side(state_outputs, VNEURON_STATE_OUTPUT);
}

/* False, with a message, if there is none such. */
static bool choose_bucket(const struct vneuron_model *model, const Vneuron__ListRequest *request,
			  unsigned int *bucket)
{
	struct vneuron_shape shapes[VNEURON_MAX_SLOTS];

	if (!request->n_inputs)
		return true;
	if (request->n_inputs != vneuron_model_port_count(model, VNEURON_INPUT))
		return vn_fail(false,
			       "the model does not have %zu inputs; give a shape for each, or none",
			       request->n_inputs);
	for (size_t i = 0; i < request->n_inputs; i++)
		shapes[i] = (struct vneuron_shape){ request->inputs[i]->shape,
						    request->inputs[i]->n_shape };
	return !from_runtime(vneuron_bucket_of_shapes(model, shapes, bucket));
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
	info->bucket_count = vneuron_model_bucket_count(model->loaded);
}

static void list(struct call *call, const void *message)
{
	Vneuron__ListResponse response = VNEURON__LIST_RESPONSE__INIT;
	const Vneuron__ListRequest *request = message;
	const struct model *chosen[MAX_MODELS], *model;
	struct scratch scratch = {};
	unsigned int bucket = 0;
	size_t count = 0;

	TAILQ_FOREACH(model, &models, link)
		if (model->state != MODEL_LOADING && may_touch(call->peer->uid, &model->owner) &&
		    (!request->id || request->id == model->id))
			chosen[count++] = model;
	if (request->id && count && !choose_bucket(chosen[0]->loaded, request, &bucket)) {
		call_end(call, GRPC_NOT_FOUND);
		return;
	}
	scratch_repeat(&scratch, &response, models, vneuron__model_info, count);
	for (size_t i = 0; i < response.n_models; i++) {
		fill_model(&scratch, response.models[i], chosen[i]);
		if (request->id)
			add_tensors(&scratch, response.models[i], chosen[i], bucket);
	}
	scratch_reply(&scratch, call, &response, 0);
}

const struct method listing_methods[] = {
	{ &vneuron__models__descriptor, "List", .request = list },
	{},
};
