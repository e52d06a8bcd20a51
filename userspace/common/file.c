// SPDX-License-Identifier: MIT
#include "common/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/hugepages.h"
#include "common/text.h"

#define FIRST_READ 4096
#define DESCRIPTORS "/dev/fd/"

/* The N of "/dev/fd/N", or -1. */
static int descriptor_in(const char *path)
{
	u64 fd;

	if (strncmp(path, DESCRIPTORS, strlen(DESCRIPTORS)) != 0 ||
	    !vn_parse_number(path + strlen(DESCRIPTORS), INT32_MAX, &fd))
		return -1;
	return (int)fd;
}

int vn_file_open(const char *path, int access)
{
	int fd = open(path, access | O_CLOEXEC);

	if (fd < 0 && descriptor_in(path) >= 0)
		fd = fcntl(descriptor_in(path), F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? vn_errno() : fd;
}

static int read_to_end(int fd, struct vn_blob *blob)
{
	size_t capacity = FIRST_READ;
	struct stat status;

	if (!fstat(fd, &status))
		capacity += status.st_size;
	for (;;) {
		char *grown = realloc(blob->data, capacity + 1);
		ssize_t got = 1;

		if (!grown)
			return -ENOMEM;
		blob->data = grown;
		vn_prefer_hugepages(grown, capacity);
		while (blob->size < capacity && got > 0) {
			got = TEMP_FAILURE_RETRY(
				read(fd, grown + blob->size, capacity - blob->size));
			blob->size += max_t(ssize_t, got, 0);
		}
		grown[blob->size] = '\0';
		if (got <= 0)
			return got ? vn_errno() : 0;
		capacity *= 2;
	}
}

int vn_file_read(const char *path, struct vn_blob *blob)
{
	int fd = vn_file_open(path, O_RDONLY), err;

	*blob = (struct vn_blob){};
	err = fd < 0 ? fd : read_to_end(fd, blob);
	if (fd >= 0)
		close(fd);
	if (!err)
		return 0;
	free(blob->data);
	*blob = (struct vn_blob){};
	return vn_fail(err, "cannot read %s: %s", path, strerror(-err));
}

bool vn_file_read_line(const char *path, char *line, size_t size)
{
	FILE *stream = fopen(path, "re");
	bool found;

	if (!stream)
		return false;
	found = fgets(line, (int)size, stream);
	fclose(stream);
	if (found)
		line[strcspn(line, "\n")] = '\0';
	return found;
}

int vn_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (written < 0)
			return vn_errno();
		done += written;
	}
	return 0;
}

/* The only name that a nameless file has. */
static struct vn_text name_in_proc(int fd)
{
	struct vn_text text;

	snprintf(text.s, sizeof(text.s), "/proc/self/fd/%d", fd);
	return text;
}

/* Returns -1 where that cannot be done, as on NFS and 9p, or the file could never be linked. */
static int open_nameless(const char *target)
{
	char *copy = strdup(target);
	int fd = copy ? open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;

	free(copy);
	if (fd >= 0 && access(name_in_proc(fd).s, F_OK)) {
		close(fd);
		return -1;
	}
	return fd;
}

static int link_nameless(const struct vn_staged_file *file, const char *name)
{
	if (linkat(AT_FDCWD, name_in_proc(file->nameless).s, AT_FDCWD, name, AT_SYMLINK_FOLLOW))
		return vn_errno();
	return 0;
}

/* Beside the target, so that renaming it is atomic. */
static int choose_hidden_name(struct vn_staged_file *file)
{
	static unsigned int serial;
	char *copy = strdup(file->target), *name;
	int length;

	if (!copy)
		return -ENOMEM;
	length = asprintf(&name, "%s/.vneuron-%d-%llx-%u.tmp", dirname(copy), getpid(),
			  vn_clock_ns(CLOCK_REALTIME),
			  __atomic_fetch_add(&serial, 1, __ATOMIC_RELAXED));
	free(copy);
	if (length < 0)
		return -ENOMEM;
	file->hidden_name = name;
	file->janitor = vn_janitor_start(name);
	return 0;
}

