// SPDX-License-Identifier: MIT
#include "module.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

char node_path[PATH_MAX];

void reopen_node(void)
{
	node->backend->close(node);
	node->fd = open(node_path, O_RDWR);
	ck_assert_int_ge(node->fd, 0);
}

void act_on_device(enum vneuron_fault_action action)
{
	int fd = open(node_path, O_RDWR | O_NONBLOCK);

	ck_assert_int_ge(fd, 0);
	assert_ok(ioctl(fd, DRM_IOCTL_VNEURON_FAULT, &(struct drm_vneuron_fault){ action }));
	close(fd);
}

void strike_now(enum vneuron_fault_kind kind, u32 core)
{
	assert_ok(try_ioctl(FAULT, fault, .rule = { .kind = kind, .cores = BIT(core) }));
}

static void restore(void)
{
	act_on_device(VNEURON_FAULT_RESTORE);
}

static void set_up(void)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", node->fd);
	ck_assert_ptr_nonnull(realpath(link, node_path));
	restore();
	reopen_node();
	assert_ok(try_ioctl(CLAIM, claim, .cores = BIT(0) | BIT(1)));
}

TCase *module_case(const char *name)
{
	TCase *tests = uapi_case(name);

	tcase_add_checked_fixture(tests, set_up, restore);
	return tests;
}

const char *read_text(const char *path)
{
	static char text[PAGE];
	FILE *file = fopen(path, "r");

	ck_assert_msg(file, "%s: %s", path, strerror(errno));
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

int try_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY), err;

	if (fd < 0)
		return -errno;
	err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return err;
}
