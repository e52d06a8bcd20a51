// SPDX-License-Identifier: MIT
#include "common/cgroup.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"

#define LINE_SIZE 64
/* Version 1 has no word for "none", and gives a number close to 2^63. */
#define HIGHEST_LIMIT (1ULL << 62)

typedef void visitor(const char *folder, void *context);

/* Any ancestor can set a limit. In a container, only the topmost folder may exist. */
static void visit_ancestors(const char *mount, const char *controllers, const char *group,
			    visitor *visit, void *context)
{
	size_t root = strlen(mount) + 1 + strlen(controllers);
	char folder[PATH_MAX];

	if (snprintf(folder, sizeof(folder), "%s/%s%s", mount, controllers, group) >= PATH_MAX)
		return;
	for (;;) {
		char *slash = strrchr(folder + root, '/');

		visit(folder, context);
		if (!slash)
			return;
		*slash = '\0';
	}
}

static void visit_cgroups(const char *membership, const char *mount, const char *controller,
			  visitor *visit, void *context)
{
	FILE *stream = fopen(membership, "re");
	char line[PATH_MAX];

	if (!stream)
		return;
	/* Each line is "id:controllers:group". */
	while (fgets(line, sizeof(line), stream)) {
		char *rest = line, *controllers, *group;

		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		group = strsep(&rest, "\n");
		if (group && (!*controllers || strstr(controllers, controller)))
			visit_ancestors(mount, controllers, group, visit, context);
	}
	fclose(stream);
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool read_setting(const char *folder, const char *name, char line[LINE_SIZE])
{
	char path[PATH_MAX];

	return join(path, folder, name) && vn_file_read_line(path, line, LINE_SIZE);
}

/* No quota reads as "max" in version 2 and as "-1" in version 1; neither is a number here. */
static void lower_to_quota(const char *folder, void *context)
{
	char first[LINE_SIZE], second[LINE_SIZE];
	const char *quota_text = first, *period_text = second;
	unsigned int *cpus = context;
	u64 quota, period;

	if (read_setting(folder, "cpu.max", first))
		period_text = strchrnul(first, ' ') + !!strchr(first, ' ');
	else if (!read_setting(folder, "cpu.cfs_quota_us", first) ||
		 !read_setting(folder, "cpu.cfs_period_us", second))
		return;

	if (vn_scan_number(&quota_text, UINT_MAX, &quota) &&
	    vn_parse_number(period_text, UINT_MAX, &period) && quota && period)
		*cpus = min_t(u64, *cpus, DIV_ROUND_UP(quota, period));
}

unsigned int vn_cgroup_cpus(const char *membership, const char *mount)
{
	unsigned int cpus = UINT_MAX;

	visit_cgroups(membership, mount, "cpu", lower_to_quota, &cpus);
	return cpus;
}

unsigned int vn_usable_cpus(void)
{
	unsigned int cpus = max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
	cpu_set_t allowed;

	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		cpus = CPU_COUNT(&allowed);
	return min(cpus, vn_cgroup_cpus(VN_OWN_CGROUPS));
}

static const struct memory_files {
	const char *limit;
	const char *usage;
	const char *caches[3]; /* keys of memory.stat */
} versions[] = {
	{ "memory.max", "memory.current", { "active_file", "inactive_file", "slab_reclaimable" } },
	{ "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "total_active_file", "total_inactive_file" } },
};

static bool read_bytes(const char *folder, const char *name, u64 *bytes)
{
	char line[LINE_SIZE];

	return read_setting(folder, name, line) && vn_parse_number(line, HIGHEST_LIMIT, bytes);
}

static u64 cache_of(const char *folder, const struct memory_files *files)
{
	char path[PATH_MAX], key[LINE_SIZE], number[LINE_SIZE];
	FILE *stream = join(path, folder, "memory.stat") ? fopen(path, "re") : NULL;
	u64 cache = 0, bytes;

	if (!stream)
		return 0;
	while (fscanf(stream, "%63s %63s", key, number) == 2)
		for (size_t i = 0; i < ARRAY_SIZE(files->caches) && files->caches[i]; i++)
			if (!strcmp(key, files->caches[i]) &&
			    vn_parse_number(number, HIGHEST_LIMIT, &bytes))
				cache += bytes;
	fclose(stream);
	return cache;
}

static void lower_to_room(const char *folder, void *context)
{
	struct vn_memory_limit *tightest = context;

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		u64 limit, used, room;

		if (!read_bytes(folder, versions[i].limit, &limit) ||
		    !read_bytes(folder, versions[i].usage, &used))
			continue;
		used -= min(used, cache_of(folder, &versions[i]));
		room = limit - min(limit, used);
		if (room < tightest->room)
			*tightest = (struct vn_memory_limit){ limit, room };
	}
}

struct vn_memory_limit vn_cgroup_memory(const char *membership, const char *mount)
{
	struct vn_memory_limit tightest = { UINT64_MAX, UINT64_MAX };

	visit_cgroups(membership, mount, "memory", lower_to_room, &tightest);
	return tightest;
}
