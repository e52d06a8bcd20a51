/* SPDX-License-Identifier: MIT */
/* The parts of 'vneuron exec'. All of them leave a message when they fail. */
#ifndef VN_TOOL_EXEC_H
#define VN_TOOL_EXEC_H

#include "tools/shared/command.h"

/* mounts.c */
int enter_private_mounts(void);
/*
 * Lays a folder that we can write over @folder, with all of its entries but those that match
 * the fnmatch() pattern @omitted. They are the same files as before. Returns the old folder, open.
 */
int open_up(const char *folder, const char *omitted);
/* Or what a program made there would be lost at its end, without a word. */
int seal(const char *folder);
int mount_at(const char *target, const char *source, const char *type, unsigned long flags,
	     const char *options);
/* Shows @source at @target, which it makes as a file of @type. */
int graft(const char *target, const char *source, mode_t type);
/* For the result of a call that makes @path, and sets errno. */
int made(int result, const char *path);

/* dev.c: /dev/neuronN and /proc/devices. Returns the major number. */
int show_nodes(struct vneuron *machine);

/* aws.c */
int show_installation(void);

/* sysfs.c: the trees of the embedded machine, as plain files. */
struct forest;
int forest_open(struct forest **forest);
/* A forked child needs a machine of its own. */
int forest_reopen(struct forest *forest);
struct vneuron *forest_machine(const struct forest *forest);
int forest_plant(struct forest *forest, unsigned int major);
/* What cannot be read or written now is tried again the next time. */
void forest_refresh(struct forest *forest);
void forest_close(struct forest *forest);

/* keeper.c: starts a process that keeps @forest fresh until this one ends. */
int start_keeper(struct forest *forest);

#endif
