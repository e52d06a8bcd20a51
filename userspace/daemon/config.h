/* SPDX-License-Identifier: MIT */
/* The daemon's settings, from neuron-rtd.config and an instance's file. */
#ifndef VN_RTD_CONFIG_H
#define VN_RTD_CONFIG_H

#include <limits.h>

#include "rpc/socket.h"

#define MAX_DEVICES 64
#define MAX_QUEUE_SIZE 1024
#define MAX_TIMEOUT_SECONDS (UINT32_MAX / 1000)

struct config {
	char name[256];
	struct address address;
	struct stat socket_file;	    /* that we have made there */
	u64 devices;			    /* a bit for each, or 0 for all */
	char devices_origin[PATH_MAX + 32]; /* for a message about them */
	unsigned int hugepages_per_device;
	unsigned int timeout_seconds;
	unsigned int queue_size;
	bool drop_capabilities;
};

extern struct config config;

/* @path and @instance may be NULL. The instance's file has the last word. */
int config_read(const char *path, const char *instance);

static inline bool is_contiguous(u64 mask)
{
	return !(mask & (mask + (mask & -mask)));
}

#endif
