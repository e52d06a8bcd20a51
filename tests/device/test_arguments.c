// SPDX-License-Identifier: MIT
/* The ioctls as an older or a newer program makes them, and what a user can hold of the kernel. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "module.h"

#define SPARE 24

static const unsigned long requests[] = {
	DRM_IOCTL_VNEURON_QUERY,	 DRM_IOCTL_VNEURON_CLAIM,
	DRM_IOCTL_VNEURON_BUFFER_CREATE, DRM_IOCTL_VNEURON_BUFFER_PIN,
	DRM_IOCTL_VNEURON_PROGRAM_LOAD,	 DRM_IOCTL_VNEURON_QUEUE_CREATE,
	DRM_IOCTL_VNEURON_DESTROY,	 DRM_IOCTL_VNEURON_DOORBELL,
	DRM_IOCTL_VNEURON_WAIT,		 DRM_IOCTL_VNEURON_RESET,
	DRM_IOCTL_VNEURON_FAULT,	 DRM_IOCTL_VNEURON_REPORT,
	DRM_IOCTL_VNEURON_LABEL,
};

/* The argument ends where the mapping does, so that a byte too many is a fault. */
static int call_with_size(unsigned long request, void *argument, size_t size)
{
	char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			   0);
	char *place = pages + PAGE - size;
	int err;

	assert_ok(mprotect(pages + PAGE, PAGE, PROT_NONE));
	memcpy(place, argument, size);
	request = _IOC(_IOC_READ | _IOC_WRITE, _IOC_TYPE(request), _IOC_NR(request), size);
	err = ioctl(node->fd, request, place) ? -errno : 0;
	memcpy(argument, place, size);
	munmap(pages, 2 * PAGE);
	return err;
}

START_TEST(what_a_short_argument_lacks_is_zero_and_a_long_one_keeps_its_rest)
{
	for (const unsigned long *request = requests; request < requests + ARRAY_SIZE(requests);
	     request++) {
		const size_t size = _IOC_SIZE(*request);
		const size_t sizes[] = { 0, 1, size / 2, size - 1, size + SPARE, PAGE };
		int expected = call_with_size(*request, (u8[PAGE]){}, size);

		ck_assert_int_ne(expected, -EFAULT);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			u8 argument[PAGE] = {};

			ck_assert_int_eq(call_with_size(*request, argument, sizes[i]), expected);
			ck_assert(!memchr_inv(argument + size, 0, PAGE - size));
		}
	}
}
END_TEST

START_TEST(short_and_long_arguments_do_their_work)
{
	struct {
		struct drm_vneuron_buffer_create known;
		u8 rest[SPARE];
	} longer = { { .size = PAGE } };
	u32 cores = BIT(2);

	assert_ok(call_with_size(DRM_IOCTL_VNEURON_CLAIM, &cores, sizeof(cores)));
	ck_assert_uint_eq(own_record().cores, BIT(0) | BIT(1) | BIT(2));
	assert_ok(call_with_size(DRM_IOCTL_VNEURON_BUFFER_CREATE, &longer, sizeof(longer)));
	assert_ok(vn_node_destroy(node, longer.known.handle));
}
END_TEST

START_TEST(an_unknown_ioctl_is_refused)
{
	ck_assert_int_eq(call_with_size(DRM_IOCTL_VNEURON_LABEL + 1, &(u64){ 0 }, sizeof(u64)),
			 -EINVAL);
}
END_TEST

/* Returns the last descriptor. */
static int open_until_refused(int expected)
{
	int count = vn_node_query(node, VNEURON_QUERY_CLIENTS, NULL, 0, 0), fd = -1, next;

	for (; (next = open(node_path, O_RDWR)) >= 0; fd = next)
		ck_assert_int_le(++count, expected);
	ck_assert_int_eq(errno, EUSERS);
	ck_assert_int_eq(count, expected);
	return fd;
}

static void set_effective_capabilities(bool all)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	assert_ok(syscall(SYS_capget, &header, sets));
	sets[0].effective = all ? sets[0].permitted : 0;
	assert_ok(syscall(SYS_capset, &header, sets));
}

START_TEST(a_device_takes_only_so_many_clients_and_keeps_room_for_root)
{
	set_effective_capabilities(false);
	open_until_refused(VNEURON_MAX_CLIENTS - 8);
	set_effective_capabilities(true);
	/* One place for the fixture. */
	assert_ok(close(open_until_refused(VNEURON_MAX_CLIENTS)));
}
END_TEST

START_TEST(a_client_holds_only_so_many_handles)
{
	struct drm_vneuron_buffer_create args = { .size = 1 };
	int err;

	while (!(err = vn_command(node, BUFFER_CREATE, &args)) &&
	       args.handle <= VNEURON_MAX_HANDLES)
		;
	ck_assert_int_eq(err, -EMFILE);
	ck_assert_uint_eq(device_info().memory_used,
			  (u64)VNEURON_MAX_HANDLES * VNEURON_MEMORY_GRANULE);
}
END_TEST

TCase *arguments_case(void)
{
	TCase *tests = module_case("arguments");

	tcase_add_test(tests, what_a_short_argument_lacks_is_zero_and_a_long_one_keeps_its_rest);
	tcase_add_test(tests, short_and_long_arguments_do_their_work);
	tcase_add_test(tests, an_unknown_ioctl_is_refused);
	tcase_add_test(tests, a_device_takes_only_so_many_clients_and_keeps_room_for_root);
	tcase_add_test(tests, a_client_holds_only_so_many_handles);
	return tests;
}
