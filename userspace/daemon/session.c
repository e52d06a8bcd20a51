// SPDX-License-Identifier: MIT
/* A session is a call that stays open, so it ends with its client however that ends. */
#include <stdlib.h>

#include "daemon/methods.h"
#include "daemon/model.h"
#include "daemon/shm.h"

static Nrt__Version runtime_version(void)
{
	Nrt__Version version = NRT__VERSION__INIT;
	char *dot;

	version.full_version = VNEURON_VERSION;
	version.major_num = strtoul(VNEURON_VERSION, &dot, 10);
	version.minor_num = strtoul(dot + 1, NULL, 10);
	return version;
}

static void open_session(struct call *call)
{
	Nrt__SessionMonitorResponse response = NRT__SESSION_MONITOR_RESPONSE__INIT;
	struct owner *owner = owner_open_session(call->peer);
	Nrt__Version version = runtime_version();

	if (!owner) {
		call_end(call, wire_out_of_memory());
		return;
	}
	call->state = owner;
	response.session_id = owner->session;
	response.runtime_version = &version;
	call_send(call, &response);
}

static void close_session(struct call *call)
{
	struct owner *owner = call->state;

	if (!owner)
		return;
	call->state = NULL;
	models_release(owner);
	shm_release(owner);
	owner_close_session(owner);
	call_end(call, GRPC_OK);
}

static void get_version(struct call *call, const void *request)
{
	Nrt__GetVersionResponse response = NRT__GET_VERSION_RESPONSE__INIT;
	Nrt__Version version = runtime_version();

	response.runtime_version = &version;
	reply(call, &response, 0);
}

const struct method session_methods[] = {
	{ &nrt__nmgr_session_manager__descriptor, "session_monitor", .opened = open_session,
	  .finished = close_session, .closed = close_session },
	NMGR("get_version", .request = get_version),
	{},
};
