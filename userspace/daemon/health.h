/* SPDX-License-Identifier: MIT */
/* gRPC's health service. Once the daemon is not serving, it never will be again. */
#ifndef VN_RTD_HEALTH_H
#define VN_RTD_HEALTH_H

void health_fail(void);
/* Stops serving if a device has been taken from the daemon, which only a restart mends. */
void health_recheck(void);

#endif
