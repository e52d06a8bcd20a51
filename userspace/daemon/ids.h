/* SPDX-License-Identifier: MIT */
/*
 * The numbers that clients get. A gRPC channel reconnects by itself, so a client may bring
 * those of another run, or of another daemon. Each run therefore counts from a random start,
 * which asks for no file that survives and no clock that is right.
 */
#ifndef VN_RTD_IDS_H
#define VN_RTD_IDS_H

#include "common/util.h"

/* In the refusal of a number or name that the daemon does not know. */
#define MAYBE_RESTARTED "the daemon may have restarted"

int ids_init(void);
/* For a group or a model. They come round after two billion, so pass over those in use. */
u32 ids_next_handle(void);
/* For a session or a cookie. */
u64 ids_next_serial(void);

#endif
