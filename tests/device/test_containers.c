// SPDX-License-Identifier: MIT
/* What a process sees from namespaces of its own. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "module.h"
#include "runtime.h"

#define GIVEN_DEVICE 2

/* None of them tells the truth about the device's number. */
static const char *const names[] = { "/dev/neuron7", "/dev/accel/accel0", "/dev/dri/renderD200" };

static void enter_an_empty_dev(void)
{
	assert_ok(unshare(CLONE_NEWNS));
	assert_ok(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	assert_ok(mount("dev", "/dev", "tmpfs", 0, NULL));
	assert_ok(mkdir("/dev/accel", 0755));
	assert_ok(mkdir("/dev/dri", 0755));
}

static dev_t number_of(u32 index)
{
	struct drm_vneuron_device_info info;
	struct stat status;

	for (struct vn_node *each = node; each < node + DEVICES; each++) {
		ck_assert_int_eq(vn_node_query(each, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1),
				 1);
		assert_ok(fstat(each->fd, &status));
		if (info.index == index)
			return status.st_rdev;
	}
	ck_abort_msg("there is no device %u", index);
}

START_TEST(one_node_is_one_device_with_cores_from_zero)
{
	struct drm_vneuron_device_info info;
	struct loaded loaded;

	enter_an_empty_dev();
	assert_ok(mknod(names[_i], S_IFCHR | 0600, number_of(GIVEN_DEVICE)));
	assert_done(vneuron_open(&machine));
	ck_assert_uint_eq(vneuron_device_count(machine), 1);
	ck_assert_uint_eq(vneuron_core_count(machine), CORES);
	ck_assert_int_lt(claim_core(CORES), 0);

	/* The instance's own core 0 is taken, by the fixture. */
	assert_done(claim_core(0));
	ck_assert_int_eq(vneuron_query(machine, 0, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1),
			 1);
	ck_assert_uint_eq(info.index, GIVEN_DEVICE);
	ck_assert_uint_eq(info.claimed_cores, BIT(0));
	loaded = load(0, doubling_program());
	ck_assert(doubles(&loaded, 1));
	unload(&loaded);
	close_machine();
}
END_TEST

START_TEST(a_process_with_every_node_can_be_limited_to_some)
{
	setenv("VNEURON_VISIBLE_DEVICES", "3,1", 1);
	assert_done(vneuron_open(&machine));
	ck_assert_uint_eq(vneuron_core_count(machine), 2 * CORES);
	ck_assert_int_eq(vneuron_device_number(machine, 0), 1);
	ck_assert_int_eq(vneuron_device_number(machine, 1), 3);
	close_machine();
	setenv("VNEURON_VISIBLE_DEVICES", "9", 1);
	assert_fails(vneuron_open(&machine), -ENODEV, "VNEURON_VISIBLE_DEVICES");
}
END_TEST

START_TEST(no_node_is_an_error_that_says_so)
{
	enter_an_empty_dev();
	assert_fails(vneuron_open(&machine), -ENODEV, "/dev holds none of its nodes");
}
END_TEST

static void claim_the_parents_core(void)
{
	ck_assert_int_eq(getpid(), 1);
	open_machine();
	assert_fails(claim_core(0), -EBUSY, "another PID namespace");
	assert_error_says("module-suite");
	close_machine();
}

START_TEST(a_holder_in_another_pid_namespace_is_called_that)
{
	assert_ok(unshare(CLONE_NEWPID));
	run_in_child(claim_the_parents_core);
}
END_TEST

TCase *containers_case(void)
{
	TCase *tests = uapi_case("containers");

	tcase_add_loop_test(tests, one_node_is_one_device_with_cores_from_zero, 0,
			    ARRAY_SIZE(names));
	tcase_add_test(tests, a_process_with_every_node_can_be_limited_to_some);
	tcase_add_test(tests, no_node_is_an_error_that_says_so);
	tcase_add_test(tests, a_holder_in_another_pid_namespace_is_called_that);
	return tests;
}
