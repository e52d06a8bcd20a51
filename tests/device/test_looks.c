// SPDX-License-Identifier: MIT
/* Which thread computes, when one only looks whether its job has ended. */
#include "chip/client.h"
#include "libvneuron/machine.h"
#include "runtime.h"

#define ROUNDS 1000

static const struct vn_kernels *real_kernels;
static _Thread_local unsigned int calls_here;

static void counting_map(const struct vn_map *map, long first_row, long end_row)
{
	calls_here++;
	real_kernels->map(map, first_row, end_row);
}

START_TEST(a_wait_of_no_time_computes_nothing)
{
	struct vn_pool *pool = &machine->nodes[0].client->account.device->machine->pool;
	static struct vn_kernels counting;
	struct loaded loaded;
	int err;

	real_kernels = pool->kernels;
	counting = *real_kernels;
	counting.map = counting_map;
	pool->kernels = &counting;
	loaded = load(0, doubling_program());

	for (int round = 0; round < ROUNDS; round++) {
		struct vneuron_job *job = submit(&loaded);

		do {
			err = vneuron_wait(job, 0, NULL);
		} while (err == -EAGAIN);
		assert_done(err);
	}
	ck_assert_uint_eq(calls_here, 0);

	/* Any other wait does, unless the pool's threads get there first. */
	await(doubles(&loaded, 1) && calls_here);
	unload(&loaded);
}
END_TEST

TCase *looks_case(void)
{
	TCase *tests = runtime_case("looks");

	tcase_add_test(tests, a_wait_of_no_time_computes_nothing);
	return tests;
}
