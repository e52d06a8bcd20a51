// SPDX-License-Identifier: MIT
/* Loading and unloading, and what a model says of its tensors. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "model/format.h"

static u64 loads_on(unsigned int core)
{
	return counters_of(core).program_loads;
}

START_TEST(a_model_goes_on_the_core_asked_for)
{
	struct vn_blob file = subtraction_model();
	u64 before = loads_on(1);
	nrt_model_t *model;

	OK(nrt_load(file.data, file.size, 1, 1, &model));
	OK(nrt_load(file.data, file.size, 1, -1, &model));
	ck_assert_uint_eq(loads_on(1), before + 2);
	free(file.data);
}

static u32 core_of(const nrt_model_t *model)
{
	nrt_model_info_t info;
	size_t size;

	OK(nrt_get_model_info(model, &info, sizeof(info), &size));
	ck_assert_uint_eq(size, sizeof(info));
	return info.vnc;
}

START_TEST(the_runtime_picks_the_core_with_the_fewest_models)
{
	nrt_model_t *first = load(subtraction_model(), 0);
	u64 before = loads_on(1);
	nrt_model_t *model;

	FAILS(nrt_load("", 0, -1, -1, &model), NRT_INVALID, "empty");
	ck_assert_uint_eq(core_of(load(subtraction_model(), -1)), 1);
	ck_assert_uint_eq(loads_on(1), before + 1);
	ck_assert_uint_eq(core_of(load(subtraction_model(), -1)), 2);
	OK(nrt_unload(first));
	ck_assert_uint_eq(core_of(load(subtraction_model(), -1)), 0);
}

START_TEST(replicas_share_the_executions)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	struct vn_blob file = subtraction_model();
	nrt_model_t *model;
	u32 counts[3];
	u64 before[4];

	for (int core = 0; core < 4; core++)
		before[core] = counters_of(core).executions[VNEURON_STATUS_OK];
	load(subtraction_model(), 0);
	OK(nrt_load(file.data, file.size, -1, 3, &model));
	ck_assert_uint_eq(core_of(model), 1);
	OK(nrt_get_model_nc_count(model, &counts[0]));
	OK(nrt_get_model_vnc_count(model, &counts[1]));
	OK(nrt_get_model_instance_count(model, &counts[2]));
	ck_assert(counts[0] == 3 && counts[1] == 3 && counts[2] == 3);

	for (int seed = 0; seed < 6; seed++)
		OK(call_run(&call, model, seed));
	for (int core = 0; core < 4; core++)
		ck_assert_uint_eq(counters_of(core).executions[VNEURON_STATUS_OK] - before[core],
				  core ? 2 : 0);
	call_free(&call);
	free(file.data);
}

START_TEST(a_core_runs_many_models)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrt_model_t *models[64];

	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		models[i] = load(subtraction_model(), 0);
	for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
		OK(call_run(&call, models[i], i));
		OK(nrt_unload(models[i]));
	}
	ck_assert_uint_eq(device_memory_used(), 0);
	call_free(&call);
}

START_TEST(a_world_of_one_needs_no_address_and_a_repeat_needs_state)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	struct vn_blob file = subtraction_model();
	nrt_model_t *model;
	float result;

	FAILS(nrt_load_collectives(file.data, file.size, 0, 1, 0, 2, &model), NRT_INVALID,
	      "NEURON_RT_ROOT_COMM_ID is not set");
	FAILS(nrt_load_collectives(file.data, file.size, 0, 1, 1, 1, &model), NRT_INVALID,
	      "no rank 1");
	OK(nrt_load_collectives(file.data, file.size, 0, 1, 0, 1, &model));
	FAILS(nrt_execute_repeat(model, call.inputs, call.outputs, 2), NRT_FAILURE,
	      "not supported");
	FAILS(nrt_execute_repeat(model, call.inputs, call.outputs, 0), NRT_INVALID, "0 times");
	OK(nrt_tensor_write(call.b, &(float){ 5 }, 0, sizeof(float)));
	OK(nrt_execute_repeat(model, call.inputs, call.outputs, 1));
	OK(nrt_tensor_read(call.difference, &result, 0, sizeof(result)));
	ck_assert_float_eq(result, -5);
	call_free(&call);
	free(file.data);
}

START_TEST(load_refuses_bad_arguments)
{
	int cores = (int)vneuron_core_count(observer());
	struct vn_blob file = subtraction_model();
	nrt_model_t *model = NULL;

	FAILS(nrt_load(NULL, file.size, 0, 1, &model), NRT_INVALID, "buffer is NULL");
	FAILS(nrt_load(file.data, file.size, 0, 1, NULL), NRT_INVALID, "handle is NULL");
	FAILS(nrt_load(file.data, file.size, -2, 1, &model), NRT_INVALID, "pass -1");
	FAILS(nrt_load(file.data, file.size, 0, 0, &model), NRT_INVALID, "pass -1");
	FAILS(nrt_load(file.data, file.size, cores, -1, &model), NRT_LOAD_NOT_ENOUGH_NC,
	      "holds cores 0 to");
	FAILS(nrt_load(file.data, file.size, 1, cores, &model), NRT_LOAD_NOT_ENOUGH_NC,
	      "from core 1");
	FAILS(nrt_load(file.data, file.size, INT32_MAX, INT32_MAX, &model), NRT_LOAD_NOT_ENOUGH_NC,
	      "holds cores 0 to");
	ck_assert_ptr_null(model);
	OK(nrt_load(file.data, file.size, 0, cores, &model));
	free(file.data);
}

START_TEST(load_refuses_bad_files)
{
	u64 aws_neff[256] = { 2, 1024, 1024, 2 };
	struct vn_blob file = subtraction_model();
	nrt_model_t *model = NULL;

	FAILS(nrt_load(file.data, 0, 0, 1, &model), NRT_INVALID, "empty");
	FAILS(nrt_load(file.data, file.size - 1, 0, 1, &model), NRT_INVALID, "truncated");
	((u8 *)file.data)[file.size / 2] ^= 1;
	FAILS(nrt_load(file.data, file.size, 0, 1, &model), NRT_INVALID, "damaged");
	((struct vneff_prefix *)file.data)->version++;
	FAILS(nrt_load(file.data, file.size, 0, 1, &model), NRT_UNSUPPORTED_NEFF_VERSION,
	      "format version");
	FAILS(nrt_load(aws_neff, sizeof(aws_neff), 0, 1, &model), NRT_UNSUPPORTED_NEFF_VERSION,
	      "AWS's Neuron compiler");
	ck_assert_ptr_null(model);
	free(file.data);
}

START_TEST(a_model_that_does_not_fit_leaves_nothing_behind)
{
	struct vn_blob file = idle_model("x", VNEURON_DTYPE_INT8, 1ULL << 40);
	nrt_model_t *model;

	FAILS(nrt_load(file.data, file.size, 0, 1, &model), NRT_RESOURCE, "cannot allocate");
	ck_assert_uint_eq(device_memory_used(), 0);
	free(file.data);
}

START_TEST(unload_gives_the_memory_back)
{
	nrt_model_t *model = load(idle_model("x", VNEURON_DTYPE_INT8, 1 << 20), 0);

	ck_assert_uint_ge(device_memory_used(), 1 << 20);
	OK(nrt_unload(model));
	ck_assert_uint_eq(device_memory_used(), 0);
}

START_TEST(bad_handles_are_refused)
{
	nrt_model_t *stale = load(subtraction_model(), 0), *model;
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrt_model_t *handles[] = { NULL, stale, (nrt_model_t *)8, (nrt_model_t *)call.a };
	nrt_tensor_info_array_t *info;

	OK(nrt_unload(stale));
	model = load(subtraction_model(), 0);
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		FAILS(call_run(&call, handles[i], 1), NRT_INVALID_HANDLE, "nrt_load()");
		FAILS(nrt_get_model_tensor_info(handles[i], &info), NRT_INVALID_HANDLE,
		      "nrt_load()");
		FAILS(nrt_unload(handles[i]), NRT_INVALID_HANDLE, "nrt_load()");
	}
	OK(call_run(&call, model, 1));
	call_free(&call);
}

START_TEST(tensor_info_outlasts_the_model_and_the_runtime)
{
	static const char *const names[] = { "a", "b", "difference" };
	nrt_model_t *model = load(subtraction_model(), 0);
	nrt_tensor_info_array_t *array;

	FAILS(nrt_get_model_tensor_info(model, NULL), NRT_INVALID, "NULL");
	FAILS(nrt_free_model_tensor_info(NULL), NRT_INVALID, "NULL");
	OK(nrt_get_model_tensor_info(model, &array));
	OK(nrt_unload(model));
	nrt_close();

	ck_assert_uint_eq(array->tensor_count, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const nrt_tensor_info_t *info = &array->tensor_array[i];

		ck_assert_str_eq(info->name, names[i]);
		ck_assert_int_eq(info->usage,
				 i < 2 ? NRT_TENSOR_USAGE_INPUT : NRT_TENSOR_USAGE_OUTPUT);
		ck_assert_uint_eq(info->size, OPERAND_SIZE);
		ck_assert_uint_eq(info->ndim, 2);
		ck_assert_uint_eq(info->shape[0], 2);
		ck_assert_uint_eq(info->shape[1], 3);
	}
	OK(nrt_free_model_tensor_info(array));
}

START_TEST(tensor_info_has_the_types_of_aws)
{
	static const u32 types[][3] = {
		{ VNEURON_DTYPE_FLOAT32, NRT_DTYPE_FLOAT32, 4 },
		{ VNEURON_DTYPE_FLOAT16, NRT_DTYPE_FLOAT16, 2 },
		{ VNEURON_DTYPE_BFLOAT16, NRT_DTYPE_BFLOAT16, 2 },
		{ VNEURON_DTYPE_INT8, NRT_DTYPE_INT8, 1 },
		{ VNEURON_DTYPE_UINT8, NRT_DTYPE_UINT8, 1 },
		{ VNEURON_DTYPE_INT32, NRT_DTYPE_INT32, 4 },
		{ VNEURON_DTYPE_INT64, NRT_DTYPE_INT64, 8 },
		{ VNEURON_DTYPE_BOOL, NRT_DTYPE_UINT8, 1 },
	};
	nrt_tensor_info_array_t *array;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		OK(nrt_get_model_tensor_info(load(idle_model("x", types[i][0], 0), 0), &array));
		ck_assert_uint_eq(array->tensor_array[0].dtype, types[i][1]);
		ck_assert_uint_eq(array->tensor_array[0].size, types[i][2]);
		ck_assert_uint_eq(array->tensor_array[0].ndim, 0);
		OK(nrt_free_model_tensor_info(array));
	}
}

START_TEST(tensor_info_never_cuts_a_name_short)
{
	char name[NRT_TENSOR_NAME_MAX + 1] = {};
	nrt_tensor_info_array_t *array;
	nrt_model_t *model;

	memset(name, 'n', NRT_TENSOR_NAME_MAX);
	model = load(idle_model(name, VNEURON_DTYPE_INT8, 0), 0);
	FAILS(nrt_get_model_tensor_info(model, &array), NRT_INVALID, "shorten it");

	model = load(idle_model(name + 1, VNEURON_DTYPE_INT8, 0), 0);
	OK(nrt_get_model_tensor_info(model, &array));
	ck_assert_str_eq(array->tensor_array[0].name, name + 1);
	OK(nrt_free_model_tensor_info(array));
}

void add_model_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "model", true);

	tcase_add_test(tests, a_model_goes_on_the_core_asked_for);
	tcase_add_test(tests, the_runtime_picks_the_core_with_the_fewest_models);
	tcase_add_test(tests, replicas_share_the_executions);
	tcase_add_test(tests, a_core_runs_many_models);
	tcase_add_test(tests, a_world_of_one_needs_no_address_and_a_repeat_needs_state);
	tcase_add_test(tests, load_refuses_bad_arguments);
	tcase_add_test(tests, load_refuses_bad_files);
	tcase_add_test(tests, a_model_that_does_not_fit_leaves_nothing_behind);
	tcase_add_test(tests, unload_gives_the_memory_back);
	tcase_add_test(tests, bad_handles_are_refused);
	tcase_add_test(tests, tensor_info_outlasts_the_model_and_the_runtime);
	tcase_add_test(tests, tensor_info_has_the_types_of_aws);
	tcase_add_test(tests, tensor_info_never_cuts_a_name_short);
}
