// SPDX-License-Identifier: MIT
/* Each input is tried as a .npy file, and as the size of one's data followed by its header. */
#include "tools/shared/files/npy.h"
#include "fuzz.h"

#define FILL 0x5a

/* Returns whether all of its data is FILL. */
static bool parse(struct vn_blob file)
{
	bool filled = true;
	struct npy array;

	if (npy_parse(&array, file)) {
		must_explain();
	} else {
		u64 count = 1;

		must(array.rank <= VNEFF_MAX_RANK && !((uintptr_t)array.data % sizeof(u64)));
		for (u32 axis = 0; axis < array.rank; axis++)
			count *= array.dim[axis];
		must(count ? array.size % count == 0 && array.size >= count : !array.size);
		filled = !memchr_inv(array.data, FILL, array.size);
	}
	free(array.file.data);
	return filled;
}

static struct vn_blob file_around(struct input header, size_t data_size)
{
	static const char magic[8] = "\x93NUMPY\x02";
	u32 length = header.size + 1;
	struct vn_blob file = { .size = sizeof(magic) + sizeof(length) + length + data_size };
	char *at = file.data = malloc(file.size);

	must(at);
	at = mempcpy(at, magic, sizeof(magic));
	at = mempcpy(at, &length, sizeof(length));
	at = mempcpy(at, header.data, header.size);
	*at = '\n';
	memset(at + 1, FILL, data_size);
	return file;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	size_t data_size = take(&input, u16);

	parse(copy_of(data, size));
	must(parse(file_around(input, data_size)));
	return 0;
}
