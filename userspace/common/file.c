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

#define FIRST_READ 4096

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
	int fd = open(path, O_RDONLY | O_CLOEXEC), err;

	*blob = (struct vn_blob){};
	err = fd < 0 ? vn_errno() : read_to_end(fd, blob);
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

static int write_all(int fd, const struct vn_blob *part)
{
	for (size_t done = 0; done < part->size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (char *)part->data + done, part->size - done));

		if (written < 0)
			return vn_errno();
		done += written;
	}
	return 0;
}

/* Makes a new file beside the target, so that renaming it is atomic. */
static int open_temporary(struct vn_staged_file *file, const char *path)
{
	static unsigned int serial;
	char *folder, *name;
	int fd, length;

	/* Through a symbolic link, as writing in place would go. */
	file->target = realpath(path, NULL) ?: strdup(path);
	folder = file->target ? strdup(file->target) : NULL;
	if (!folder)
		return -ENOMEM;
	length = asprintf(&name, "%s/.vneuron-%d-%llx-%u.tmp", dirname(folder), getpid(),
			  vn_clock_ns(CLOCK_REALTIME),
			  __atomic_fetch_add(&serial, 1, __ATOMIC_RELAXED));
	free(folder);
	if (length < 0)
		return -ENOMEM;

	fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0) {
		fd = vn_errno();
		free(name);
		return fd;
	}
	file->temporary = name;
	return fd;
}

static int open_output(struct vn_staged_file *file, const char *path)
{
	struct stat old;
	bool exists = !stat(path, &old);
	int fd;

	if (exists && !S_ISREG(old.st_mode)) {
		fd = open(path, O_WRONLY | O_CLOEXEC);
		return fd < 0 ? vn_errno() : fd;
	}
	fd = open_temporary(file, path);
	if (fd >= 0 && exists)
		fchmod(fd, old.st_mode & ACCESSPERMS);
	return fd;
}

int vn_file_stage(struct vn_staged_file *file, const char *path, const struct vn_blob *parts,
		  size_t part_count)
{
	int fd, err;

	*file = (struct vn_staged_file){};
	fd = open_output(file, path);
	err = min(fd, 0);
	for (size_t i = 0; i < part_count && !err; i++)
		err = write_all(fd, &parts[i]);
	if (fd >= 0 && close(fd) && !err)
		err = vn_errno();
	if (!err)
		return 0;
	vn_file_discard(file);
	return vn_fail(err, "cannot write %s: %s", path, strerror(-err));
}

int vn_file_commit(struct vn_staged_file *file)
{
	int err = 0;

	if (file->temporary && rename(file->temporary, file->target)) {
		err = vn_errno();
		vn_error_set("cannot write %s: %s", file->target, strerror(-err));
	} else {
		free(file->temporary);
		file->temporary = NULL;
	}
	vn_file_discard(file);
	return err;
}

void vn_file_discard(struct vn_staged_file *file)
{
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->target);
	*file = (struct vn_staged_file){};
}
