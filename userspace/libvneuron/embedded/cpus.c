// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"

#define LINE_SIZE 64

static bool read_setting(const char *folder, const char *name, char line[LINE_SIZE])
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX &&
	       vn_file_read_line(path, line, LINE_SIZE);
}

/* No quota reads as "max" in version 2 and as "-1" in version 1; neither is a number here. */
static unsigned int quota_of(const char *folder)
{
	char first[LINE_SIZE], second[LINE_SIZE];
	const char *quota_text = first, *period_text = second;
	u64 quota, period;

	if (read_setting(folder, "cpu.max", first))
		period_text = strchrnul(first, ' ') + !!strchr(first, ' ');
	else if (!read_setting(folder, "cpu.cfs_quota_us", first) ||
		 !read_setting(folder, "cpu.cfs_period_us", second))
		return UINT_MAX;

	if (!vn_scan_number(&quota_text, UINT_MAX, &quota) ||
	    !vn_parse_number(period_text, UINT_MAX, &period) || !quota || !period)
		return UINT_MAX;
	return DIV_ROUND_UP(quota, period);
}

/* Any ancestor can set the limit. In a container, only the topmost folder may exist. */
static unsigned int lowest_quota(const char *mount, const char *controllers, const char *group)
{
	size_t root = strlen(mount) + 1 + strlen(controllers);
	unsigned int cpus = UINT_MAX;
	char folder[PATH_MAX];

	if (snprintf(folder, sizeof(folder), "%s/%s%s", mount, controllers, group) >= PATH_MAX)
		return cpus;
	for (;;) {
		char *slash = strrchr(folder + root, '/');

		cpus = min(cpus, quota_of(folder));
		if (!slash)
			return cpus;
		*slash = '\0';
	}
}

unsigned int vn_cgroup_cpus(const char *membership, const char *mount)
{
	FILE *stream = fopen(membership, "re");
	unsigned int cpus = UINT_MAX;
	char line[PATH_MAX];

	if (!stream)
		return cpus;
	/* Each line is "id:controllers:group". */
	while (fgets(line, sizeof(line), stream)) {
		char *rest = line, *controllers, *group;

		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		group = strsep(&rest, "\n");
		if (group && (!*controllers || strstr(controllers, "cpu")))
			cpus = min(cpus, lowest_quota(mount, controllers, group));
	}
	fclose(stream);
	return cpus;
}

unsigned int vn_usable_cpus(void)
{
	unsigned int cpus = max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
	cpu_set_t allowed;

	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		cpus = CPU_COUNT(&allowed);
	return min(cpus, vn_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
