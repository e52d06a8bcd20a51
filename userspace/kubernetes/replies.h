/* SPDX-License-Identifier: MIT */
/* The plugin's answers, as messages. Each of these ends the call if it runs out of memory. */
#ifndef VN_KUBERNETES_REPLIES_H
#define VN_KUBERNETES_REPLIES_H

#include "kubernetes/grant.h"
#include "protocol/device_plugin.pb-c.h"
#include "rpc/call.h"

void send_units(struct call *call, const struct units *listed, const struct units *healthy);
/* These two have an entry for each container. */
void send_selections(struct call *call, const struct units *chosen, size_t count);
void send_grants(struct call *call, const struct grant *grants, size_t count);

#endif
