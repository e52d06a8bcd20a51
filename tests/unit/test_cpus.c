// SPDX-License-Identifier: MIT
/* CPU quotas, read from made-up cgroup trees. */
#include <limits.h>

#include "libvneuron/embedded/cpus.h"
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

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_quota_rounds_up);
	tcase_add_test(tests, the_lowest_ancestor_decides);
	tcase_add_test(tests, a_container_sees_only_the_top);
	tcase_add_test(tests, version_1);
	tcase_add_test(tests, nonsense_sets_no_limit);
}
