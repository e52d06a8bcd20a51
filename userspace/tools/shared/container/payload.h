/* SPDX-License-Identifier: MIT */
/* The tools and libraries that a container gets with its devices. */
#ifndef VN_CONTAINER_PAYLOAD_H
#define VN_CONTAINER_PAYLOAD_H

#include <jansson.h>

/* Makes an object whose keys are paths in the container, and whose values are the host's. */
int find_payload(json_t **payload);

static inline json_t *payload_mount_options(void)
{
	return json_pack("[ssss]", "bind", "ro", "nosuid", "nodev");
}

#endif
