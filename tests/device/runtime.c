// SPDX-License-Identifier: MIT
#include "runtime.h"

#include <stdlib.h>

struct vneuron *machine;

int claim_core(unsigned int core)
{
	return vneuron_claim(machine, &core, 1);
}

void open_machine(void)
{
	assert_done(vneuron_open(&machine));
	ck_assert_msg(vneuron_device_count(machine) == DEVICES, "load with profile=" PROFILE);
}

static void set_up(void)
{
	open_machine();
	assert_done(claim_core(0));
}

void close_machine(void)
{
	vneuron_close(machine);
	machine = NULL;
}

TCase *runtime_case(const char *name)
{
	TCase *tests = tcase_create(name);

	tcase_add_checked_fixture(tests, set_up, close_machine);
	return tests;
}

struct vneuron_tensor *new_tensor(unsigned int core, enum vneuron_placement placement, size_t size)
{
	struct vneuron_tensor *tensor;

	assert_done(vneuron_tensor_alloc(machine, core, placement, size, &tensor));
	return tensor;
}

int try_load(unsigned int core, struct program program, struct vneuron_model **model)
{
	struct vn_blob file = make_vneff(program);
	int err = vneuron_model_load(machine, core, file.data, file.size, model);

	free(file.data);
	return err;
}

struct loaded load(unsigned int core, struct program program)
{
	struct loaded loaded;

	assert_done(try_load(core, program, &loaded.model));
	loaded.x = new_tensor(core, VNEURON_ON_HOST, program.slot_sizes[SLOT_INPUT]);
	loaded.y = new_tensor(core, VNEURON_ON_HOST, program.slot_sizes[SLOT_OUTPUT]);
	return loaded;
}

void unload(struct loaded *loaded)
{
	vneuron_model_unload(loaded->model);
	vneuron_tensor_free(loaded->x);
	vneuron_tensor_free(loaded->y);
}

int run(struct loaded *loaded)
{
	return vneuron_run(loaded->model, &loaded->x, &loaded->y, NULL);
}

struct vneuron_job *submit(struct loaded *loaded)
{
	struct vneuron_job *job;

	assert_done(vneuron_submit(loaded->model, &loaded->x, &loaded->y, &job));
	return job;
}

bool doubles(struct loaded *loaded, float start)
{
	fill_ramp(vneuron_tensor_data(loaded->x), LENGTH, start);
	return !run(loaded) && is_doubled_ramp(vneuron_tensor_data(loaded->y), start);
}
