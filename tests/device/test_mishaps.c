// SPDX-License-Identifier: MIT
/* Faults as only the kernel shows them: the devcoredump, the lost device's node, and privilege. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "module.h"

#define DUMP "/sys/devices/platform/vneuron.0/devcoredump/data"

START_TEST(a_hang_leaves_a_devcoredump)
{
	struct queue queue = create_queue(1);
	u32 program = load_program(1, doubling_program());
	char owner[64];

	/* A device holds one dump, and a write discards it. */
	await(try_write(DUMP, "0") == -ENOENT);
	assert_ok(execute(&queue, program).status);
	strike_now(VNEURON_FAULT_HANG, 1);
	prepare(&queue, program)->timeout_ms = 20;
	post(&queue);
	ck_assert_uint_eq(reap(&queue).status, VNEURON_STATUS_HUNG);

	await(!access(DUMP, R_OK));
	snprintf(owner, sizeof(owner), "\npid: %d\nuid: 0\ncommand: module-suite\n", getpid());
	assert_contains(read_text(DUMP), "\ndevice: neuron0\ncore: 1\n");
	assert_contains(read_text(DUMP), owner);
	assert_contains(read_text(DUMP), "\ncompleted: 1\nreset: done\n");
	assert_queue_works(&queue, 1);
}
END_TEST

START_TEST(an_unplug_fails_descriptors_and_spares_mappings)
{
	struct queue queue = create_queue(0);
	struct buffer buffer = create_buffer(0, VNEURON_USE_TENSORS, PAGE);
	/* Not populated, so that its first fault comes after the unplug. */
	char *untouched = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, node->fd,
			       buffer.mmap_offset);
	struct pollfd request = { .fd = node->fd, .events = POLLIN };

	ck_assert_ptr_ne(untouched, MAP_FAILED);
	start(&queue, load_program(0, endless_program()));
	act_on_device(VNEURON_FAULT_UNPLUG);

	assert_errno(open(node_path, O_RDWR) < 0, ENODEV);
	ck_assert_str_eq(read_text(SYSFS_ROOT "reset"), "2\n");
	assert_errno(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, node->fd, buffer.mmap_offset) ==
			     MAP_FAILED,
		     ENODEV);
	ck_assert_int_eq(poll(&request, 1, 0), 1);
	ck_assert_int_eq(request.revents, POLLERR | POLLHUP);
	ck_assert_int_eq(try_ioctl(DOORBELL, doorbell, .queue = queue.handle), -ENODEV);
	memcpy(untouched, "still here", sizeof("still here"));
	ck_assert_str_eq(buffer.data, "still here");
	ck_assert_uint_eq(queue.rings->sq_head, 1);
	assert_ok(munmap(untouched, PAGE));

	act_on_device(VNEURON_FAULT_PLUG);
	ck_assert_str_eq(read_text(SYSFS_ROOT "reset"), "1\n");
	ck_assert_int_eq(try_ioctl(CLAIM, claim, .cores = BIT(2)), -ENODEV);
	reopen_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(0)));
	queue = create_queue(0);
	assert_queue_works(&queue, 0);
}
END_TEST

/* epoll looks at a file again only when it is woken. */
START_TEST(an_unplug_wakes_an_idle_poller)
{
	struct epoll_event event = { .events = EPOLLIN };
	int watcher = epoll_create1(0);

	assert_ok(epoll_ctl(watcher, EPOLL_CTL_ADD, node->fd, &event));
	ck_assert_int_eq(epoll_wait(watcher, &event, 1, 0), 0);
	act_on_device(VNEURON_FAULT_UNPLUG);
	ck_assert_int_eq(epoll_wait(watcher, &event, 1, 0), 1);
	ck_assert_uint_eq(event.events, EPOLLERR | EPOLLHUP);
	close(watcher);
}
END_TEST

static void try_faults_as_nobody(void)
{
	reopen_node();
	become_nobody();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(2)));
	ck_assert_int_eq(try_ioctl(FAULT, fault, .rule.cores = BIT(2)), -EACCES);
	for (u32 action = VNEURON_FAULT_CLEAR; action <= VNEURON_FAULT_RESTORE; action++)
		ck_assert_int_eq(try_ioctl(FAULT, fault, .action = action), -EACCES);
	assert_ok(try_ioctl(REPORT, report, .core = 2));
}

START_TEST(faults_need_cap_sys_admin)
{
	run_in_child(try_faults_as_nobody);
	ck_assert_int_eq(vn_node_query(node, VNEURON_QUERY_FAULTS, NULL, 8, 0), 0);
	ck_assert_uint_eq(device_info().flags, 0);
}
END_TEST

TCase *mishaps_case(void)
{
	TCase *tests = module_case("mishaps");

	/* Debian's cloud kernels are built without them. */
	if (!access("/sys/class/devcoredump", F_OK))
		tcase_add_test(tests, a_hang_leaves_a_devcoredump);
	tcase_add_test(tests, an_unplug_fails_descriptors_and_spares_mappings);
	tcase_add_test(tests, an_unplug_wakes_an_idle_poller);
	tcase_add_test(tests, faults_need_cap_sys_admin);
	return tests;
}
