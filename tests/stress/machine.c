// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stress.h"

#define HUGEPAGES "/sys/kernel/mm/hugepages/hugepages-2048kB/"

static int module_fd;

int open_device(u32 index, int flags)
{
	static u32 opens;
	char path[32];
	int fd;

	/* Both kinds of node, in turn. */
	snprintf(path, sizeof(path),
		 __atomic_fetch_add(&opens, 1, __ATOMIC_RELAXED) % 2 ? "/dev/accel/accel%u" :
								       "/dev/neuron%u",
		 index);
	fd = open(path, O_RDWR | flags);
	return fd < 0 ? -errno : fd;
}

void open_module(const char *path)
{
	module_fd = open(path, O_RDONLY);
	must(module_fd >= 0);
}

int load_module(const char *parameters)
{
	return syscall(SYS_finit_module, module_fd, parameters, 0) ? -errno : 0;
}

int unload_module(void)
{
	return syscall(SYS_delete_module, VNEURON_DRIVER_NAME, O_NONBLOCK) ? -errno : 0;
}

void must_be_idle(u32 count)
{
	char all[16], unused[16];

	for (u32 index = 0; index < count; index++) {
		struct drm_vneuron_query clients = { VNEURON_QUERY_CLIENTS };
		struct drm_vneuron_device_info info = {};
		int fd = open_device(index, O_NONBLOCK);

		must(!try_ioctl(fd, QUERY, query, VNEURON_QUERY_DEVICE, sizeof(info), 1, 0,
				(uintptr_t)&info));
		must(!info.claimed_cores && !info.memory_used && !info.backing_used);
		must(!call(fd, QUERY, &clients) && clients.count == 1);
		close(fd);
	}
	must(vn_file_read_line(HUGEPAGES "nr_hugepages", all, sizeof(all)));
	must(vn_file_read_line(HUGEPAGES "free_hugepages", unused, sizeof(unused)));
	must(!strcmp(all, unused));
}