/* Returns a descriptor for the caller to close, since some errors of writing show only then. */
static int open_out_of_sight(struct vn_staged_file *file, const char *path)
{
	int fd, err;

	/* Through a symbolic link, as writing in place would go. */
	file->target = realpath(path, NULL);
	if (!file->target)
		file->target = strdup(path);
	if (!file->target)
		return -ENOMEM;

	file->nameless = open_nameless(file->target);
	if (file->nameless >= 0) {
		fd = fcntl(file->nameless, F_DUPFD_CLOEXEC, 0);
	} else {
		err = choose_hidden_name(file);
		if (err)
			return err;
		fd = open(file->hidden_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	}
	return fd < 0 ? vn_errno() : fd;
}

static int open_output(struct vn_staged_file *file, const char *path)
{
	struct stat old;
	bool exists = !stat(path, &old);
	int fd;

	if (exists ? !S_ISREG(old.st_mode) || !old.st_nlink : descriptor_in(path) >= 0)
		return vn_file_open(path, O_WRONLY);
	fd = open_out_of_sight(file, path);
	if (fd >= 0 && exists)
		fchmod(fd, old.st_mode & ACCESSPERMS);
	return fd;
}

int vn_file_stage_with(struct vn_staged_file *file, const char *path,
		       int (*fill)(int fd, void *context), void *context)
{
	int fd, err;

	*file = (struct vn_staged_file){};
	fd = open_output(file, path);
	err = fd < 0 ? fd : fill(fd, context);
	if (fd >= 0 && close(fd) && !err)
		err = vn_errno();
	if (!err)
		return 0;
	vn_file_discard(file);
	return vn_fail(err, "cannot write %s: %s", path, strerror(-err));
}

struct parts {
	const struct vn_blob *at;
	size_t count;
};

static int write_parts(int fd, void *context)
{
	const struct parts *parts = context;
	int err = 0;

	for (size_t i = 0; i < parts->count && !err; i++)
		err = vn_write_all(fd, parts->at[i].data, parts->at[i].size);
	return err;
}

int vn_file_stage(struct vn_staged_file *file, const char *path, const struct vn_blob *parts,
		  size_t part_count)
{
	return vn_file_stage_with(file, path, write_parts, &(struct parts){ parts, part_count });
}

int vn_file_set_mode(const struct vn_staged_file *file, mode_t mode)
{
	if (!file->target)
		return 0;
	if (file->hidden_name ? chmod(file->hidden_name, mode) : fchmod(file->nameless, mode))
		return vn_fail(vn_errno(), "cannot set the mode of %s: %m", file->target);
	return 0;
}

static int put_in_place(struct vn_staged_file *file)
{
	if (!file->hidden_name) {
		int err = link_nameless(file, file->target);

		if (err != -EEXIST)
			return err;
		/* Only a rename replaces a file. */
		err = choose_hidden_name(file);
		if (!err)
			err = link_nameless(file, file->hidden_name);
		if (err)
			return err;
	}
	if (rename(file->hidden_name, file->target))
		return vn_errno();
	free(file->hidden_name);
	file->hidden_name = NULL;
	return 0;
}

int vn_file_commit(struct vn_staged_file *file)
{
	int err;

	if (!file->target)
		return 0;
	err = put_in_place(file);
	if (err)
		vn_error_set("cannot write %s: %s", file->target, strerror(-err));
	vn_file_discard(file);
	return err;
}

void vn_file_discard(struct vn_staged_file *file)
{
	if (!file->target)
		return;
	if (file->nameless >= 0)
		close(file->nameless);
	if (file->hidden_name)
		unlink(file->hidden_name);
	vn_janitor_dismiss(&file->janitor);
	free(file->hidden_name);
	free(file->target);
	*file = (struct vn_staged_file){};
}
