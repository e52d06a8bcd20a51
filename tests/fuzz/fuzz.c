// SPDX-License-Identifier: MIT
#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

struct input take_bytes(struct input *input, size_t size)
{
	struct input taken = { input->data, min(size, input->size) };

	input->data += taken.size;
	input->size -= taken.size;
	return taken;
}

void take_into(struct input *input, void *value, size_t size)
{
	struct input taken = take_bytes(input, size);

	memset(value, 0, size);
	memcpy(value, taken.data, taken.size);
}

struct vn_blob copy_of(const void *data, size_t size)
{
	struct vn_blob blob = { malloc(size ?: 1), size };

	must(blob.data);
	if (size)
		memcpy(blob.data, data, size);
	return blob;
}

void *map_small_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

void must_explain(void)
{
	must(*vn_error());
	for (const char *at = vn_error(); *at; at++)
		must((u8)*at >= ' ' && *at != '\x7f');
	vn_error_set("%s", "");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_folder(void)
{
	nftw(private_folder(), remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *private_folder(void)
{
	static char folder[] = "/dev/shm/vneuron-fuzz.XXXXXX";
	static bool is_made;

	must(is_made || (mkdtemp(folder) && !atexit(remove_folder)));
	is_made = true;
	return folder;
}

const char *private_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", private_folder(), name);
	return path;
}

const char *file_with(const char *name, struct input contents)
{
	int fd = open(private_path(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);

	must(fd >= 0 && !vn_write_all(fd, contents.data, contents.size) && !close(fd));
	return private_path(name);
}

struct address private_socket(const char *name)
{
	struct address address;
	char text[PATH_MAX];

	unlink(private_path(name));
	snprintf(text, sizeof(text), "unix:%s", private_path(name));
	must(!address_parse(&address, text));
	return address;
}

void say(int fd, const void *data, size_t size)
{
	send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void start_frame(int fd, u8 type, u8 flags, u32 stream, u32 size)
{
	const u8 header[] = { size >> 16,   size >> 8,	  size,	       type,  flags,
			      stream >> 24, stream >> 16, stream >> 8, stream };

	say(fd, header, sizeof(header));
}

void use_private_machine(void)
{
	setenv("VNEURON_BACKEND", "embedded", 1);
	setenv("VNEURON_STATE_DIR", private_folder(), 1);
	setenv("VNEURON_CONFIG_DIR", private_folder(), 1);
	setenv("VNEURON_PROFILE", "inf1.xlarge", 1);
	setenv("VNEURON_THREADS", "1", 1);
	setenv("VNEURON_HUGEPAGES", "off", 1);
}
