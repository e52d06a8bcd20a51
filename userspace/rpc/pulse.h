/* SPDX-License-Identifier: MIT */
/* What every server's event loop has: a tick each second, and the signals that ask it to end. */
#ifndef VN_RPC_PULSE_H
#define VN_RPC_PULSE_H

#include <event2/event.h>

/* Calls @serve with those set up. The callbacks' argument is @events. */
int with_pulse(struct event_base *events, event_callback_fn on_tick, event_callback_fn on_signal,
	       void (*serve)(struct event_base *events));

#endif
