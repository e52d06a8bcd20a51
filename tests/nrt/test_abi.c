// SPDX-License-Identifier: MIT
/* The numbers and offsets that programs built against AWS's 2.30 headers rely on. */
#include <nrt/nrt_profile.h>
#include <nrt/nrt_version.h>

#include "harness.h"

/* clang-format off */
#define VALUE(name, value) { #name, name, value }
#define OFFSET(type, field, offset) VALUE(offsetof(type, field), offset)
/* clang-format on */

struct value {
	const char *name;
	long actual, expected;
};

static const struct value statuses[] = {
	VALUE(NRT_SUCCESS, 0),
	VALUE(NRT_FAILURE, 1),
	VALUE(NRT_INVALID, 2),
	VALUE(NRT_INVALID_HANDLE, 3),
	VALUE(NRT_RESOURCE, 4),
	VALUE(NRT_TIMEOUT, 5),
	VALUE(NRT_HW_ERROR, 6),
	VALUE(NRT_QUEUE_FULL, 7),
	VALUE(NRT_LOAD_NOT_ENOUGH_NC, 9),
	VALUE(NRT_UNSUPPORTED_NEFF_VERSION, 10),
	VALUE(NRT_FAIL_HOST_MEM_ALLOC, 11),
	VALUE(NRT_UNINITIALIZED, 13),
	VALUE(NRT_CLOSED, 14),
	VALUE(NRT_QUEUE_EMPTY, 15),
	VALUE(NRT_EXEC_UNIT_UNRECOVERABLE, 101),
	VALUE(NRT_EXEC_BAD_INPUT, 1002),
	VALUE(NRT_EXEC_COMPLETED_WITH_NUM_ERR, 1003),
	VALUE(NRT_EXEC_COMPLETED_WITH_ERR, 1004),
	VALUE(NRT_EXEC_NC_BUSY, 1005),
	VALUE(NRT_EXEC_OOB, 1006),
	VALUE(NRT_COLL_PENDING, 1100),
	VALUE(NRT_EXEC_HW_ERR_COLLECTIVES, 1200),
	VALUE(NRT_EXEC_HW_ERR_HBM_UE, 1201),
	VALUE(NRT_EXEC_HW_ERR_NC_UE, 1202),
	VALUE(NRT_EXEC_HW_ERR_DMA_ABORT, 1203),
	VALUE(NRT_EXEC_SW_NQ_OVERFLOW, 1204),
	VALUE(NRT_EXEC_HW_ERR_REPAIRABLE_HBM_UE, 1205),
	VALUE(NRT_NETWORK_PROXY_FAILURE, 1206),
};

static const struct value constants[] = {
	VALUE(NRT_MAJOR_VERSION, 2),
	VALUE(NRT_MINOR_VERSION, 0),
	VALUE(NRT_TENSOR_NAME_MAX, 256),
	VALUE(NRT_FRAMEWORK_TYPE_INVALID, 0),
	VALUE(NRT_FRAMEWORK_TYPE_NO_FW, 1),
	VALUE(NRT_FRAMEWORK_TYPE_TENSORFLOW, 2),
	VALUE(NRT_FRAMEWORK_TYPE_PYTORCH, 3),
	VALUE(NRT_FRAMEWORK_TYPE_MXNET, 4),
	VALUE(NRT_FRAMEWORK_TYPE_PRECHECK, 5),
	VALUE(NRT_TENSOR_PLACEMENT_DEVICE, 0),
	VALUE(NRT_TENSOR_PLACEMENT_HOST, 1),
	VALUE(NRT_TENSOR_PLACEMENT_VIRTUAL, 2),
	VALUE(NRT_TENSOR_USAGE_INPUT, 0),
	VALUE(NRT_TENSOR_USAGE_OUTPUT, 1),
	VALUE(NRT_DTYPE_UNKNOWN, 0),
	VALUE(NRT_DTYPE_INVALID, 0),
	VALUE(NRT_DTYPE_UINT64, 1),
	VALUE(NRT_DTYPE_INT8, 2),
	VALUE(NRT_DTYPE_UINT8, 3),
	VALUE(NRT_DTYPE_INT16, 4),
	VALUE(NRT_DTYPE_UINT16, 5),
	VALUE(NRT_DTYPE_BFLOAT16, 6),
	VALUE(NRT_DTYPE_FLOAT16, 7),
	VALUE(NRT_DTYPE_INT32, 8),
	VALUE(NRT_DTYPE_UINT32, 9),
	VALUE(NRT_DTYPE_FLOAT32, 10),
	VALUE(NRT_DTYPE_FP32R, 11),
	VALUE(NRT_DTYPE_INT64, 12),
	VALUE(NRT_DTYPE_FP8_E3, 13),
	VALUE(NRT_DTYPE_FP8_E4, 14),
	VALUE(NRT_DTYPE_FP8_E5, 15),
	VALUE(NRT_PINNED_MALLOC, 0),
	VALUE(NRT_PINNED_HUGEPAGE_2M, 1),
	VALUE(NRT_PINNED_HUGEPAGE_1G, 2),
	VALUE(NRT_INSPECT_DEVICE_PROFILE_MODE_SESSION, 2),
	VALUE(NRT_INSTANCE_INF1, 1),
	VALUE(NRT_INSTANCE_TRN1, 2),
	VALUE(NRT_INSTANCE_TRN1N, 3),
	VALUE(NRT_INSTANCE_INF2, 4),
	VALUE(NRT_INSTANCE_TRN3PDS98, 15),
	VALUE(NRT_INSTANCE_SIZE_1XL, 0),
	VALUE(NRT_INSTANCE_SIZE_24XL, 5),
	VALUE(NRT_INSTANCE_SIZE_3XL, 8),
	VALUE(NRT_INSTANCE_SIZE_UNKNOWN, 9),
};

