// SPDX-License-Identifier: MIT
/* FPU sections: the caller's floating-point settings, and stopping within a tile. */
#include "build.h"

#define F32 VNEURON_DTYPE_FLOAT32

#ifdef __x86_64__
#include <xmmintrin.h>
/* Rounds up, keeps subnormals, and traps on every exception but an inexact result. */
#define HOSTILE_CONTROL (_MM_ROUND_UP | _MM_MASK_INEXACT)
#define get_control _mm_getcsr
#define set_control _mm_setcsr
#else
/* Rounds up and keeps subnormals. Few arm64 CPUs can trap. */
#define HOSTILE_CONTROL (1U << 22)
#define get_control __builtin_aarch64_get_fpcr
#define set_control __builtin_aarch64_set_fpcr
#endif

struct stopper {
	const struct vn_worker *worker;
	u32 calls;
	u32 stop_at;
	u32 control;
};

static bool must_stop(void *context)
{
	struct stopper *stopper = context;

	ck_assert_int_le(VN_SECTION_NS - stopper->worker->budget, VN_DEAREST_NS);
	stopper->control = get_control();
	return ++stopper->calls == stopper->stop_at;
}

/* An instruction whose first tile outlasts a section. */
static void build_long_tile(struct rig *rig, u32 opcode)
{
	const struct vneuron_window window = { 70, 70, 1, 1, 0 }, filter = { 15, 8, 1, 1, 0 };
	const struct epilogue epilogue = { VNEURON_FN_GELU, 0.1f };
	const struct winograd winograd = { SHAPE(1, 32, 32, 3), .tile = 4 };

	switch (opcode) {
	case VNEURON_OP_COPY:
		build_copy(rig, F32, SHAPE(8192, 1), false);
		break;
	case VNEURON_OP_ELEMENTWISE:
		build_elementwise(rig, VNEURON_FN_POW, VNEURON_DTYPE_FLOAT16, F32, SHAPE(8192, 1),
				  false);
		break;
	case VNEURON_OP_GATHER:
		build_gather(rig, F32, VNEURON_DTYPE_INT32, SHAPE(8192), 2, false);
		break;
	case VNEURON_OP_REDUCE:
		build_reduce(rig, VNEURON_FN_ADD, F32, SHAPE(200000), false);
		break;
	case VNEURON_OP_NORMALIZE:
		build_normalize(rig, VNEURON_NORM_LOG_SOFTMAX, SHAPE(40000), false);
		break;
	case VNEURON_OP_MATMUL:
		build_matmul(rig, &(struct matmul){ SHAPE(1, 1, 6, 64, 10000), PANELS, epilogue },
			     false);
		break;
	case SAMPLE_HALVES:
		build_matmul(rig,
			     &(struct matmul){ SHAPE(1, 1, 6, 64, 10000), PANELS, epilogue,
					       VNEURON_DTYPE_BFLOAT16 },
			     false);
		break;
	case SAMPLE_BLOCKS:
	case SAMPLE_BYTES:
		build_matmul(rig,
			     &(struct matmul){ SHAPE(1, 1, 6, 64, 10240),
					       BLOCKS,
					       epilogue,
					       F32,
					       { 32, 8 },
					       opcode == SAMPLE_BYTES },
			     false);
		break;
	case VNEURON_OP_ATTENTION:
	case SAMPLE_CACHE:
		build_attention(rig,
				&(struct attention){
					SHAPE(1, 1, 2, 3, 1100, 64), 64,
					opcode == SAMPLE_CACHE ? VNEURON_DTYPE_FLOAT16 : 0,
					.before = -1, .cap = 2 },
				false);
		break;
	case VNEURON_OP_CONV:
		build_conv(rig,
			   &(struct conv){ SHAPE(1, 2, 3, 1, 16, 4), { window, window }, epilogue },
			   false);
		break;
	case SAMPLE_ROUNDING:
		build_conv(rig,
			   &(struct conv){ SHAPE(1, 2, 4, 1, 16, 4),
					   { window, window },
					   epilogue,
					   VNEURON_ROUND_TO_FLOAT16 },
			   false);
		break;
	case SAMPLE_BYTE_CONV:
		build_byte_conv(rig,
				&(struct byte_conv){
					{ SHAPE(1, 2, 3, 1, 16, 4), { window, window } },
					VNEURON_DTYPE_UINT8 },
				false);
		break;
	case SAMPLE_BYTE_DEPTHWISE:
		build_byte_depthwise(rig, &(struct conv){ SHAPE(1, 8, 8, 64), { filter, filter } },
				     false);
		break;
	case VNEURON_OP_SPREAD:
		build_spread(rig, &winograd, false);
		break;
	case VNEURON_OP_COLLECT:
		build_collect(rig, &winograd, true, false);
		break;
	case VNEURON_OP_DEPTHWISE:
		build_depthwise(rig,
				&(struct conv){ SHAPE(1, 8, 8, 64), { filter, filter }, epilogue },
				false);
		break;
	case VNEURON_OP_SCATTER:
		build_scatter(rig, VNEURON_FN_ADD, F32, SHAPE(200000), 2, false);
		break;
	default:
		build_pool(rig, VNEURON_FN_ADD,
			   &(struct pool){ SHAPE(1, 1, 1, 9), { window, window } }, false);
	}
}

