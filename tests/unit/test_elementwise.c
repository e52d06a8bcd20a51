// SPDX-License-Identifier: MIT
#include <float.h>
#include <math.h>

#include "reference.h"

#define F32 VNEURON_DTYPE_FLOAT32

static const u32 integer_functions[] = {
	VNEURON_FN_IDENTITY,
	VNEURON_FN_NEG,
	VNEURON_FN_ABS,
	VNEURON_FN_ADD,
	VNEURON_FN_SUB,
	VNEURON_FN_MUL,
	VNEURON_FN_DIV,
	VNEURON_FN_MIN,
	VNEURON_FN_MAX,
	VNEURON_FN_EQUAL,
	VNEURON_FN_LESS,
	VNEURON_FN_LESS_EQUAL,
	VNEURON_FN_SELECT,
	VNEURON_FN_POW,
	VNEURON_FN_REMAINDER,
	/* The rest take no floats. */
	VNEURON_FN_AND,
	VNEURON_FN_OR,
	VNEURON_FN_XOR,
	VNEURON_FN_SHIFT_LEFT,
	VNEURON_FN_SHIFT_RIGHT,
};

#define SHARED_FUNCTIONS (ARRAY_SIZE(integer_functions) - 5)

static const u32 float_only_functions[] = {
	VNEURON_FN_CLIP,	VNEURON_FN_SQRT,       VNEURON_FN_EXP,	      VNEURON_FN_LOG,
	VNEURON_FN_TANH,	VNEURON_FN_SIGMOID,    VNEURON_FN_ERF,	      VNEURON_FN_GELU,
	VNEURON_FN_FLOOR,	VNEURON_FN_ROUND,      VNEURON_FN_SIN,	      VNEURON_FN_COS,
	VNEURON_FN_ATAN,	VNEURON_FN_EXPM1,      VNEURON_FN_LOG1P,      VNEURON_FN_SILU,
	VNEURON_FN_GELU_TANH,	VNEURON_FN_HARD_SWISH, VNEURON_FN_LEAKY_RELU, VNEURON_FN_TO_FLOAT16,
	VNEURON_FN_TO_BFLOAT16,
};

#define FUNCTIONS (SHARED_FUNCTIONS + ARRAY_SIZE(float_only_functions))

static const struct shape shapes[] = {
	{ { 1 } },
	{ { 7 } },
	{ { 8 } },
	{ { 1025 } },
	{ { 3, 1, 9 } },
	{ { 97, 89 } },
	{ { 2, 3, 2, 1, 3, 5 } },
};

static u32 function_at(size_t index)
{
	size_t shared = SHARED_FUNCTIONS;

	return index < shared ? integer_functions[index] : float_only_functions[index - shared];
}

/* A few units in the last place, and whatever is lost next to the subnormals. */
static double tolerance_for(u32 function, double expected)
{
	/* Its negative tail is only accurate next to 1, as in the defining formula. */
	double floor = function == VNEURON_FN_GELU || function == VNEURON_FN_GELU_TANH ?
			       FLT_EPSILON :
			       2 * FLT_MIN;

	/* As in a * sigmoid(a), which is 0 once the sigmoid is subnormal. */
	if (function == VNEURON_FN_SILU)
		floor = 100 * FLT_MIN;

	return 4 * FLT_EPSILON * fabs(expected) + floor;
}

static void check_floats(struct rig *rig, const struct vn_kernels *kernels)
{
	u32 function = rig->insn.function;

	rig_run(rig, kernels);
	for (u64 i = 0; i < rig->tensors[DST].count; i++) {
		double b = rig->slots[SRC1] ? *rig_float(rig, SRC1, i) : 0;
		double c = rig->slots[SRC2] ? (double)rig_integer(rig, SRC2, i) : 0;
		double expected = reference_function(function, *rig_float(rig, SRC0, i), b, c);

		rig_expect(rig, i, expected, tolerance_for(function, expected));
	}
	rig_fini(rig);
}

START_TEST(floats_in_any_layout)
{
	struct rig rig;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for_each_layout(round) {
			build_elementwise(&rig, function_at(_i), F32, F32, shapes[i], round);
			check_floats(&rig, tested_set());
		}
	}
}
END_TEST

START_TEST(floats_of_every_magnitude)
{
	const u32 count = 60001;
	struct rig rig;

	build_elementwise(&rig, function_at(_i), F32, F32, SHAPE(count), false);
	for (u32 i = 0; i < count; i++) {
		/* Most fall where the approximations have their seams and limits. */
		int exponent = i % 4 ? (int)random_below(8) : (int)random_below(228) - 100;

		*rig_float(&rig, SRC0, i) = ldexpf(random_float(), exponent);
		if (rig.slots[SRC1])
			*rig_float(&rig, SRC1, i) *= 8;
	}
	check_floats(&rig, tested_set());
}
END_TEST

START_TEST(every_pair_of_special_floats)
{
	static const float special[] = {
		0.0f,	  -0.0f,   1,	     -1,       2,	  -2,	3,	 -3,
		0.5f,	  -0.5f,   88.7f,    88.8f,    -87,	  -104, 0x1p24f, FLT_MIN,
		-FLT_MIN, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN,	-NAN,
	};
	const u32 count = ARRAY_SIZE(special);
	struct rig rig;

	build_elementwise(&rig, function_at(_i), F32, F32, SHAPE(count * count), false);
	for (u32 i = 0; i < count * count; i++) {
		*rig_float(&rig, SRC0, i) = special[i / count];
		if (rig.slots[SRC1])
			*rig_float(&rig, SRC1, i) = special[i % count];
	}
	check_floats(&rig, tested_set());
}
END_TEST

