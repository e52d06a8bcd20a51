// SPDX-License-Identifier: MIT
/* Collectives on tensors, from the host. */
#include <stdlib.h>
#include <string.h>

#include "libnrt/rank.h"
#include "libnrt/tensor.h"
#include "libnrt/units.h"

struct side {
	size_t count;
	struct nrt_tensor **tensors;
};

struct nrt_cc_context {
	struct rt_request request;
	struct rt_rank *rank;
	struct vneuron_collective collective; /* but for its memory */
	u32 element_size;
	struct side inputs;
	struct side outputs;
	u32 group[];
};

static const struct {
	u8 dtype;
	u8 size;
} types[] = {
	[NRT_DTYPE_UINT64] = { VNEURON_HOST_UINT64, 8 },
	[NRT_DTYPE_INT8] = { VNEURON_DTYPE_INT8, 1 },
	[NRT_DTYPE_UINT8] = { VNEURON_DTYPE_UINT8, 1 },
	[NRT_DTYPE_INT16] = { VNEURON_HOST_INT16, 2 },
	[NRT_DTYPE_UINT16] = { VNEURON_HOST_UINT16, 2 },
	[NRT_DTYPE_BFLOAT16] = { VNEURON_DTYPE_BFLOAT16, 2 },
	[NRT_DTYPE_FLOAT16] = { VNEURON_DTYPE_FLOAT16, 2 },
	[NRT_DTYPE_INT32] = { VNEURON_DTYPE_INT32, 4 },
	[NRT_DTYPE_UINT32] = { VNEURON_HOST_UINT32, 4 },
	[NRT_DTYPE_FLOAT32] = { VNEURON_DTYPE_FLOAT32, 4 },
	[NRT_DTYPE_FP32R] = { VNEURON_DTYPE_FLOAT32, 4 },
	[NRT_DTYPE_INT64] = { VNEURON_DTYPE_INT64, 8 },
	[NRT_DTYPE_FP8_E3] = { VNEURON_HOST_FLOAT8, 1 },
	[NRT_DTYPE_FP8_E4] = { VNEURON_HOST_FLOAT8, 1 },
	[NRT_DTYPE_FP8_E5] = { VNEURON_HOST_FLOAT8, 1 },
};

static size_t size_of(const struct side *side, size_t index)
{
	return vneuron_tensor_size(side->tensors[index]->storage);
}

static void *data_of(const struct side *side, size_t index)
{
	return vneuron_tensor_data(side->tensors[index]->storage);
}

/* The side that has one block in each tensor. */
static const struct side *lesser_side(const struct nrt_cc_context *context)
{
	return context->collective.kind == VNEURON_ALL_GATHER ? &context->inputs :
								&context->outputs;
}

static NRT_STATUS run_one(const struct nrt_cc_context *context, size_t index, const void *input,
			  void *output)
{
	struct vneuron_collective collective = context->collective;

	collective.count = size_of(lesser_side(context), index) / context->element_size;
	collective.input = input;
	collective.output = output;
	return rt_rank_run(context->rank, collective);
}

/* With a tensor for each rank on one side. */
static NRT_STATUS run_in_parts(const struct nrt_cc_context *context)
{
	const struct side *inputs = &context->inputs, *outputs = &context->outputs;
	size_t block = size_of(lesser_side(context), 0);
	char *whole = malloc(block * context->collective.group_size + 1);
	NRT_STATUS status;

	if (!whole)
		return rt_out_of_memory();
	for (size_t i = 0; i < inputs->count; i++)
		memcpy(whole + i * block, data_of(inputs, i), block);
	status = run_one(context, 0, whole, whole);
	for (size_t i = 0; i < outputs->count && !status; i++)
		memcpy(data_of(outputs, i), whole + i * block, block);
	free(whole);
	return status;
}

static NRT_STATUS run(struct rt_request *request)
{
	const struct nrt_cc_context *context = container_of(request, struct nrt_cc_context,
							    request);
	const struct side *inputs = &context->inputs, *outputs = &context->outputs;
	NRT_STATUS status = NRT_SUCCESS;

	if (inputs->count != outputs->count)
		status = run_in_parts(context);
	for (size_t i = 0; inputs->count == outputs->count && i < inputs->count && !status; i++)
		status = run_one(context, i, data_of(inputs, i), data_of(outputs, i));
	return rt_report_as("nrta_cc_schedule", status);
}

static void release_side(const struct side *side)
{
	for (size_t i = 0; i < side->count; i++)
		nrt_tensor_free(&side->tensors[i]);
	free(side->tensors);
}

static void release(struct rt_request *request)
{
	struct nrt_cc_context *context = container_of(request, struct nrt_cc_context, request);

	release_side(&context->inputs);
	release_side(&context->outputs);
	rt_rank_put(context->rank);
	free(context);
}

static NRT_STATUS hold_side(const struct rt_runtime *runtime, const nrt_tensor_list_t *list,
			    struct side *side)
{
	if (!list || !list->tensors || !list->num_tensors)
		return vn_fail(NRT_INVALID,
			       "a list of tensors is NULL or empty; give each side one");
	side->tensors = calloc(list->num_tensors, sizeof(void *));
	if (!side->tensors)
		return rt_out_of_memory();
	for (side->count = 0; side->count < list->num_tensors; side->count++) {
		const struct nrt_tensor *tensor = list->tensors[side->count];
		NRT_STATUS status = rt_tensor_check_range(tensor, runtime->epoch, 0, 0) ?:
					    rt_tensor_hold(runtime, tensor, 0,
							   vneuron_tensor_size(tensor->storage),
							   &side->tensors[side->count]);

		if (status)
			return status;
	}
	return NRT_SUCCESS;
}