static const struct value layouts[] = {
	VALUE(sizeof(NRT_STATUS), 4),
	VALUE(sizeof(nrt_tensor_info_t), 296),
	OFFSET(nrt_tensor_info_t, name, 0),
	OFFSET(nrt_tensor_info_t, usage, 256),
	OFFSET(nrt_tensor_info_t, size, 264),
	OFFSET(nrt_tensor_info_t, dtype, 272),
	OFFSET(nrt_tensor_info_t, shape, 280),
	OFFSET(nrt_tensor_info_t, ndim, 288),
	VALUE(sizeof(nrt_tensor_info_array_t), 8),
	OFFSET(nrt_tensor_info_array_t, tensor_count, 0),
	OFFSET(nrt_tensor_info_array_t, tensor_array, 8),
	VALUE(sizeof(nrt_version_t), 224),
	OFFSET(nrt_version_t, rt_maintenance, 24),
	OFFSET(nrt_version_t, rt_detail, 32),
	OFFSET(nrt_version_t, git_hash, 160),
	VALUE(sizeof(nrt_vnc_memory_stats_t), 16),
	OFFSET(nrt_vnc_memory_stats_t, bytes_limit, 8),
	VALUE(sizeof(nrt_instance_info_t), 32),
	OFFSET(nrt_instance_info_t, size, 4),
	OFFSET(nrt_instance_info_t, arch_name, 8),
	OFFSET(nrt_instance_info_t, device_revision, 24),
	VALUE(sizeof(nrt_model_info_t), 4),
	VALUE(sizeof(nrt_tensor_batch_op_t), 24),
	OFFSET(nrt_tensor_batch_op_t, size, 8),
	OFFSET(nrt_tensor_batch_op_t, buffer, 16),
	VALUE(sizeof(nrt_tensor_batch_t), 24),
	OFFSET(nrt_tensor_batch_t, ops, 8),
	OFFSET(nrt_tensor_batch_t, num_ops, 16),
};

static void check_values(const struct value *values, size_t count)
{
	for (const struct value *value = values; value < values + count; value++)
		ck_assert_msg(value->actual == value->expected, "%s is %ld, not %ld", value->name,
			      value->actual, value->expected);
}

START_TEST(numbers_are_those_of_aws)
{
	check_values(statuses, ARRAY_SIZE(statuses));
	check_values(constants, ARRAY_SIZE(constants));
}

START_TEST(structures_are_laid_out_like_those_of_aws)
{
	check_values(layouts, ARRAY_SIZE(layouts));
}

START_TEST(statuses_have_names)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		ck_assert_str_eq(nrt_get_status_as_str(statuses[i].expected), statuses[i].name);
	ck_assert_str_eq(nrt_get_status_as_str(8), "UNKNOWN");
}

START_TEST(a_shorter_structure_is_not_overrun)
{
	nrt_instance_info_t instance = { .arch_name = "untouched" };
	nrt_version_t version = { .rt_detail = "untouched" };

	OK(nrt_get_instance_info(&instance, offsetof(nrt_instance_info_t, arch_name)));
	ck_assert_uint_ne(instance.family, NRT_INSTANCE_UNKNOWN);
	ck_assert_str_eq(instance.arch_name, "untouched");
	OK(nrt_get_version(&version, offsetof(nrt_version_t, rt_detail)));
	ck_assert(version.rt_major == 2 && version.rt_minor == 30);
	ck_assert_str_eq(version.rt_detail, "untouched");
	OK(nrt_get_version(&version, sizeof(version)));
	ck_assert_str_eq(version.rt_detail, "vneuron " VNEURON_VERSION " (virtual devices)");
	FAILS(nrt_get_version(&version, 0), NRT_INVALID, "sizeof");
	FAILS(nrt_get_version(NULL, sizeof(version)), NRT_INVALID, "NULL");
	FAILS(nrt_get_total_nc_count(NULL), NRT_INVALID, "NULL");
}

void add_abi_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "abi", false);

	tcase_add_test(tests, numbers_are_those_of_aws);
	tcase_add_test(tests, structures_are_laid_out_like_those_of_aws);
	tcase_add_test(tests, statuses_have_names);
	tcase_add_test(tests, a_shorter_structure_is_not_overrun);
}
