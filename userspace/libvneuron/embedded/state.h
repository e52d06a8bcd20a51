/* SPDX-License-Identifier: MIT */
/* The file through which embedded processes make up one machine. */
#ifndef VN_STATE_H
#define VN_STATE_H

#include "chip/ledger.h"
#include "libvneuron/embedded/folder.h"

/* Each opens every device. The surplus is for those that are being refused a slot. */
#define VN_MAX_MEMBERS (2 * VNEURON_MAX_CLIENTS)

/* How often, a millisecond apart, we look whether a process has moved on from a lock. */
#define VN_PATIENCE 3000

/* The same in every version, but that release 0.1 lacks the last field. */
struct vn_state_header {
	char magic[12];
	u32 version;
	char profile[48];
	char release[32]; /* that wrote it; any other with that version can share the file */
};

/**
 * struct vn_member - one copy of this library, in one process, that has the file open
 * @id: its place in the table, and how many have had that place. Never 0.
 * @pid: in its own namespace
 * @pid_namespace: that one's inode, or 0
 * @backing: the RAM that its objects take
 */
struct vn_member {
	u32 id;
	u32 pid;
	u64 pid_namespace;
	atomic64_t backing;
};

/**
 * struct vn_shared_device - a ledger, and the members behind it
 * @lock: vn_ledger_lock(). The low half is its holder's id, and the high half counts holders.
 * @slots: the id of the member that has each
 * @ledger: the chip's
 */
struct vn_shared_device {
	u64 lock;
	u32 slots[VNEURON_MAX_CLIENTS];
	struct vn_ledger ledger;
};

struct vn_state_file {
	struct vn_state_header header;
	struct vn_member members[VN_MAX_MEMBERS];
	struct vn_shared_device devices[];
};

/**
 * struct vn_state - our hold on the file
 * @folder: and the open file in it
 * @file: its mapping
 * @size: of that
 * @profile: as the header has it
 * @self: a copy of our own record
 * @trusted_until_ns: see vn_state_inspect()
 * @damage: what has become of the file, completing "the state file X"; NULL if it is well
 */
struct vn_state {
	struct vn_folder folder;
	struct vn_state_file *file;
	size_t size;
	const struct vn_profile *profile;
	struct vn_member self;
	u64 trusted_until_ns;
	const char *damage;
};

/* An empty @folder is the user's own, and a NULL @profile the folder's. */
int vn_state_open(struct vn_state *state, const char *folder, const struct vn_profile *profile);
/* Its watch must have ended. */
void vn_state_close(struct vn_state *state);

#endif
