/* SPDX-License-Identifier: MIT */
/* The ioctls, as a host hands them to the chip. */
#ifndef VN_COMMAND_H
#define VN_COMMAND_H

#include "chip/client.h"

/* Runs an &enum drm_vneuron_command on its argument, which the host has copied in. */
int vn_client_command(struct vn_client *client, u32 command, void *argument);

#endif
