// SPDX-License-Identifier: MIT
#include "daemon/health.h"

#include <stdlib.h>

#include "daemon/devices.h"
#include "daemon/log.h"
#include "daemon/methods.h"
#include "protocol/health.pb-c.h"
#include "rpc/server.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

struct watcher {
	TAILQ_ENTRY(watcher) link;
	struct call *call;
};

static TAILQ_HEAD(, watcher) watchers = TAILQ_HEAD_INITIALIZER(watchers);
static int health = STATUS(SERVING);

static void send_health(struct call *call, int status)
{
	Grpc__Health__V1__HealthCheckResponse response =
		GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;

	response.status = status;
	call_send(call, &response);
}

void health_fail(void)
{
	struct watcher *watcher;

	if (health == STATUS(NOT_SERVING))
		return;
	health = STATUS(NOT_SERVING);
	TAILQ_FOREACH(watcher, &watchers, link)
		send_health(watcher->call, health);
}

static bool is_lost(const struct device *device)
{
	return vneuron_query(devices.machine, device->position, VNEURON_QUERY_COUNTERS, NULL, 0,
			     0) == -ENODEV;
}

/* One core that an operator takes back is no reason to send clients elsewhere, but the last is. */
void health_recheck(void)
{
	unsigned int left = 0;

	for (struct core *core = devices.cores; core < devices.cores + devices.core_count; core++) {
		if (!core->gone && vneuron_check_core(devices.machine, core->id)) {
			core->gone = true;
			log_line(LOG_ERR, "%s; to this daemon, that means a restart",
				 vneuron_error());
		}
		if (core->gone && is_lost(core->device))
			health_fail();
		left += !core->gone;
	}
	if (!left)
		health_fail();
}

static bool is_known(const struct call *call, const Grpc__Health__V1__HealthCheckRequest *request)
{
	return !*request->service || server_has_service(call->connection->server, request->service);
}

static void check(struct call *call, const void *request)
{
	if (!is_known(call, request)) {
		call_end(call, vn_fail(GRPC_NOT_FOUND, "neuron-rtd has no such service"));
		return;
	}
	send_health(call, health);
	call_end(call, GRPC_OK);
}

static void watch(struct call *call, const void *request)
{
	struct watcher *watcher;

	if (!is_known(call, request)) {
		send_health(call, STATUS(SERVICE_UNKNOWN));
		return;
	}
	call->state = watcher = malloc(sizeof(*watcher));
	if (!watcher) {
		call_end(call, wire_out_of_memory());
		return;
	}
	watcher->call = call;
	TAILQ_INSERT_TAIL(&watchers, watcher, link);
	send_health(call, health);
}

static void stop_watching(struct call *call)
{
	struct watcher *watcher = call->state;

	if (watcher)
		TAILQ_REMOVE(&watchers, watcher, link);
	free(watcher);
}

const struct method health_methods[] = {
	{ &grpc__health__v1__health__descriptor, "Check", .request = check,
	  .while_draining = true },
	{ &grpc__health__v1__health__descriptor, "Watch", .request = watch, .closed = stop_watching,
	  .while_draining = true },
	{},
};
