// SPDX-License-Identifier: MIT
/* What /proc/PID/fdinfo says of a client, against the queries. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "module.h"

static const char *fdinfo(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_text(path);
}

static u64 figure(int fd, const char *key, const char *unit)
{
	const char *text = fdinfo(fd);
	char *end;
	u64 value;

	assert_contains(text, key);
	value = strtoull(strstr(text, key) + strlen(key), &end, 10);
	ck_assert_msg(!strncmp(end, unit, strlen(unit)), "%s is followed by '%s'", key, end);
	return value;
}

#define client_id(fd) figure(fd, "drm-client-id:", "\n")
#define busy_ns(fd) figure(fd, "drm-engine-neuroncore:", " ns\n")
#define bytes(fd, key) (figure(fd, "drm-" key ":", " KiB\n") * 1024)

START_TEST(usage_agrees_with_the_queries)
{
	struct queue first = create_queue(0), second = create_queue(1);
	u64 on_host = 2 * (PAGE + own_record().memory[0][VNEURON_USE_RINGS]);

	assert_queue_works(&first, 0);
	assert_queue_works(&second, 1);
	assert_contains(fdinfo(node->fd), "drm-driver:\tvneuron\n");
	assert_contains(fdinfo(node->fd), "drm-engine-capacity-neuroncore:\t4\n");
	assert_contains(fdinfo(node->fd), "vneuron-device:\tneuron0\n");
	assert_contains(fdinfo(node->fd), "vneuron-cores:\t0-1\n");
	ck_assert_uint_gt(busy_ns(node->fd), 0);
	ck_assert_uint_eq(busy_ns(node->fd), counters_of(0).busy_ns + counters_of(1).busy_ns);
	ck_assert_uint_eq(bytes(node->fd, "total-device"), device_info().memory_used);
	ck_assert_uint_eq(bytes(node->fd, "resident-device"), device_info().memory_used);
	ck_assert_uint_eq(bytes(node->fd, "total-memory"), on_host);
}
END_TEST

START_TEST(each_open_is_a_client_of_its_own)
{
	struct queue queue = create_queue(0);
	int other = open(node_path, O_RDWR), copy = dup(node->fd);

	assert_queue_works(&queue, 0);
	ck_assert_uint_eq(client_id(copy), client_id(node->fd));
	ck_assert_uint_ne(client_id(other), client_id(node->fd));
	ck_assert_uint_eq(busy_ns(other), 0);
	ck_assert_uint_eq(bytes(other, "total-device"), 0);
	close(other);
	close(copy);
}
END_TEST

START_TEST(a_revoked_client_does_not_show_its_successor)
{
	int old = dup(node->fd);

	reopen_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(0)));
	create_buffer(0, VNEURON_USE_TENSORS, PAGE);
	ck_assert_uint_eq(bytes(old, "total-device"), 0);
	assert_contains(fdinfo(old), "vneuron-cores:\t\n");
	close(old);
}
END_TEST

TCase *fdinfo_case(void)
{
	TCase *tests = module_case("fdinfo");

	tcase_add_test(tests, usage_agrees_with_the_queries);
	tcase_add_test(tests, each_open_is_a_client_of_its_own);
	tcase_add_test(tests, a_revoked_client_does_not_show_its_successor);
	return tests;
}
