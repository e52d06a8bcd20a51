// SPDX-License-Identifier: MIT
/* A model's inputs and outputs, in AWS's terms. */
#include <stdlib.h>
#include <string.h>

#include "libnrt/model.h"
#include "nrt/nrt_experimental.h"

static nrt_dtype_t dtype_of(const struct vneuron_port *port)
{
	static const nrt_dtype_t dtypes[] = {
		[VNEURON_DTYPE_FLOAT32] = NRT_DTYPE_FLOAT32,
		[VNEURON_DTYPE_FLOAT16] = NRT_DTYPE_FLOAT16,
		[VNEURON_DTYPE_BFLOAT16] = NRT_DTYPE_BFLOAT16,
		[VNEURON_DTYPE_INT8] = NRT_DTYPE_INT8,
		[VNEURON_DTYPE_UINT8] = NRT_DTYPE_UINT8,
		[VNEURON_DTYPE_INT32] = NRT_DTYPE_INT32,
		[VNEURON_DTYPE_INT64] = NRT_DTYPE_INT64,
		[VNEURON_DTYPE_BOOL] = NRT_DTYPE_UINT8,
	};

	return port->dtype < ARRAY_SIZE(dtypes) ? dtypes[port->dtype] : NRT_DTYPE_UNKNOWN;
}

static NRT_STATUS describe_port(const struct vneuron_port *port, nrt_tensor_usage_t usage,
				nrt_tensor_info_t *info)
{
	/* A name that was cut short would be of no use in a tensor set. */
	if (strlen(port->name) >= sizeof(info->name))
		return vn_fail(
			NRT_INVALID,
			"the name '%.40s...' has more than the %zu bytes that this interface "
			"holds; shorten it in the ONNX model",
			port->name, sizeof(info->name) - 1);
	/* One more, so that a scalar's shape is not NULL. */
	info->shape = calloc(port->rank + 1, sizeof(*info->shape));
	if (!info->shape)
		return rt_out_of_memory();
	memcpy(info->shape, port->shape, port->rank * sizeof(*info->shape));
	memcpy(info->name, port->name, strlen(port->name) + 1);
	info->usage = usage;
	info->size = port->size;
	info->dtype = dtype_of(port);
	info->ndim = port->rank;
	return NRT_SUCCESS;
}

static void free_array(nrt_tensor_info_array_t *array)
{
	for (u64 i = 0; i < array->tensor_count; i++)
		free(array->tensor_array[i].shape);
	free(array);
}

static NRT_STATUS describe(const struct vneuron_model *model, nrt_tensor_info_array_t **result)
{
	unsigned int inputs = vneuron_model_port_count(model, VNEURON_INPUT);
	unsigned int outputs = vneuron_model_port_count(model, VNEURON_OUTPUT);
	NRT_STATUS status = NRT_SUCCESS;
	nrt_tensor_info_array_t *array;

	if (!result)
		return rt_null("the place for the array");
	array = calloc(1, sizeof(*array) + (inputs + outputs) * sizeof(*array->tensor_array));
	if (!array)
		return rt_out_of_memory();
	array->tensor_count = inputs + outputs;

	for (unsigned int i = 0; i < inputs && !status; i++)
		status = describe_port(vneuron_model_port(model, VNEURON_INPUT, i),
				       NRT_TENSOR_USAGE_INPUT, &array->tensor_array[i]);
	for (unsigned int i = 0; i < outputs && !status; i++)
		status = describe_port(vneuron_model_port(model, VNEURON_OUTPUT, i),
				       NRT_TENSOR_USAGE_OUTPUT, &array->tensor_array[inputs + i]);
	if (status)
		free_array(array);
	else
		*result = array;
	return status;
}

NRT_STATUS nrt_get_model_tensor_info(nrt_model_t *handle, nrt_tensor_info_array_t **info)
{
	return rt_report(rt_with_model(model, handle, describe(model->replicas[0], info)));
}

NRT_STATUS nrt_free_model_tensor_info(nrt_tensor_info_array_t *info)
{
	if (!info)
		return rt_report(rt_null("the array"));
	free_array(info);
	return NRT_SUCCESS;
}
