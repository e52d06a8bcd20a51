/* SPDX-License-Identifier: MIT */
/*
 * The rendezvous: a thread beside rank 0, to which every rank stays connected. It gathers
 * their cards into tables, and tells all when one has ended or failed. No data passes it.
 */
#ifndef CC_ROOT_H
#define CC_ROOT_H

#include "collectives/settings.h"

struct cc_root;

/* @fd becomes rank 0's connection, with which the thread ends. Fails as address_listen() does. */
int cc_root_start(const struct cc_settings *settings, int *fd, struct cc_root **root);
/* Once that has been closed. */
void cc_root_free(struct cc_root *root);

#endif
