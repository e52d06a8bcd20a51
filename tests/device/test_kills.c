// SPDX-License-Identifier: MIT
/* SIGKILL at any moment leaves nothing held. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"
#include "faults.h"
#include "lib/random.h"

/* Each is a test with a seed of its own, which keeps it far from the limit on one test. */
#define BATCHES 10
#define EMBEDDED_KILLS 1000
#define KERNEL_KILLS 100

/* The victim announces each. The kill comes a random while after a random one. */
enum stage { OPENING, CLAIMING, LOADING, ALLOCATING, RUNNING, RELOADING, RUNNING_FOREVER, STAGES };

/* On two devices, so that a kill can fall between the two halves of a claim. */
static const unsigned int cores[] = { CORES - 1, CORES };
static struct vn_blob dense, endless;
static int progress[2];

/* Check's assertions write to a shared file, which is no place to be killed. */
static void require(bool success)
{
	if (success)
		return;
	fprintf(stderr, "the victim failed: %s\n", vneuron_error());
	_exit(1);
}

static void announce(pid_t orphan)
{
	require(write(progress[1], &orphan, sizeof(orphan)) == sizeof(orphan));
}

static pid_t fork_idler(void)
{
	pid_t child = fork();

	require(child >= 0);
	if (child)
		return child;
	for (;;)
		pause();
}

static void allocate_ports(struct loaded *loaded, unsigned int core)
{
	require(!vneuron_tensor_alloc(machine, core, VNEURON_ON_HOST,
				      vneuron_model_port(loaded->model, VNEURON_INPUT, 0)->size,
				      &loaded->x));
	require(!vneuron_tensor_alloc(machine, core, VNEURON_ON_DEVICE,
				      vneuron_model_port(loaded->model, VNEURON_OUTPUT, 0)->size,
				      &loaded->y));
}

static void work_until_killed(bool forks)
{
	struct loaded loaded;

	announce(0);
	require(!vneuron_open(&machine));
	announce(0);
	require(!vneuron_claim(machine, cores, ARRAY_SIZE(cores)));
	announce(0);
	require(!vneuron_model_load(machine, cores[0], dense.data, dense.size, &loaded.model));
	announce(0);
	allocate_ports(&loaded, cores[0]);
	announce(forks ? fork_idler() : 0);
	require(!run(&loaded));
	announce(0);
	unload(&loaded);
	require(!vneuron_model_load(machine, cores[1], endless.data, endless.size, &loaded.model));
	allocate_ports(&loaded, cores[1]);
	announce(0);
	run(&loaded);
	require(false);
}

/* Returns the victim's child, which is still alive, or 0. */
static pid_t kill_a_victim(bool forks)
{
	u32 first = forks ? RUNNING : OPENING, last = first + random_below(STAGES - first);
	/* From microseconds to milliseconds, since an emulated CPU draws the stages out. */
	u32 delay_us = random_below(8U << random_below(10));
	pid_t child, orphan = 0, announced;

	assert_ok(pipe(progress));
	child = fork();
	if (!child)
		work_until_killed(forks);
	ck_assert_int_gt(child, 0);
	close(progress[1]);
	for (u32 stage = 0; stage <= last; stage++) {
		ck_assert_int_eq(read(progress[0], &announced, sizeof(announced)),
				 sizeof(announced));
		orphan = orphan ?: announced;
	}
	usleep(delay_us);
	kill_child(child);
	close(progress[0]);
	return orphan;
}

static void assert_cores_can_be_claimed(void)
{
	assert_done(vneuron_claim(machine, cores, ARRAY_SIZE(cores)));
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		assert_done(vneuron_release(machine, cores[i]));
}

static void assert_nothing_is_listed(void)
{
	for (unsigned int device = 0; device < DEVICES; device++) {
		struct drm_vneuron_device_info info = read_device(device);

		ck_assert_uint_eq(info.claimed_cores, 0);
		ck_assert_uint_eq(info.memory_used, 0);
		ck_assert_uint_eq(info.backing_used, 0);
		ck_assert_int_eq(count_records(device, VNEURON_QUERY_CLIENTS), 1);
	}
}

START_TEST(sigkill_at_any_moment_leaves_no_core_byte_or_hugepage)
{
	u64 hugepages = free_hugepages();
	struct loaded loaded;
	int kills;

	seed_random(_i);
	open_machine();
	kills = strcmp(vneuron_backend(machine), "kernel") != 0 ? EMBEDDED_KILLS : KERNEL_KILLS;
	dense = make_vneff(dense_program());
	endless = make_vneff(endless_program());
	/* The orphans become ours, so that they can be reaped. */
	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 1));

	for (int round = 0; round < kills / BATCHES; round++) {
		pid_t orphan = kill_a_victim(round % 3 == 0);

		/* Either may be the first to notice the death. */
		if (round % 2)
			assert_cores_can_be_claimed();
		assert_nothing_is_listed();
		/* The pool is the host's, and another program may be borrowing from it. */
		await(free_hugepages() >= hugepages);
		if (orphan)
			kill_child(orphan);
	}

	assert_done(claim_core(cores[0]));
	loaded = load(cores[0], doubling_program());
	ck_assert(doubles(&loaded, 1));
	unload(&loaded);
	free(dense.data);
	free(endless.data);
}
END_TEST

TCase *kills_case(void)
{
	TCase *tests = restored_case("kills");

	tcase_add_loop_test(tests, sigkill_at_any_moment_leaves_no_core_byte_or_hugepage, 0,
			    BATCHES);
	return tests;
}
