// SPDX-License-Identifier: MIT
#include "rpc/pulse.h"

#include <signal.h>

#include "common/error.h"
#include "common/util.h"

int with_pulse(struct event_base *events, event_callback_fn on_tick, event_callback_fn on_signal,
	       void (*serve)(struct event_base *events))
{
	struct event *own[] = {
		event_new(events, -1, EV_PERSIST, on_tick, events),
		evsignal_new(events, SIGTERM, on_signal, events),
		evsignal_new(events, SIGINT, on_signal, events),
	};
	const struct timeval second = { .tv_sec = 1 };
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (!own[i] || event_add(own[i], i ? NULL : &second))
			err = vn_out_of_memory();
	if (!err)
		serve(events);
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (own[i])
			event_free(own[i]);
	return err;
}
