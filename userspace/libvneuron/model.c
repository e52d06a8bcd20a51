// SPDX-License-Identifier: MIT
/* What a loaded model tells of itself, and its settings. */
#include "libvneuron/model.h"

const char *vn_model_label(const struct vneuron_model *model, u32 instruction)
{
	const struct vneff *file = &model->file;

	return instruction < file->label_count ? file->strings + file->labels[instruction] :
						 "its end";
}

const char *vneuron_model_name(const struct vneuron_model *model)
{
	return model->file.strings + model->file.info->name;
}

const uint8_t *vneuron_model_uuid(const struct vneuron_model *model)
{
	return model->file.uuid;
}

unsigned int vneuron_model_port_count(const struct vneuron_model *model,
				      enum vneuron_direction direction)
{
	switch (direction) {
	case VNEURON_INPUT:
		return model->file.info->input_count;
	case VNEURON_STATE_INPUT:
	case VNEURON_STATE_OUTPUT:
		return model->file.state_count;
	default:
		return model->file.info->output_count;
	}
}

unsigned int vneuron_model_bucket_count(const struct vneuron_model *model)
{
	return model->file.bucket_count;
}

const struct vneuron_port *vneuron_bucket_port(const struct vneuron_model *model,
					       unsigned int bucket,
					       enum vneuron_direction direction, unsigned int index)
{
	const struct vneff *file = &model->file;

	if (bucket >= file->bucket_count || index >= vneuron_model_port_count(model, direction))
		return NULL;
	switch (direction) {
	case VNEURON_INPUT:
		return vn_model_ports(model, bucket) + index;
	case VNEURON_STATE_INPUT:
		return model->ports + file->tensor_count + index;
	case VNEURON_STATE_OUTPUT:
		return model->ports + file->tensor_count + file->state_count + index;
	default:
		return vn_model_ports(model, bucket) + file->info->input_count + index;
	}
}

const struct vneuron_port *vneuron_model_port(const struct vneuron_model *model,
					      enum vneuron_direction direction, unsigned int index)
{
	return vneuron_bucket_port(model, 0, direction, index);
}

void vneuron_model_set_timeout(struct vneuron_model *model, uint32_t milliseconds)
{
	WRITE_ONCE(model->timeout_ms, milliseconds);
}

void vneuron_model_check_nan(struct vneuron_model *model, int enabled)
{
	WRITE_ONCE(model->checks_nan, enabled != 0);
}

int vneuron_model_is_broken(const struct vneuron_model *model)
{
	return READ_ONCE(model->broken);
}
