/* SPDX-License-Identifier: MIT */
/* Serves the metrics over HTTP. It has no thread, and answers only within server_serve(). */
#ifndef VN_MONITOR_SERVER_H
#define VN_MONITOR_SERVER_H

#include "tools/neuron-monitor/metrics.h"

struct MHD_Daemon;

/* @address is [HOST:]PORT. It says on standard error where it listens. */
int server_start(struct MHD_Daemon **server, const char *address, struct metrics *metrics);
/* May return sooner. */
void server_serve(struct MHD_Daemon *server, int milliseconds);
void server_stop(struct MHD_Daemon *server);

#endif
