// SPDX-License-Identifier: MIT
/*
 * Bad luck at an exact moment, for LD_PRELOAD.
 *
 *   MISHAP_NO_TMPFILE   every file system lacks O_TMPFILE, as NFS and 9p do
 *   MISHAP_IN_WRITE     the process group gets this signal halfway through writing a regular file
 *   MISHAP_IN_RENAME    or just before a rename
 *   MISHAP_RELEASE      the kernel is of this release
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static void strike(const char *moment)
{
	const char *number = getenv(moment);

	if (number)
		kill(0, (int)strtol(number, NULL, 10));
}

int open(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = va_arg(args, mode_t);
	va_end(args);
	if ((flags & O_TMPFILE) == O_TMPFILE && getenv("MISHAP_NO_TMPFILE")) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return openat(AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

ssize_t write(int fd, const void *data, size_t size)
{
	struct stat status;
	ssize_t written;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return syscall(SYS_write, fd, data, size);
	written = syscall(SYS_write, fd, data, (size + 1) / 2);
	strike("MISHAP_IN_WRITE");
	return written;
}

int uname(struct utsname *host)
{
	const char *release = getenv("MISHAP_RELEASE");
	int result = (int)syscall(SYS_uname, host);

	if (release)
		snprintf(host->release, sizeof(host->release), "%s", release);
	return result;
}

int rename(const char *from, const char *to)
{
	strike("MISHAP_IN_RENAME");
	return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