static int run_first_tile(struct rig *rig, const struct vn_kernels *kernels,
			  struct stopper *stopper)
{
	struct vn_worker worker = rig_worker(rig, kernels, 0);
	u32 saved = get_control(), after;
	struct vn_step step;
	int err;

	ck_assert_int_eq(rig_prepare(rig, &step), VNEURON_REJECT_NONE);
	worker.must_stop = must_stop;
	worker.context = stopper;
	stopper->worker = &worker;
	set_control(HOSTILE_CONTROL);
	err = vn_step_run(&step, &worker, 0, 1);
	after = get_control();
	set_control(saved);
	stopper->worker = NULL;

	ck_assert_uint_eq(after, HOSTILE_CONTROL);
	ck_assert_uint_eq(stopper->control, HOSTILE_CONTROL);
	return err;
}

START_TEST(a_long_tile_stops_whenever_it_is_told)
{
	struct stopper patient = {};
	struct rig rig;

	build_long_tile(&rig, _i);
	ck_assert_int_eq(run_first_tile(&rig, tested_set(), &patient), 0);
	ck_assert_uint_gt(patient.calls, 0);
	for (u32 call = 1; call <= patient.calls; call++) {
		struct stopper stopper = { .stop_at = call };

		ck_assert_int_eq(run_first_tile(&rig, tested_set(), &stopper), -EINTR);
		ck_assert_uint_eq(stopper.calls, call);
	}
	rig_fini(&rig);
}
END_TEST

START_TEST(the_callers_settings_change_no_result)
{
	struct stopper patient = {};
	struct rig rig;
	u8 *untouched, *expected;

	build_long_tile(&rig, _i);
	untouched = memcpy(allocate(rig.sizes[DST]), rig.slots[DST], rig.sizes[DST]);
	ck_assert_int_eq(rig_try(&rig, tested_set()), 0);
	expected = rig.slots[DST];
	rig.slots[DST] = untouched;
	ck_assert_int_eq(run_first_tile(&rig, tested_set(), &patient), 0);
	ck_assert(!memcmp(rig.slots[DST], expected, rig.sizes[DST]));
	free(expected);
	rig_fini(&rig);
}
END_TEST

/* A thread turns to another core only between tiles. */
START_TEST(deep_results_that_are_not_neighbours_get_a_tile_each)
{
	const struct vneuron_instruction insn = {
		.opcode = VNEURON_OP_REDUCE,
		.function = VNEURON_FN_ADD,
		.rank = 3,
		.dim = { 128, 1, VNEURON_MAX_DEPTH },
		.dst = { .dtype = VNEURON_DTYPE_FLOAT32 },
		.src[0] = { .dtype = VNEURON_DTYPE_FLOAT32, .stride = { 0, 1, 0 } },
	};
	const u64 size = sizeof(float);
	struct vn_step step;

	ck_assert_int_eq(vn_step_prepare(&step, &insn, &size, 1), VNEURON_REJECT_NONE);
	ck_assert_uint_eq(step.tiles, 128);
}
END_TEST

START_TEST(the_deepest_neighbours_share_a_tile_with_only_a_few)
{
	const struct vneuron_instruction insn = {
		.opcode = VNEURON_OP_REDUCE,
		.function = VNEURON_FN_ADD,
		.rank = 2,
		.dim = { 128, VNEURON_MAX_DEPTH },
		.dst = { .dtype = VNEURON_DTYPE_FLOAT32 },
		.src[0] = { .dtype = VNEURON_DTYPE_FLOAT32, .stride = { 1, 0 } },
	};
	const u64 size = 128 * sizeof(float);
	struct vn_step step;

	ck_assert_int_eq(vn_step_prepare(&step, &insn, &size, 1), VNEURON_REJECT_NONE);
	ck_assert_uint_eq(step.tile_rows, 8);
}
END_TEST

START_TEST(kernels_are_chosen_by_name_and_cpu)
{
#ifdef __x86_64__
	bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
	const char *middle = has_avx2 ? "avx2" : "plain";
	const char *best = __builtin_cpu_supports("avx512bw") ? "avx512" :
								vn_kernels_select("avxvnni")->name;

	ck_assert_str_eq(vn_kernels_select("avx2")->name, middle);
	ck_assert_str_eq(vn_kernels_select("avx512")->name, best);
	if (__builtin_cpu_supports("avx512vnni"))
		best = __builtin_cpu_supports("avx512bf16") ? "avx512bf16" : "avx512vnni";
#else
	const char *best = getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? "neondot" : "neon";
#endif

	ck_assert_str_eq(vn_kernels_select(NULL)->name, best);
	ck_assert_str_eq(vn_kernels_select("plain")->name, "plain");
	ck_assert_ptr_null(vn_kernels_select("avx"));
	ck_assert_ptr_null(vn_kernels_select(""));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_long_tile_stops_whenever_it_is_told, VNEURON_OP_COPY,
			    END_OF_SAMPLES);
	tcase_add_loop_test(tests, the_callers_settings_change_no_result, VNEURON_OP_COPY,
			    END_OF_SAMPLES);
	tcase_add_test(tests, deep_results_that_are_not_neighbours_get_a_tile_each);
	tcase_add_test(tests, the_deepest_neighbours_share_a_tile_with_only_a_few);
	tcase_add_test(tests, kernels_are_chosen_by_name_and_cpu);
}
