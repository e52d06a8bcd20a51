/* SPDX-License-Identifier: MIT */
/* Reading whole files, and writing them whole or not at all. */
#ifndef VN_FILE_H
#define VN_FILE_H

#include "common/janitor.h"
#include "common/util.h"

struct vn_blob {
	void *data; /* from malloc() */
	size_t size;
};

/* Returns a descriptor or an errno. As in the shell, /dev/fd/N works without /proc too. */
int vn_file_open(const char *path, int access);
/* Reads pipes too. A zero byte follows the contents. */
int vn_file_read(const char *path, struct vn_blob *blob);
/* The first line of a small file, such as one in sysfs. Leaves no message. */
bool vn_file_read_line(const char *path, char *line, size_t size);
/* Leaves no message either. */
int vn_write_all(int fd, const void *data, size_t size);

/*
 * A file that has been written out of sight. Stage every output of a command and
 * only then commit them, so that a failure leaves the old files as they were.
 * What has no name to replace, such as a pipe or a memfd, is written to directly.
 *
 * However the process ends, it leaves nothing behind: the file has no name until
 * it is committed, and where it must have one, a janitor watches over that.
 * Either way it takes up one descriptor.
 */
struct vn_staged_file {
	char *target; /* NULL if nothing is staged */
	char *hidden_name;
	int nameless; /* a descriptor, or -1 */
	struct vn_janitor janitor;
};

int vn_file_stage(struct vn_staged_file *file, const char *path, const struct vn_blob *parts,
		  size_t part_count);
/* For contents that are made as they are written. @fill returns an errno, and needs no message. */
int vn_file_stage_with(struct vn_staged_file *file, const char *path,
		       int (*fill)(int fd, void *context), void *context);
/* Whatever the umask, and whatever mode the old file had. */
int vn_file_set_mode(const struct vn_staged_file *file, mode_t mode);
int vn_file_commit(struct vn_staged_file *file);
/* Does nothing to a file that is all zeroes, or committed. */
void vn_file_discard(struct vn_staged_file *file);

#endif
