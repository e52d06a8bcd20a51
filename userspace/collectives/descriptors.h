/* SPDX-License-Identifier: MIT */
/*
 * Descriptors that a forked child does not keep. A rank's end shows as the end of its
 * connection, which a worker that it had forked would otherwise hold open.
 */
#ifndef CC_DESCRIPTORS_H
#define CC_DESCRIPTORS_H

/* Returns @fd, which may be an error. Without memory it closes it, and returns -1. */
int cc_keep_from_children(int fd);
/* Leaves -1, which it also takes. */
void cc_close(int *fd);

#endif