static float of_three(u32 function, float a, float b, float c)
{
	if (function == VNEURON_FN_AFFINE)
		return fminf(fmaxf(a * b + c, CLIP_LOW), CLIP_HIGH);
	return function == VNEURON_FN_QUANTIZE ? nearbyintf(a / b) + c : a * (b - c);
}

START_TEST(functions_of_three_round_each_of_their_steps)
{
	u32 function = VNEURON_FN_AFFINE + _i;
	struct rig rig;

	for_each_layout(round) {
		build_elementwise(&rig, function, F32, F32, SHAPE(3, 41, 37), round);
		rig_run(&rig, tested_set());
		for (u64 i = 0; i < rig.tensors[DST].count; i++)
			rig_expect(&rig, i,
				   of_three(function, *rig_float(&rig, SRC0, i),
					    *rig_float(&rig, SRC1, i), *rig_float(&rig, SRC2, i)),
				   0);
		rig_fini(&rig);
	}
}
END_TEST

START_TEST(a_rotation_rounds_each_of_its_steps)
{
	struct rig rig;

	for_each_layout(round) {
		build_elementwise(&rig, VNEURON_FN_ROTATE, F32, F32, SHAPE(3, 2, 37), round);
		rig_run(&rig, tested_set());
		for (u64 i = 0; i < rig.tensors[DST].count; i++)
			rig_expect(&rig, i,
				   *rig_float(&rig, SRC0, i) * *rig_float(&rig, SRC1, i) +
					   *rig_float(&rig, SRC2, i) * *rig_float(&rig, SRC3, i),
				   0);
		rig_fini(&rig);
	}
}
END_TEST

START_TEST(subnormals_count_as_zero)
{
	struct rig rig;

	build_elementwise(&rig, VNEURON_FN_MUL, F32, F32, SHAPE(2), false);
	*rig_float(&rig, SRC0, 0) = FLT_MIN / 2;
	*rig_float(&rig, SRC1, 0) = 0x1p100f;
	*rig_float(&rig, SRC0, 1) = FLT_MIN;
	*rig_float(&rig, SRC1, 1) = 0.5f;
	rig_run(&rig, tested_set());
	rig_expect(&rig, 0, 0, 0);
	rig_expect(&rig, 1, 0, 0);
	rig_fini(&rig);
}
END_TEST

START_TEST(crossed_clip_bounds_give_the_upper)
{
	struct rig rig;

	build_elementwise(&rig, VNEURON_FN_CLIP, F32, F32, SHAPE(11), false);
	rig.insn.param.scalars = (struct vneuron_scalars){ bits_of(0.5f), bits_of(-0.5f) };
	rig_run(&rig, tested_set());
	for (u32 i = 0; i < 11; i++)
		rig_expect(&rig, i, -0.5, 0);
	rig_fini(&rig);
}
END_TEST

static void check_integers(struct rig *rig)
{
	rig_run(rig, tested_set());
	for (u64 i = 0; i < rig->tensors[DST].count; i++) {
		s64 a = rig_integer(rig, SRC0, i);
		s64 b = rig->slots[SRC1] ? rig_integer(rig, SRC1, i) : 0;
		s64 c = rig->slots[SRC2] ? rig_integer(rig, SRC2, i) : 0;
		s64 expected = wrap_to(rig->insn.dst.dtype,
				       reference_integer(rig->insn.function, a, b, c));

		expect(rig_integer(rig, DST, i) == expected, "type %u: %lld and %lld give %lld",
		       rig->insn.dst.dtype, a, b, rig_integer(rig, DST, i));
	}
	rig_fini(rig);
}

START_TEST(integers_are_total)
{
	static const s64 special[] = {
		0,	 1,	  -1, 2, -7, 127, -128, 255, S32_MAX, S32_MIN, (1LL << 53) + 1,
		S64_MAX, S64_MIN,
	};
	const u32 count = ARRAY_SIZE(special), function = integer_functions[_i];
	struct rig rig;

	for (u32 dtype = VNEURON_DTYPE_INT8; dtype <= VNEURON_DTYPE_BOOL; dtype++) {
		build_elementwise(&rig, function, dtype, dtype, SHAPE(count * count), false);
		for (u32 i = 0; i < count * count; i++) {
			rig_set_integer(&rig, SRC0, i, special[i / count]);
			if (rig.slots[SRC1])
				rig_set_integer(&rig, SRC1, i, special[i % count]);
		}
		check_integers(&rig);

		for_each_layout(round) {
			build_elementwise(&rig, function, dtype, dtype, SHAPE(3, 1031), round);
			check_integers(&rig);
		}
	}
}
END_TEST

START_TEST(float_functions_are_refused_on_integers)
{
	struct vn_step step;
	struct rig rig;

	build_elementwise(&rig, float_only_functions[_i], F32, VNEURON_DTYPE_INT32, SHAPE(3),
			  false);
	ck_assert_int_eq(rig_prepare(&rig, &step), VNEURON_REJECT_FUNCTION);
	rig_fini(&rig);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, functions_of_three_round_each_of_their_steps, 0, 3);
	tcase_add_loop_test(tests, floats_in_any_layout, 0, FUNCTIONS);
	tcase_add_loop_test(tests, floats_of_every_magnitude, 0, FUNCTIONS);
	tcase_add_loop_test(tests, every_pair_of_special_floats, 0, FUNCTIONS);
	tcase_add_test(tests, a_rotation_rounds_each_of_its_steps);
	tcase_add_test(tests, subnormals_count_as_zero);
	tcase_add_test(tests, crossed_clip_bounds_give_the_upper);
	tcase_add_loop_test(tests, integers_are_total, 0, ARRAY_SIZE(integer_functions));
	tcase_add_loop_test(tests, float_functions_are_refused_on_integers, 0,
			    ARRAY_SIZE(float_only_functions));
}
