// SPDX-License-Identifier: MIT
/* Limits on CPU time and memory, read from made-up cgroup trees. */
#include <limits.h>

#include "common/cgroup.h"
#include "suite.h"

static unsigned int cpus_for(const char *membership)
{
	write_text("membership", membership);
	return vn_cgroup_cpus("membership", "mount");
}

START_TEST(a_quota_rounds_up)
{
	write_text("mount/a/cpu.max", "250000 100000\n");
	ck_assert_uint_eq(cpus_for("0::/a\n"), 3);
	write_text("mount/a/cpu.max", "1000 100000\n");
	ck_assert_uint_eq(cpus_for("0::/a\n"), 1);
}
END_TEST

START_TEST(the_lowest_ancestor_decides)
{
	write_text("mount/a/cpu.max", "200000 100000\n");
	write_text("mount/a/b/cpu.max", "max 100000\n");
	write_text("mount/a/b/c:d/cpu.max", "400000 100000\n");
	write_text("mount/other/cpu.max", "100000 100000\n");
	ck_assert_uint_eq(cpus_for("0::/a/b/c:d\n"), 2);
}
END_TEST

START_TEST(a_container_sees_only_the_top)
{
	write_text("mount/cpu.max", "400000 100000\n");
	ck_assert_uint_eq(cpus_for("0::/\n"), 4);
	ck_assert_uint_eq(cpus_for("0::/docker/0123"), 4);
}
END_TEST

START_TEST(version_1)
{
	const char *membership = "5:memory:/a\n4:cpu,cpuacct:/a\n0::/\n";

	write_text("mount/cpu,cpuacct/a/cpu.cfs_quota_us", "150000\n");
	write_text("mount/cpu,cpuacct/a/cpu.cfs_period_us", "50000\n");
	ck_assert_uint_eq(cpus_for(membership), 3);
	write_text("mount/cpu,cpuacct/a/cpu.cfs_quota_us", "-1\n");
	ck_assert_uint_eq(cpus_for(membership), UINT_MAX);
}
END_TEST

START_TEST(nonsense_sets_no_limit)
{
	static const char *const settings[] = { "", "\n", "100000\n", "100000 0\n", "0 100000\n" };

	ck_assert_uint_eq(vn_cgroup_cpus("absent", "mount"), UINT_MAX);
	ck_assert_uint_eq(cpus_for("no colons\n0:\n\n"), UINT_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		write_text("mount/cpu.max", settings[i]);
		ck_assert_uint_eq(cpus_for("0::/\n"), UINT_MAX);
	}
}
END_TEST

static void assert_memory(const char *membership, u64 limit, u64 room)
{
	write_text("membership", membership);
	ck_assert_uint_eq(vn_cgroup_memory("membership", "mount").limit, limit);
	ck_assert_uint_eq(vn_cgroup_memory("membership", "mount").room, room);
}

START_TEST(the_ancestor_with_the_least_room_decides_and_cache_is_room)
{
	write_text("mount/a/b/memory.max", "max\n");
	write_text("mount/a/b/memory.current", "100\n");
	assert_memory("0::/a/b\n", UINT64_MAX, UINT64_MAX);
	write_text("mount/a/b/memory.max", "1000\n");
	assert_memory("0::/a/b\n", 1000, 900);

	write_text("mount/a/memory.max", "5000\n");
	write_text("mount/a/memory.current", "5001\n");
	assert_memory("0::/a/b\n", 5000, 0);
	write_text("mount/a/memory.stat",
		   "anon 4000\nfile 999\nshmem 600\ninactive_file 101\nactive_file 200\n"
		   "slab_reclaimable 30\nworkingset_refault_file 7\n");
	assert_memory("0::/a/b\n", 5000, 330);
}
END_TEST

START_TEST(memory_in_version_1)
{
	const char *membership = "5:memory:/a\n4:cpu,cpuacct:/a\n0::/\n";

	write_text("mount/memory/a/memory.limit_in_bytes", "9223372036854771712\n");
	write_text("mount/memory/a/memory.usage_in_bytes", "800\n");
	write_text("mount/memory/a/memory.stat",
		   "inactive_file 1\ntotal_inactive_file 50\ntotal_active_file 25\n");
	assert_memory(membership, UINT64_MAX, UINT64_MAX);
	write_text("mount/memory/a/memory.limit_in_bytes", "1000\n");
	assert_memory(membership, 1000, 275);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_quota_rounds_up);
	tcase_add_test(tests, the_lowest_ancestor_decides);
	tcase_add_test(tests, a_container_sees_only_the_top);
	tcase_add_test(tests, version_1);
	tcase_add_test(tests, nonsense_sets_no_limit);
	tcase_add_test(tests, the_ancestor_with_the_least_room_decides_and_cache_is_room);
	tcase_add_test(tests, memory_in_version_1);
}
