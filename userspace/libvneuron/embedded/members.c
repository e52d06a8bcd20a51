// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/members.h"

#include <poll.h>
#include <unistd.h>

#include "common/new_syscalls.h"
#include "libvneuron/embedded/locks.h"

/* Each place has a byte for a lock, and the next for a tag. */
static off_t byte_of(u32 id)
{
	return VN_BYTE_FIRST_MEMBER + 2 * (off_t)(id % VN_MAX_MEMBERS);
}

struct vn_member *vn_member_of(const struct vn_state *state, u32 id)
{
	return &state->file->members[id % VN_MAX_MEMBERS];
}

static u64 own_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

static void take_place(struct vn_state *state, u32 place)
{
	struct vn_member *member = vn_member_of(state, place);
	u32 id = round_down(READ_ONCE(member->id), VN_MAX_MEMBERS) + VN_MAX_MEMBERS + place;

	state->self = (struct vn_member){ id ?: VN_MAX_MEMBERS, getpid(), own_pid_namespace() };
	/* First, or what the last member left behind would pass for ours. */
	WRITE_ONCE(member->id, state->self.id);
	atomic64_set(&member->backing, 0);
	WRITE_ONCE(member->pid, state->self.pid);
	WRITE_ONCE(member->pid_namespace, state->self.pid_namespace);
	vn_byte_tag(state->folder.fd, byte_of(place) + 1, F_RDLCK);
}

int vn_member_join(struct vn_state *state)
{
	for (u32 place = 0; place < VN_MAX_MEMBERS; place++) {
		int err = vn_byte_lock(state->folder.fd, byte_of(place), F_WRLCK);

		if (!err)
			take_place(state, place);
		if (err != -EAGAIN)
			return err;
	}
	return -EUSERS;
}

/* Even if it has not been reaped. In doubt, it has not. */
static bool has_ended(u32 pid)
{
	struct pollfd process = { (int)syscall(SYS_pidfd_open, pid, 0), POLLIN };
	bool ended;

	if (process.fd < 0)
		return errno == ESRCH;
	ended = poll(&process, 1, 0) > 0;
	close(process.fd);
	return ended;
}

bool vn_member_is_alive(const struct vn_state *state, u32 id, u32 *pid)
{
	const struct vn_member *member = vn_member_of(state, id);
	int fd = state->folder.fd;

	*pid = state->self.pid;
	if (id == state->self.id)
		return true;
	if (!id || READ_ONCE(member->id) != id)
		return false;
	if (vn_byte_is_held(fd, byte_of(id) + 1, pid))
		return true;
	if (!vn_byte_is_held(fd, byte_of(id), pid))
		return false;

	/*
	 * A lock with no tag. Either the member has closed another descriptor of the
	 * file, or it has ended and a child that it forked has yet to close this one.
	 */
	if (!state->self.pid_namespace ||
	    READ_ONCE(member->pid_namespace) != state->self.pid_namespace)
		return true;
	*pid = READ_ONCE(member->pid);
	return !has_ended(*pid);
}

u64 vn_members_backing(const struct vn_state *state)
{
	u64 sum = 0;

	for (u32 place = 0; place < VN_MAX_MEMBERS; place++) {
		struct vn_member *member = vn_member_of(state, place);
		s64 backing = atomic64_read(&member->backing);
		u32 id = READ_ONCE(member->id), pid;

		if (backing > 0 && id != state->self.id && vn_member_is_alive(state, id, &pid))
			sum += backing;
	}
	return sum;
}
