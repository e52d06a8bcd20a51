// SPDX-License-Identifier: MIT
/* The whole path, from the compiler to a core and back: squares a matrix and checks the answer. */
#include <stdlib.h>

#include "compiler/compiler.h"
#include "tools/vneuron/doctor/doctor.h"

#define SIDE 8
#define TIMEOUT_MS 5000

/* An ONNX model in protobuf's encoding: y = MatMul(x, x) */
/* clang-format off */
static u8 square[] = {
	0x08, 8,					/* IR version */
	0x42, 2, 0x10, 17,				/* opset */
	0x3a, 45,					/* the graph: */
	0x0a, 17, 0x0a, 1, 'x', 0x0a, 1, 'x', 0x12, 1, 'y',	/* its node, */
	0x22, 6, 'M', 'a', 't', 'M', 'u', 'l',
	0x5a, 19, 0x0a, 1, 'x',				/* its input, */
	0x12, 14, 0x0a, 12, 0x08, 1,			/* which is float32 */
	0x12, 8, 0x0a, 2, 0x08, SIDE, 0x0a, 2, 0x08, SIDE,	/* and square, */
	0x62, 3, 0x0a, 1, 'y',				/* and its output */
};
/* clang-format on */

struct trial {
	struct vn_blob vneff;
	struct vneuron_model *model;
	struct vneuron_tensor *x;
	struct vneuron_tensor *y;
	unsigned int core;
};

/* Small whole numbers, so that the answer is exact. */
static void fill(float (*x)[SIDE])
{
	for (int row = 0; row < SIDE; row++)
		for (int column = 0; column < SIDE; column++)
			x[row][column] = (float)(3 * row - column);
}

static int compare(float (*x)[SIDE], float (*y)[SIDE])
{
	for (int row = 0; row < SIDE; row++) {
		for (int column = 0; column < SIDE; column++) {
			float sum = 0;

			for (int i = 0; i < SIDE; i++)
				sum += x[row][i] * x[i][column];
			if (y[row][column] != sum)
				return vn_fail(
					-EIO,
					"a product gave %g in place of %g; try VNEURON_ISA=plain, and report this",
					y[row][column], sum);
		}
	}
	return 0;
}

static int run_trial(struct vneuron *machine, struct trial *trial)
{
	const size_t size = sizeof(float[SIDE][SIDE]);
	int err = vneuron_model_load(machine, trial->core, trial->vneff.data, trial->vneff.size,
				     &trial->model);

	if (!err)
		err = vneuron_tensor_alloc(machine, trial->core, VNEURON_ON_HOST, size, &trial->x);
	if (!err)
		err = vneuron_tensor_alloc(machine, trial->core, VNEURON_ON_HOST, size, &trial->y);
	if (err)
		return from_runtime(err);
	fill(vneuron_tensor_data(trial->x));
	vneuron_model_set_timeout(trial->model, TIMEOUT_MS);
	err = from_runtime(vneuron_run(trial->model, &trial->x, &trial->y, NULL));
	if (err)
		return err;
	return compare(vneuron_tensor_data(trial->x), vneuron_tensor_data(trial->y));
}

static int compile_and_run(struct vneuron *machine, struct trial *trial)
{
	const struct vn_compile_options options = { .name = "doctor", .path = "doctor" };
	const struct vn_blob onnx = { square, sizeof(square) };
	struct vn_compiled *compiled;
	int err = vn_compile(&onnx, &options, &compiled);

	if (err)
		return err;
	err = vn_compiled_bytes(compiled, &trial->vneff);
	vn_compiled_free(compiled);
	if (!err)
		err = run_trial(machine, trial);
	free(trial->vneff.data);
	return err;
}

enum verdict check_inference(struct patient *patient)
{
	struct trial trial = {};
	int err;

	if (!patient->machine)
		return finding(VERDICT_NOTE, "not tried, since the devices do not open");
	err = from_runtime(vneuron_claim_any(patient->machine, &trial.core));
	if (err == -EBUSY)
		return finding(VERDICT_NOTE, "not tried, since %s", vneuron_error());
	if (!err)
		err = compile_and_run(patient->machine, &trial);
	vneuron_tensor_free(trial.x);
	vneuron_tensor_free(trial.y);
	vneuron_model_unload(trial.model);
	if (err)
		return VERDICT_FAIL;
	return finding(VERDICT_OK, "core %u gave the right answer, with %s", trial.core,
		       patient->device.isa);
}
