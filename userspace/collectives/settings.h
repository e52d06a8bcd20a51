/* SPDX-License-Identifier: MIT */
/* A rank's settings, from its caller and the environment. */
#ifndef CC_SETTINGS_H
#define CC_SETTINGS_H

#include "collectives/collectives.h"
#include "common/address.h"

#define CC_ROOT_VARIABLE "NEURON_RT_ROOT_COMM_ID"
#define CC_JOIN_VARIABLE "VNEURON_JOIN_TIMEOUT"

struct cc_settings {
	u32 rank;
	u32 size;
	struct address root;
	char job[200]; /* may be empty, which fits any */
	bool shares_port;
	u64 join_ns;
	void (*warn)(const char *message);
	struct cc_host host;
};

int cc_read_settings(struct cc_settings *settings, const struct vneuron_rank *rank);

#endif
