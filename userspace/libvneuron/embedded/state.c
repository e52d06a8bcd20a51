// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/state.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"
#include "libvneuron/embedded/damage.h"
#include "libvneuron/embedded/locks.h"
#include "libvneuron/embedded/members.h"

#define MAGIC "vneuron"
#define LEDGER_VERSION_OF_0_1 3

static size_t file_size(const struct vn_profile *profile)
{
	return sizeof(struct vn_state_file) + profile->devices * sizeof(struct vn_shared_device);
}

/* A header of zeroes is one that was never written. */
static bool is_blank(const struct vn_state_header *header)
{
	return !memchr_inv(header, 0, offsetof(struct vn_state_header, release));
}

static bool agree(const struct vn_state_header *a, const struct vn_state_header *b)
{
	return !memcmp(a, b, offsetof(struct vn_state_header, release));
}

static int lock_setup(const struct vn_folder *folder, short type)
{
	int err = vn_byte_lock(folder->fd, VN_BYTE_SETUP, type);
	u32 pid;

	if (err != -EAGAIN)
		return err ? vn_folder_refuse(folder, err) : 0;
	/* Or we would find our own. Release 0.1 has none, and its lock names it. */
	vn_byte_tag(folder->fd, VN_BYTE_SETUP_TAG, F_UNLCK);
	if (!vn_byte_is_held(folder->fd, VN_BYTE_SETUP_TAG, &pid))
		vn_byte_is_held(folder->fd, VN_BYTE_SETUP, &pid);
	vn_error_set("cannot use the state folder %s", folder->name);
	vn_append_stopped(pid);
	return -EAGAIN;
}

static int format(const struct vn_state *state, const struct vn_state_header *header)
{
	int fd = state->folder.fd, err;

	/* Those who used a file of this name before may not know yet that it is gone. */
	for (u64 end = ktime_get_ns() + VN_TRUST_US * 1000ULL; ktime_get_ns() < end;)
		usleep(VN_TRUST_US);
	/* Its blocks are allocated now, since a full disk would later show up as SIGBUS. */
	err = ftruncate(fd, 0) ? vn_errno() : -posix_fallocate(fd, 0, (off_t)state->size);
	if (!err && pwrite(fd, header, sizeof(*header), 0) != sizeof(*header))
		err = vn_errno();
	return err ? vn_folder_refuse(&state->folder, err) : 0;
}

/* Its users have yet to find out. They keep the old file, and must not write into ours. */
static int replace_damaged(const struct vn_folder *folder, u32 user)
{
	struct stat status;

	if (!stat(folder->file_path, &status) && vn_folder_is_our_file(folder, &status) &&
	    unlink(folder->file_path))
		return vn_fail(vn_errno(),
			       "%s was truncated while %s was using it, and cannot be replaced: "
			       "%m; remove it" VN_OR_ANOTHER_FOLDER,
			       folder->file_path, vn_holder_text(user).s);
	return vn_fail(-EAGAIN, "%s keeps being truncated; stop what does that", folder->file_path);
}

/* Starts the machine afresh, if nobody is using it. */
static int change_header(const struct vn_state *state, const struct vn_state_header *found,
			 const struct vn_state_header *wanted)
{
	const struct vn_folder *folder = &state->folder;
	int err = lock_setup(folder, F_WRLCK);
	u32 pid;

	if (err)
		return err;
	if (!vn_byte_is_held(folder->fd, VN_BYTE_PRESENCE, &pid))
		return format(state, wanted);

	if (is_blank(found) || agree(found, wanted))
		return replace_damaged(folder, pid);
	if (found->version != VN_LEDGER_VERSION)
		return vn_fail(-EBUSY,
			       "%s is using %s with vneuron %s (ledger version %u), and this is "
			       "vneuron " VNEURON_VERSION
			       " (ledger version %u); end that process" VN_OR_ANOTHER_FOLDER,
			       vn_holder_text(pid).s, folder->name,
			       found->version > LEDGER_VERSION_OF_0_1 ? found->release : "0.1",
			       found->version, VN_LEDGER_VERSION);
	return vn_fail(-EBUSY,
		       "VNEURON_PROFILE or vneuron.conf asks for %s, but %s is using %s as an "
		       "%s; ask for that" VN_OR_ANOTHER_FOLDER,
		       wanted->profile, vn_holder_text(pid).s, folder->name, found->profile);
}

