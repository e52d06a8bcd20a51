/* SPDX-License-Identifier: MIT */
/* The state folder, and the one file in it. */
#ifndef VN_FOLDER_H
#define VN_FOLDER_H

#include <limits.h>
#include <sys/stat.h>

#include "common/own_folder.h"
#include "common/util.h"

#define VN_LEDGER_NAME "ledger"

/**
 * struct vn_folder - an open state folder
 * @name: as the user knows it
 * @status: of the folder
 * @guard: a descriptor of it, whose flock() keeps systemd-tmpfiles away; or -1
 * @fd: of the file
 * @file_status: the file's, at opening
 * @file_path: absolute
 */
struct vn_folder {
	char name[PATH_MAX];
	struct stat status;
	int guard;
	int fd;
	struct stat file_status;
	char file_path[PATH_MAX + sizeof(VN_LEDGER_NAME)];
};

/* Makes both if need be. An empty @chosen is the user's own. */
int vn_folder_open(struct vn_folder *folder, const char *chosen);
void vn_folder_close(struct vn_folder *folder);
/* Keeps the file open for the next opening, since to close it drops this process's record locks. */
void vn_folder_set_aside(struct vn_folder *folder);
/* Gives the file to whoever may write the folder, whatever our umask and our own group. */
void vn_folder_share_file(const struct vn_folder *folder);
bool vn_folder_is_our_file(const struct vn_folder *folder, const struct stat *status);
/* Returns @err, with a message. */
int vn_folder_refuse(const struct vn_folder *folder, int err);

#endif
