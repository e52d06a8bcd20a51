// SPDX-License-Identifier: MIT
#include "common/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"

int vn_map_file(int fd, struct vn_blob *mapping)
{
	struct stat status;
	void *data;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return -EINVAL;
	/* A byte more, so that an empty file has an address too. */
	data = mmap(NULL, status.st_size + 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return vn_errno();
	*mapping = (struct vn_blob){ data, status.st_size };
	return 0;
}

void vn_unmap_file(struct vn_blob *mapping)
{
	if (mapping->data)
		munmap(mapping->data, mapping->size + 1);
	*mapping = (struct vn_blob){};
}

void vn_drop_pages(const void *data, size_t size)
{
	size_t before = (uintptr_t)data % getpagesize();

	madvise((char *)data - before, before + size, MADV_DONTNEED);
}
