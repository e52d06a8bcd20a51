/* SPDX-License-Identifier: MIT */
/* The daemon's life, from being ready to having drained. */
#ifndef VN_RTD_SERVICE_H
#define VN_RTD_SERVICE_H

/* Serves the listening socket @fd until a signal. */
int service_run(int fd);

#endif
