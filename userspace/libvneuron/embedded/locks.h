/* SPDX-License-Identifier: MIT */
/*
 * Locks on single bytes of the state file. The bytes are only names, and have nothing
 * to do with the contents. None of these functions waits.
 *
 * A lock belongs to our open file, and lasts until that is closed for good. But it
 * names no process. A tag does, in the PID namespace of whoever asks, and a fork does
 * not copy it. But it falls off when the process closes any descriptor of the file.
 */
#ifndef VN_LOCKS_H
#define VN_LOCKS_H

#include <fcntl.h>

#include "common/text.h"

/* The first two mean the same in every version, so that no two share a file unawares. */
enum {
	VN_BYTE_SETUP,	  /* shared while the header is read, and exclusive to write it */
	VN_BYTE_PRESENCE, /* shared by every process that has the file mapped */
	VN_BYTE_SETUP_TAG = 1 << 20,
	VN_BYTE_FIRST_MEMBER,
};

/* @type is F_RDLCK, F_WRLCK or F_UNLCK. Fails with -EAGAIN if another's is in the way. */
int vn_byte_lock(int fd, off_t byte, short type);
void vn_byte_tag(int fd, off_t byte, short type);
/* Whether it has another's lock, or any tag. *pid is 0 if that names nobody in sight. */
bool vn_byte_is_held(int fd, off_t byte, u32 *pid);

/* "PID 42", or words for one that is 0. */
struct vn_text vn_holder_text(u32 pid);
/* Goes on from the message so far: @pid has kept a lock for longer than we wait. */
void vn_append_stopped(u32 pid);

#endif
