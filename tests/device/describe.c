// SPDX-License-Identifier: MIT
/* Prints a line of JSON for each device, and then holds them open until its input ends. */
#include <err.h>
#include <stdio.h>

#include "libvneuron/vneuron.h"

static void print_device(const struct drm_vneuron_device_info *info)
{
	printf("{\"index\": %u, \"profile\": \"%s\", \"family\": %u, \"cores\": %u, "
	       "\"memory\": %llu, \"banks\": %u, \"address\": \"%s\", \"serial\": %llu, \"links\": [",
	       info->index, info->profile, info->family, info->core_count, info->memory_size,
	       info->memory_banks, info->address, info->serial);
	for (unsigned int i = 0; i < info->link_count; i++)
		printf("%s%u", i ? ", " : "", info->links[i]);
	puts("]}");
}

int main(void)
{
	struct drm_vneuron_device_info info;
	struct vneuron *machine;

	if (vneuron_open(&machine))
		errx(1, "%s", vneuron_error());
	for (unsigned int device = 0; device < vneuron_device_count(machine); device++) {
		if (vneuron_query(machine, device, VNEURON_QUERY_DEVICE, &info, sizeof(info), 1) <
		    0)
			errx(1, "%s", vneuron_error());
		print_device(&info);
	}
	fflush(stdout);
	getchar();
	vneuron_close(machine);
	return 0;
}