static NRT_STATUS check_sizes(const struct nrt_cc_context *context)
{
	const struct side *lesser = lesser_side(context);
	const struct side *greater = lesser == &context->inputs ? &context->outputs :
								  &context->inputs;
	size_t blocks = context->collective.kind == VNEURON_ALL_REDUCE ?
				1 :
				context->collective.group_size;
	bool in_parts = lesser->count != greater->count;

	if (in_parts && (lesser->count != 1 || greater->count != blocks))
		return vn_fail(NRT_INVALID,
			       "%zu inputs do not go with %zu outputs; give equally many",
			       context->inputs.count, context->outputs.count);
	for (size_t i = 0; i < greater->count; i++) {
		size_t block = size_of(lesser, in_parts ? 0 : i),
		       needed = block * (in_parts ? 1 : blocks);

		if (block % context->element_size)
			return vn_fail(
				NRT_INVALID,
				"%zu bytes are no whole number of %u-byte elements; check the type",
				block, context->element_size);
		if (size_of(greater, i) != needed)
			return vn_fail(
				NRT_INVALID,
				"tensor '%s' has %zu bytes, where the other side's %zu call for %zu; pass one of that size",
				greater->tensors[i]->name, size_of(greater, i), block, needed);
	}
	return NRT_SUCCESS;
}

static NRT_STATUS describe(struct nrt_cc_context *context, nrt_dtype_t dtype,
			   nrt_op_type_t reduction, nrt_cc_op_type_t kind)
{
	static const u32 kinds[] = { VNEURON_ALL_GATHER, VNEURON_ALL_REDUCE,
				     VNEURON_REDUCE_SCATTER };
	static const u32 functions[] = { VNEURON_FN_ADD, 0, VNEURON_FN_MAX, VNEURON_FN_MIN };
	struct vneuron_collective *collective = &context->collective;

	if ((unsigned int)kind >= ARRAY_SIZE(kinds))
		return vn_fail(NRT_INVALID, "there is no collective %d; pass an nrt_cc_op_type_t",
			       kind);
	if ((unsigned int)dtype >= ARRAY_SIZE(types) || !types[dtype].size)
		return vn_fail(NRT_INVALID, "there is no type %d; pass an nrt_dtype_t", dtype);
	collective->kind = kinds[kind];
	collective->dtype = types[dtype].dtype;
	context->element_size = types[dtype].size;
	if (kind == NRT_CC_ALLGATHER)
		return NRT_SUCCESS;
	if ((unsigned int)reduction >= ARRAY_SIZE(functions) || !functions[reduction])
		return vn_fail(NRT_INVALID,
			       "reduction %d is not supported; pass NRT_OP_ADD, _MAX or _MIN",
			       reduction);
	collective->function = functions[reduction];
	return NRT_SUCCESS;
}

static NRT_STATUS create(const nrt_cc_comm_t *comm, struct nrt_cc_context **result)
{
	struct nrt_cc_context *context;

	if (!comm || !comm->replica_group)
		return rt_null("the group");
	if (comm->rank_n > VNEURON_MAX_RANKS || comm->rank >= comm->rank_n ||
	    comm->replica_group[comm->rank] != comm->ctx_device_id)
		return vn_fail(
			NRT_INVALID,
			"place %u of the group of %u does not hold rank %u; set rank to its place",
			comm->rank, comm->rank_n, comm->ctx_device_id);
	*result = context = calloc(1, sizeof(*context) + comm->rank_n * sizeof(*context->group));
	if (!context)
		return rt_out_of_memory();
	context->request = (struct rt_request){ run, release };
	context->collective.group = memcpy(context->group, comm->replica_group,
					   comm->rank_n * sizeof(u32));
	context->collective.group_size = comm->rank_n;
	return NRT_SUCCESS;
}

static NRT_STATUS bind_context(const struct rt_runtime *runtime, struct nrt_cc_context *context,
			       const nrt_cc_comm_t *comm, const nrt_tensor_list_t *inputs,
			       const nrt_tensor_list_t *outputs)
{
	NRT_STATUS status = rt_rank_get(runtime, comm->vnc, comm->ctx_device_id,
					comm->ctx_device_count, &context->rank);

	if (!status)
		status = hold_side(runtime, inputs, &context->inputs);
	if (!status)
		status = hold_side(runtime, outputs, &context->outputs);
	return status ?: check_sizes(context);
}

NRT_STATUS nrta_cc_prepare(nrt_cc_comm_t *comm, nrt_tensor_list_t *inputs,
			   nrt_tensor_list_t *outputs, nrt_dtype_t dtype, nrt_op_type_t reduction,
			   nrt_cc_op_type_t kind, nrt_cc_context_t **result)
{
	struct nrt_cc_context *context;
	NRT_STATUS status = result ? create(comm, &context) : rt_null("the place for the context");

	if (status)
		return rt_report(status);
	status = describe(context, dtype, reduction, kind) ?:
			 rt_with(runtime, bind_context(runtime, context, comm, inputs, outputs));
	if (status)
		release(&context->request);
	else
		*result = context;
	return rt_report(status);
}
RT_ALSO_VERSION_3(nrta_cc_prepare);

NRT_STATUS nrta_cc_schedule(nrt_cc_context_t **context, int queue, NRT_STATUS *result,
			    nrta_seq_t *sequence)
{
	struct rt_order order = { .unit = NRTA_XU_COLLECTIVES, queue, result, sequence };
	NRT_STATUS status;

	if (!context || !*context)
		return rt_report(rt_null("the context"));
	order.core = (*context)->rank->core;
	status = rt_with(runtime, rt_schedule(runtime, order, &(*context)->request));
	if (!status)
		*context = NULL;
	return rt_report(status);
}
RT_ALSO_VERSION_3(nrta_cc_schedule);
