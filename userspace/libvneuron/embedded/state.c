// SPDX-License-Identifier: MIT
#include "libvneuron/embedded/state.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"

#define MAGIC "vneuron"
#define LEDGER_NAME "ledger"
#define OR_ANOTHER_FOLDER ", or point VNEURON_STATE_DIR at another folder"

/* The bytes that are locked. They are only names, and have nothing to do with the contents. */
enum {
	LOCK_SETUP,
	LOCK_PRESENCE, /* shared by every process that has the file mapped */
	LOCK_FIRST_LEDGER,
	LOCK_FIRST_SLOT = LOCK_FIRST_LEDGER + VN_MAX_DEVICES,
};

/* The same in every version. */
struct state_header {
	char magic[12];
	u32 version;
	char profile[48];
};

struct vn_state_file {
	struct state_header header;
	struct vn_ledger ledgers[];
};

static int set_lock(int fd, off_t byte, short type)
{
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };

	/* The kernel takes two threads that wait for different devices for a deadlock. */
	while (fcntl(fd, F_SETLKW, &lock))
		if (errno != EINTR && errno != EDEADLK)
			return vn_errno();
	return 0;
}

static bool is_locked(int fd, off_t byte, u32 *pid)
{
	struct flock lock = {
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
	};

	/* In doubt, the holder lives: that never gives a core to two processes. */
	fcntl(fd, F_GETLK, &lock);
	*pid = max(lock.l_pid, 0);
	return lock.l_type != F_UNLCK;
}

static off_t slot_lock(u32 device, u32 slot)
{
	/* Spaced out, as the kernel merges a process's adjoining locks and could fail to split them. */
	return LOCK_FIRST_SLOT + 2 * ((off_t)device * VNEURON_MAX_CLIENTS + slot) + 1;
}

void vn_state_lock(const struct vn_state *state, u32 device)
{
	/* Only a kernel that is out of memory refuses, and there is no going on without it. */
	while (set_lock(state->fd, LOCK_FIRST_LEDGER + device, F_WRLCK) == -ENOLCK)
		usleep(1000);
}

void vn_state_unlock(const struct vn_state *state, u32 device)
{
	set_lock(state->fd, LOCK_FIRST_LEDGER + device, F_UNLCK);
}

int vn_state_hold_slot(const struct vn_state *state, u32 device, u32 slot)
{
	return set_lock(state->fd, slot_lock(device, slot), F_WRLCK);
}

void vn_state_drop_slot(const struct vn_state *state, u32 device, u32 slot)
{
	set_lock(state->fd, slot_lock(device, slot), F_UNLCK);
}

bool vn_state_slot_holder(const struct vn_state *state, u32 device, u32 slot, u32 *pid)
{
	return is_locked(state->fd, slot_lock(device, slot), pid);
}

struct vn_ledger *vn_state_ledger(const struct vn_state *state, u32 device)
{
	return &state->file->ledgers[device];
}

static int unusable(const char *folder, int err)
{
	return vn_fail(err, "cannot use the state folder %s: %s; mend that" OR_ANOTHER_FOLDER,
		       folder, strerror(-err));
}

/* A header of zeroes is one that was never written. */
static bool is_foreign(int fd)
{
	struct state_header header = {};

	return pread(fd, &header, sizeof(header), 0) > 0 &&
	       memchr_inv(&header, 0, sizeof(header)) &&
	       strncmp(header.magic, MAGIC, sizeof(header.magic)) != 0;
}

/* Whoever may write the folder may share the machine, whatever our umask and our own group. */
static void share_like_folder(int fd, const struct stat *folder)
{
	mode_t writers = folder->st_mode & (S_IWGRP | S_IWOTH);

	/* Only the file's owner may do either, and so it has been done already if these fail. */
	if ((writers & S_IWGRP) && fchown(fd, -1, folder->st_gid) && !(writers & S_IWOTH))
		writers = 0;
	fchmod(fd, S_IRUSR | S_IWUSR | writers | writers << 1);
}

