// SPDX-License-Identifier: MIT
/* A device's own node, and DRM's beside it where the kernel has that. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xf86drm.h>

#include "module.h"

/* Each node must see the fixture's claim, and add to it. A node can have several names. */
static int claim_next(const struct vn_node_name *name, void *added)
{
	struct drm_vneuron_claim taken = { BIT(0) }, next = { BIT(2 + name->is_drm) };
	int fd;

	if (name->device || (*(u32 *)added & BIT(2 + name->is_drm)))
		return 0;
	fd = open(name->path, O_RDWR);
	assert_errno(ioctl(fd, DRM_IOCTL_VNEURON_CLAIM, &taken), EBUSY);
	assert_ok(ioctl(fd, DRM_IOCTL_VNEURON_CLAIM, &next));
	*(u32 *)added |= BIT(2 + name->is_drm);
	return 0;
}

START_TEST(a_device_is_one_device_through_all_of_its_nodes)
{
	u32 added = 0;

	assert_ok(vn_for_each_node_name(claim_next, &added));
	ck_assert_uint_ne(added, 0);
	ck_assert_uint_eq(device_info().claimed_cores, BIT(0) | BIT(1) | added);
}
END_TEST

static int check_number(const struct vn_node_name *name, void *unused)
{
	char path[128], expected[32];

	if (name->is_drm)
		return 0;
	snprintf(path, sizeof(path), "/dev/neuron%u", minor(name->number));
	ck_assert_str_eq(name->path, path);
	snprintf(expected, sizeof(expected), "\n%3u neuron\n", major(name->number));
	assert_contains(read_text("/proc/devices"), expected);
	snprintf(path, sizeof(path), "/sys/class/neuron_device/neuron%u/dev", name->device);
	snprintf(expected, sizeof(expected), "%u:%u\n", major(name->number), name->device);
	ck_assert_str_eq(read_text(path), expected);
	return 0;
}

START_TEST(the_own_nodes_have_the_major_neuron_and_their_devices_minors)
{
	assert_ok(vn_for_each_node_name(check_number, NULL));
}
END_TEST

START_TEST(libdrm_tells_whose_node_it_is)
{
	drmVersion *version = drmGetVersion(node->fd);

	ck_assert_ptr_nonnull(version);
	ck_assert_str_eq(version->name, VNEURON_DRIVER_NAME);
	ck_assert_str_eq(version->desc, "Virtual Inferentia");
	ck_assert_int_eq(version->version_major, VNEURON_ABI_VERSION);
	drmFreeVersion(version);
	assert_errno(!isatty(node->fd), ENOTTY);
}
END_TEST

TCase *nodes_case(void)
{
	TCase *tests = module_case("nodes");

	tcase_add_test(tests, a_device_is_one_device_through_all_of_its_nodes);
	tcase_add_test(tests, the_own_nodes_have_the_major_neuron_and_their_devices_minors);
	tcase_add_test(tests, libdrm_tells_whose_node_it_is);
	return tests;
}
