// SPDX-License-Identifier: MIT
/* The node as a file: permissions, poll(), mmap(), signals and descriptors in other hands. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "module.h"
#include "runtime.h"

/* A forked child finds it here. */
static struct buffer buffer;

static int poll_node(int timeout_ms)
{
	struct pollfd request = { .fd = node->fd, .events = POLLIN };

	ck_assert_int_ge(poll(&request, 1, timeout_ms), 0);
	return request.revents;
}

static void *map_buffer(size_t size, int sharing)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, node->fd, buffer.mmap_offset);
}

START_TEST(resetting_what_is_not_ones_own_needs_cap_sys_admin)
{
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(2)));
	open_machine();
	become_nobody();
	assert_ok(try_ioctl(RESET, reset, .cores = BIT(0)));
	ck_assert_int_eq(try_ioctl(RESET, reset, .cores = BIT(0) | BIT(2)), -EACCES);
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(2) | BIT(3)));
	ck_assert_int_eq(try_ioctl(RESET, reset, .flags = VNEURON_RESET_DEVICE), -EACCES);
	assert_fails(vneuron_reset_core(machine, 0), -EACCES, "needs CAP_SYS_ADMIN");
	close_machine();
}
END_TEST

START_TEST(barred_nodes_are_an_error_and_no_fallback)
{
	become_nobody();
	setenv("VNEURON_BACKEND", "auto", 1);
	assert_fails(vneuron_open(&machine), -EACCES, "cannot open /dev/");
}
END_TEST

START_TEST(poll_reports_unconsumed_completions)
{
	struct queue queue = create_queue(1);

	prepare(&queue, load_program(1, endless_program()))->timeout_ms = 50;
	ck_assert_int_eq(poll_node(0), 0);
	post(&queue);
	ring_if_asleep(&queue);
	ck_assert_int_eq(poll_node(-1), POLLIN);
	ck_assert_int_eq(poll_node(0), POLLIN);
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_TIMEOUT);
	ck_assert_int_eq(poll_node(0), 0);
}
END_TEST

static void ignore(int number)
{
}

START_TEST(a_signal_interrupts_a_wait)
{
	struct drm_vneuron_wait args = { create_queue(0).handle, 1, VNEURON_WAIT_FOREVER };
	struct itimerval often = { { .tv_usec = 20000 }, { .tv_usec = 20000 } };
	int err;

	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
	assert_ok(setitimer(ITIMER_REAL, &often, NULL));
	err = ioctl(node->fd, DRM_IOCTL_VNEURON_WAIT, &args) ? errno : 0;
	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	ck_assert_int_eq(err, EINTR);
}
END_TEST

START_TEST(bad_addresses_fault)
{
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_DEVICE, NULL, 8, 1), -EFAULT);
	ck_assert_int_eq(try_ioctl(PROGRAM_LOAD, program_load, .instruction_count = 1), -EFAULT);
	ck_assert_uint_eq(device_info().memory_used, 0);
}
END_TEST

START_TEST(mappings_are_shared_and_cannot_grow)
{
	buffer = create_buffer(0, VNEURON_USE_TENSORS, PAGE);
	assert_errno(map_buffer(PAGE, MAP_PRIVATE) == MAP_FAILED, EINVAL);
	assert_errno(mremap(buffer.data, PAGE, 2 * PAGE, MREMAP_MAYMOVE) == MAP_FAILED, EFAULT);
}
END_TEST

START_TEST(the_rest_of_a_split_mapping_keeps_its_place_and_its_buffer)
{
	char *second;

	buffer = create_buffer(0, VNEURON_USE_TENSORS, 2 * PAGE);
	memcpy(buffer.data + PAGE, "second page", sizeof("second page"));
	second = map_buffer(2 * PAGE, MAP_SHARED);
	ck_assert_ptr_ne(second, MAP_FAILED);
	assert_ok(munmap(second, PAGE));
	unmap_all();
	assert_ok(vn_node_destroy(node, buffer.handle));
	ck_assert_str_eq(second + PAGE, "second page");
	assert_ok(munmap(second + PAGE, PAGE));
	ck_assert_uint_eq(device_info().memory_used, 0);
}
END_TEST

static void try_the_parents_descriptor(void)
{
	unsigned char resident;

	assert_errno(mincore(buffer.data, PAGE, &resident), ENOMEM);
	assert_errno(map_buffer(PAGE, MAP_SHARED) == MAP_FAILED, EPERM);
	ck_assert_int_eq(vn_node_destroy(node, buffer.handle), -EPERM);
	ck_assert_int_eq(poll_node(0), POLLERR | POLLHUP);
	assert_ok(close(node->fd));
}

START_TEST(a_child_gets_no_mapping_and_its_close_revokes_nothing)
{
	buffer = create_buffer(0, VNEURON_USE_TENSORS, PAGE);
	run_in_child(try_the_parents_descriptor);
	ck_assert_uint_eq(own_record().memory[0][VNEURON_USE_TENSORS], PAGE);
}
END_TEST

START_TEST(the_openers_close_of_any_descriptor_revokes)
{
	buffer = create_buffer(0, VNEURON_USE_TENSORS, PAGE);
	assert_ok(close(dup(node->fd)));
	ck_assert_int_eq(vn_node_destroy(node, buffer.handle), -ENODEV);
	assert_errno(map_buffer(PAGE, MAP_SHARED) == MAP_FAILED, ENODEV);
	ck_assert_int_eq(poll_node(0), POLLERR | POLLHUP);
	open_machine();
	assert_done(claim_core(0));
	close_machine();
}
END_TEST

TCase *files_case(void)
{
	TCase *tests = uapi_case("files");

	tcase_add_test(tests, resetting_what_is_not_ones_own_needs_cap_sys_admin);
	tcase_add_test(tests, barred_nodes_are_an_error_and_no_fallback);
	tcase_add_test(tests, poll_reports_unconsumed_completions);
	tcase_add_test(tests, a_signal_interrupts_a_wait);
	tcase_add_test(tests, bad_addresses_fault);
	tcase_add_test(tests, mappings_are_shared_and_cannot_grow);
	tcase_add_test(tests, the_rest_of_a_split_mapping_keeps_its_place_and_its_buffer);
	tcase_add_test(tests, a_child_gets_no_mapping_and_its_close_revokes_nothing);
	tcase_add_test(tests, the_openers_close_of_any_descriptor_revokes);
	return tests;
}
