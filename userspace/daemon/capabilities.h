/* SPDX-License-Identifier: MIT */
#ifndef VN_RTD_CAPABILITIES_H
#define VN_RTD_CAPABILITIES_H

/* Of this thread, and so of those that it starts. */
int drop_capabilities(void);

#endif
