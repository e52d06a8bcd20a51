// SPDX-License-Identifier: MIT
/* Runs a target once on each file of some folders, in builds that have no libFuzzer. */
#include <ftw.h>

#include "fuzz.h"

static unsigned int count;

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t capacity)
{
	return size;
}

static int replay(const char *path, const struct stat *status, int type, struct FTW *position)
{
	struct vn_blob file, exact;

	if (type != FTW_F)
		return 0;
	fprintf(stderr, "%s\n", path);
	must(!vn_file_read(path, &file));
	exact = copy_of(file.data, file.size);
	LLVMFuzzerTestOneInput(exact.data, exact.size);
	free(exact.data);
	free(file.data);
	count++;
	return 0;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		must(!nftw(argv[i], replay, 1, 0));
	printf("%u inputs\n", count);
	return 0;
}