/* Returns a descriptor of the ledger's file, and the folder's name. */
static int open_ledger(const char *chosen, char folder[PATH_MAX])
{
	bool is_default = !*chosen;
	struct stat status;
	int dir, fd;

	/* Not under TMPDIR or XDG_RUNTIME_DIR, which differ between one user's logins and jobs. */
	if (is_default)
		snprintf(folder, PATH_MAX, "/tmp/vneuron-%u", geteuid());
	else
		snprintf(folder, PATH_MAX, "%s", chosen);
	if (mkdir(folder, 0700) && errno != EEXIST)
		return unusable(folder, vn_errno());
	dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC | (is_default ? O_NOFOLLOW : 0));
	if (dir < 0)
		return unusable(folder, vn_errno());

	if (fstat(dir, &status) ||
	    (is_default && (status.st_uid != geteuid() || (status.st_mode & 077)))) {
		close(dir);
		return vn_fail(
			-EACCES,
			"the state folder %s is not private to you; remove it" OR_ANOTHER_FOLDER,
			folder);
	}
	fd = openat(dir, LEDGER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		fd = unusable(folder, vn_errno());
	else if (!is_foreign(fd))
		share_like_folder(fd, &status);
	close(dir);
	return fd;
}

static size_t file_size(const struct vn_profile *profile)
{
	return sizeof(struct vn_state_file) + profile->devices * sizeof(struct vn_ledger);
}

/* Its blocks are allocated now, since a full disk would later show up as SIGBUS. */
static int format(int fd, const struct state_header *header, size_t size)
{
	int err = ftruncate(fd, 0) ? vn_errno() : -posix_fallocate(fd, 0, (off_t)size);

	if (!err && pwrite(fd, header, sizeof(*header), 0) != sizeof(*header))
		err = vn_errno();
	return err;
}

/* Settles the profile, and starts the machine afresh if it differs and nobody is using it. */
static int agree_on_profile(struct vn_state *state, const char *folder)
{
	struct state_header found = {}, wanted = { MAGIC, VN_LEDGER_VERSION };
	struct stat status = {};
	u32 pid;
	int err;

	if (pread(state->fd, &found, sizeof(found), 0) < 0 || fstat(state->fd, &status))
		return unusable(folder, vn_errno());
	found.profile[sizeof(found.profile) - 1] = '\0';
	if (!state->profile)
		state->profile = vn_profile_find(found.profile) ?:
								  vn_profile_find(VN_DEFAULT_PROFILE);
	strscpy(wanted.profile, state->profile->name, sizeof(wanted.profile));
	state->size = file_size(state->profile);
	if (!memcmp(&found, &wanted, sizeof(found)) && (size_t)status.st_size == state->size)
		return 0;

	if (is_foreign(state->fd))
		return vn_fail(-EEXIST,
			       "%s/" LEDGER_NAME
			       " is not vneuron's; move it away" OR_ANOTHER_FOLDER,
			       folder);
	if (!is_locked(state->fd, LOCK_PRESENCE, &pid)) {
		err = format(state->fd, &wanted, state->size);
		return err ? unusable(folder, err) : 0;
	}
	if (found.version != VN_LEDGER_VERSION)
		return vn_fail(-EBUSY,
			       "PID %u is using %s with ledger version %u, and this vneuron has "
			       "version %u; end that process" OR_ANOTHER_FOLDER,
			       pid, folder, found.version, VN_LEDGER_VERSION);
	return vn_fail(-EBUSY,
		       "VNEURON_PROFILE or vneuron.conf asks for %s, but PID %u is using %s as an "
		       "%s; ask for that" OR_ANOTHER_FOLDER,
		       wanted.profile, pid, folder, found.profile);
}

static int map_ledgers(struct vn_state *state, const char *folder)
{
	int err = set_lock(state->fd, LOCK_SETUP, F_WRLCK);

	if (err)
		return unusable(folder, err);
	err = agree_on_profile(state, folder);
	if (err)
		return err;
	err = set_lock(state->fd, LOCK_PRESENCE, F_RDLCK) ?:
							    set_lock(state->fd, LOCK_SETUP, F_UNLCK);
	if (err)
		return unusable(folder, err);

	state->file = mmap(NULL, state->size, PROT_READ | PROT_WRITE, MAP_SHARED, state->fd, 0);
	if (state->file == MAP_FAILED)
		return unusable(folder, vn_errno());
	madvise(state->file, state->size, MADV_DONTFORK);
	return 0;
}

int vn_state_open(struct vn_state *state, const char *chosen, const struct vn_profile *profile)
{
	char folder[PATH_MAX];
	int err;

	*state = (struct vn_state){ .fd = open_ledger(chosen, folder), .profile = profile };
	if (state->fd < 0)
		return state->fd;
	err = map_ledgers(state, folder);
	if (err)
		close(state->fd);
	return err;
}

void vn_state_close(struct vn_state *state)
{
	munmap(state->file, state->size);
	close(state->fd);
}
