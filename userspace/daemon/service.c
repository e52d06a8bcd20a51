// SPDX-License-Identifier: MIT
#include "daemon/service.h"

#include <event2/thread.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "daemon/errand.h"
#include "daemon/health.h"
#include "daemon/ids.h"
#include "daemon/log.h"
#include "daemon/methods.h"
#include "daemon/model.h"
#include "daemon/post.h"
#include "daemon/shm.h"
#include "protocol/rtd.h"
#include "rpc/pulse.h"
#include "rpc/server.h"
#include "rpc/socket.h"

#define DRAIN_NS (30 * NSEC_PER_SEC)
#define FAREWELL_NS (2 * NSEC_PER_SEC)

static const struct method *const methods[] = {
	infer_methods, post_methods,	health_methods, session_methods,
	group_methods, load_methods,	model_methods,	listing_methods,
	shm_methods,   counter_methods, NULL,
};

static struct server server = {
	.name = RTD_NAME,
	.if_too_large = RTD_IF_TOO_LARGE,
	.methods = methods,
	.departed = post_forget,
	.log = log_line,
};
static unsigned int signal_count;

static void on_signal(int number, short what, void *unused)
{
	signal_count++;
}

static void on_tick(int fd, short what, void *unused)
{
	if (!server.draining)
		health_recheck();
}

static bool is_signalled(void)
{
	return signal_count;
}

/* A second signal cuts the wait short. */
static bool is_drained(void)
{
	return signal_count > 1 || (devices_are_idle() && !post_has_results());
}

static bool is_alone(void)
{
	return !server.connection_count;
}

/* The tick sees to it that the deadline is looked at. */
static void run_until(bool (*condition)(void), u64 limit_ns)
{
	u64 began_ns = vn_clock_ns(CLOCK_MONOTONIC);

	while (!condition() && vn_clock_ns(CLOCK_MONOTONIC) - began_ns < limit_ns)
		event_base_loop(server.events, EVLOOP_ONCE);
}

static void serve(struct event_base *events)
{
	const struct drm_vneuron_device_info *first = &devices.at[0].info;

	log_line(LOG_NOTICE, "serving %u device%s from number %u on (%s, %s backend) at %s",
		 devices.count, devices.count == 1 ? "" : "s", first->index, first->profile,
		 vneuron_backend(devices.machine), address_text(&config.address).s);
	sd_notify(false, "READY=1");
	run_until(is_signalled, UINT64_MAX);

	sd_notify(false, "STOPPING=1");
	socket_remove(&config.address, &config.socket_file);
	server_drain(&server);
	health_fail();
	run_until(is_drained, DRAIN_NS);
	server_dismiss(&server);
	run_until(is_alone, FAREWELL_NS);
}

int service_run(int fd)
{
	const struct owner everyone = { .uid = 0 };
	int err = ids_init();

	if (err)
		return err;
	server.events = evthread_use_pthreads() ? NULL : event_base_new();
	if (!server.events)
		return vn_out_of_memory();
	budget_describe("messages and models");
	err = server_start(&server, fd);
	if (!err)
		err = devices_start_workers(server.events);
	if (!err)
		err = with_pulse(server.events, on_tick, on_signal, serve);

	server_stop(&server);
	errands_forget();
	models_release(&everyone);
	shm_release(&everyone);
	devices_stop_workers();
	event_base_free(server.events);
	return err;
}
