// SPDX-License-Identifier: MIT
#include "common/hugepages.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"
#include "vneuron_accel.h"

#define POOL "/sys/kernel/mm/hugepages/hugepages-2048kB/"

static u64 read_count(const char *path)
{
	char line[32];
	u64 count = 0;

	if (vn_file_read_line(path, line, sizeof(line)))
		vn_parse_number(line, UINT64_MAX, &count);
	return count;
}

struct vn_hugepage_pool vn_hugepage_pool(void)
{
	u64 unused = read_count(POOL "free_hugepages");

	return (struct vn_hugepage_pool){
		.total = read_count(POOL "nr_hugepages"),
		.available = unused - min(unused, read_count(POOL "resv_hugepages")),
	};
}

void vn_append_pool_shortage(u64 pages)
{
	struct vn_hugepage_pool pool = vn_hugepage_pool();

	vn_error_append("of 2 MiB hugepages, %llu %s needed and %llu available; run "
			"'sudo sysctl vm.nr_hugepages=%llu'",
			pages, pages == 1 ? "is" : "are", pool.available,
			pool.total + pages - pool.available);
}

void vn_append_memlock_shortage(u64 pages)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	vn_error_append(
		"pinning %s more would pass this user's locked-memory limit of %s; raise it "
		"with 'ulimit -l' or 'sudo prlimit --pid $$ --memlock=unlimited'",
		vn_size_text(pages * VNEURON_HUGEPAGE_SIZE).s, vn_size_text(limit.rlim_cur).s);
}

void vn_prefer_hugepages(void *data, size_t size)
{
	size_t skipped = -(uintptr_t)data % VNEURON_HUGEPAGE_SIZE;

	if (data && size >= skipped + VNEURON_HUGEPAGE_SIZE)
		madvise((char *)data + skipped, round_down(size - skipped, VNEURON_HUGEPAGE_SIZE),
			MADV_HUGEPAGE);
}
