// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/locks.h"

#include <stdio.h>

#include "common/error.h"
#include "common/file.h"

static struct flock range_of(off_t byte, short type)
{
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
}

int vn_byte_lock(int fd, off_t byte, short type)
{
	struct flock lock = range_of(byte, type);

	if (!fcntl(fd, F_OFD_SETLK, &lock))
		return 0;
	return errno == EACCES ? -EAGAIN : vn_errno();
}

void vn_byte_tag(int fd, off_t byte, short type)
{
	struct flock tag = range_of(byte, type);

	fcntl(fd, F_SETLK, &tag);
}

bool vn_byte_is_held(int fd, off_t byte, u32 *pid)
{
	struct flock lock = range_of(byte, F_WRLCK);

	/* In doubt, the holder lives: that never gives a core to two processes. */
	fcntl(fd, F_OFD_GETLK, &lock);
	*pid = max(lock.l_pid, 0);
	return lock.l_type != F_UNLCK;
}

struct vn_text vn_holder_text(u32 pid)
{
	struct vn_text text = { "a process whose PID cannot be seen from here" };

	if (pid)
		snprintf(text.s, sizeof(text.s), "PID %u", pid);
	return text;
}

void vn_append_stopped(u32 pid)
{
	char path[32], command[32];

	vn_error_append(": %s", vn_holder_text(pid).s);
	snprintf(path, sizeof(path), "/proc/%u/comm", pid);
	if (vn_file_read_line(path, command, sizeof(command)))
		vn_error_append(" (%s)", command);
	vn_error_append(" was stopped while it had the ledger locked, as by Ctrl-Z, a debugger "
			"or a paused container; end it, or let it go on");
	if (pid)
		vn_error_append(" ('kill -CONT %u')", pid);
}