static int agree_on_header(struct vn_state *state)
{
	struct vn_state_header found = {},
			       wanted = { MAGIC, VN_LEDGER_VERSION, "", VNEURON_VERSION };
	const struct vn_folder *folder = &state->folder;
	struct stat status;

	if (pread(folder->fd, &found, sizeof(found), 0) < 0 || fstat(folder->fd, &status))
		return vn_folder_refuse(folder, vn_errno());
	if (!is_blank(&found) && strncmp(found.magic, MAGIC, sizeof(found.magic)) != 0)
		return vn_fail(-EEXIST,
			       "%s/" VN_LEDGER_NAME
			       " is not vneuron's; move it away" VN_OR_ANOTHER_FOLDER,
			       folder->name);
	vn_folder_share_file(folder);
	vn_terminate(found.profile);
	vn_terminate(found.release);

	if (!state->profile)
		state->profile = vn_profile_find(found.profile);
	if (!state->profile)
		state->profile = vn_profile_find(VN_DEFAULT_PROFILE);
	strscpy(wanted.profile, state->profile->name, sizeof(wanted.profile));
	state->size = file_size(state->profile);
	if (agree(&found, &wanted) && (size_t)status.st_size >= state->size)
		return 0;
	return change_header(state, &found, &wanted);
}

/* Afterwards nobody can change the header. Fails with -EAGAIN while another is in the way. */
static int enter(struct vn_state *state)
{
	const struct vn_folder *folder = &state->folder;
	int err;

	vn_byte_tag(folder->fd, VN_BYTE_SETUP_TAG, F_RDLCK);
	err = lock_setup(folder, F_RDLCK);
	if (!err)
		err = agree_on_header(state);
	if (!err) {
		/* The tag first, since whoever asks is told of the oldest. */
		vn_byte_tag(folder->fd, VN_BYTE_PRESENCE, F_RDLCK);
		err = vn_byte_lock(folder->fd, VN_BYTE_PRESENCE, F_RDLCK);
		if (err)
			vn_folder_refuse(folder, err);
	}
	vn_byte_lock(folder->fd, VN_BYTE_SETUP, F_UNLCK);
	vn_byte_tag(folder->fd, VN_BYTE_SETUP_TAG, F_UNLCK);
	return err;
}

static int map_and_join(struct vn_state *state)
{
	int err;

	state->file = mmap(NULL, state->size, PROT_READ | PROT_WRITE, MAP_SHARED, state->folder.fd,
			   0);
	if (state->file == MAP_FAILED)
		return vn_folder_refuse(&state->folder, vn_errno());
	madvise(state->file, state->size, MADV_DONTFORK);
	vn_state_watch(state);

	err = vn_member_join(state);
	if (!err)
		return 0;
	vn_state_watch(NULL);
	munmap(state->file, state->size);
	return vn_folder_refuse(&state->folder, err);
}

/* Its locks are all record locks, and a copy of it may be in this very process. */
static bool is_used_by_release_0_1(int fd)
{
	struct vn_state_header found = {};
	u32 pid;

	return pread(fd, &found, sizeof(found), 0) > 0 && found.version == LEDGER_VERSION_OF_0_1 &&
	       vn_byte_is_held(fd, VN_BYTE_PRESENCE, &pid);
}

static int try_to_open(struct vn_state *state, const char *chosen, const struct vn_profile *profile)
{
	int err;

	*state = (struct vn_state){ .profile = profile };
	err = vn_folder_open(&state->folder, chosen);
	if (err)
		return err;
	err = enter(state);
	if (!err)
		err = map_and_join(state);
	if (!err)
		return 0;
	if (is_used_by_release_0_1(state->folder.fd))
		vn_folder_set_aside(&state->folder);
	vn_folder_close(&state->folder);
	return err;
}

int vn_state_open(struct vn_state *state, const char *chosen, const struct vn_profile *profile)
{
	for (int looks = 0; looks < VN_PATIENCE; looks++) {
		int err = try_to_open(state, chosen, profile);

		if (err != -EAGAIN)
			return err;
		usleep(1000);
	}
	return -ENOLCK;
}

void vn_state_close(struct vn_state *state)
{
	munmap(state->file, state->size);
	vn_folder_close(&state->folder);
}
