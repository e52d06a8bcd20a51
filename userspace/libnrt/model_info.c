// SPDX-License-Identifier: MIT
/* Where a model runs. */
#include "libnrt/model.h"
#include "nrt/nrt_experimental.h"

static NRT_STATUS answer(uint32_t *count, uint32_t value)
{
	if (!count)
		return rt_null("the place for the count");
	*count = value;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_get_model_nc_count(const nrt_model_t *handle, uint32_t *count)
{
	return rt_report(rt_with_model(model, handle, answer(count, model->count * model->stages)));
}

NRT_STATUS nrt_get_model_vnc_count(const nrt_model_t *handle, uint32_t *count)
{
	return rt_report(rt_with_model(model, handle, answer(count, model->count * model->stages)));
}

NRT_STATUS nrt_get_model_instance_count(nrt_model_t *handle, uint32_t *count)
{
	return rt_report(rt_with_model(model, handle, answer(count, model->count)));
}

static NRT_STATUS describe(const struct rt_model *model, nrt_model_info_t *result, size_t size_in,
			   size_t *size_out)
{
	nrt_model_info_t info = { .vnc = model->first_core };

	return rt_copy_out(result, size_in, size_out, &info, sizeof(info));
}

NRT_STATUS nrt_get_model_info(const nrt_model_t *handle, nrt_model_info_t *info, size_t size_in,
			      size_t *size_out)
{
	return rt_report(rt_with_model(model, handle, describe(model, info, size_in, size_out)));
}
