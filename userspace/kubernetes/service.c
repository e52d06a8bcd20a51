// SPDX-License-Identifier: MIT
/* The methods that the kubelet calls. They only translate. */
#include <stdlib.h>
#include <syslog.h>

#include "common/text.h"
#include "kubernetes/plugin.h"
#include "kubernetes/replies.h"

static struct offer *offer_of(const struct call *call)
{
	return container_of(call->connection->server, struct offer, server);
}

static void reply(struct call *call, const void *response)
{
	call_send(call, response);
	call_end(call, GRPC_OK);
}

static void get_options(struct call *call, const void *request)
{
	V1beta1__Options options = V1BETA1__OPTIONS__INIT;

	options.has_preferences = true;
	reply(call, &options);
}

static void pre_start(struct call *call, const void *request)
{
	reply(call, &(V1beta1__Nothing)V1BETA1__NOTHING__INIT);
}

static void list_and_watch(struct call *call, const void *request)
{
	const struct offer *offer = offer_of(call);

	plugin_look();
	call->state = call;
	send_units(call, &offer->listed, &offer->healthy);
}

static void stop_watching(struct call *call)
{
	offer_of(call)->unwatched_ticks = 1;
}

/* Only such calls have a state. Returns whether there is one. */
static bool tell_watchers(const struct offer *offer, bool news)
{
	struct connection *connection;
	struct call *call;
	bool watched = false;

	TAILQ_FOREACH(connection, &offer->server.connections, link) {
		TAILQ_FOREACH(call, &connection->calls, link) {
			watched |= call->state != NULL;
			if (call->state && news)
				send_units(call, &offer->listed, &offer->healthy);
		}
	}
	return watched;
}

bool offer_is_watched(const struct offer *offer)
{
	return tell_watchers(offer, false);
}

/* What the other resource has taken counts as unhealthy here, which is how the scheduler learns of it. */
void offer_update(struct offer *offer)
{
	/* Even old news makes the kubelet write its checkpoint anew. */
	bool news = node_doubts_checkpoint(&plugin.node, offer->resource);

	for (u32 id = 0; id < MAX_UNITS; id++) {
		bool listed = node_has(&plugin.node, offer->resource, id);
		bool healthy = listed && node_is_healthy(&plugin.node, offer->resource, id);

		news |= listed != offer->listed.has[id] || healthy != offer->healthy.has[id];
		offer->listed.has[id] = listed;
		offer->healthy.has[id] = healthy;
	}
	tell_watchers(offer, news);
}

/* Adds them to @units. */
static enum grpc_code read_ids(enum resource resource, char **ids, size_t count,
			       struct units *units)
{
	for (size_t i = 0; i < count; i++) {
		u64 id;

		if (!vn_parse_number(ids[i], MAX_UNITS - 1, &id) ||
		    !node_has(&plugin.node, resource, id))
			return vn_fail(GRPC_INVALID_ARGUMENT, "this node has no %s '%.64s'",
				       resource_names[resource], ids[i]);
		if (units->has[id])
			return vn_fail(GRPC_INVALID_ARGUMENT, "%s %llu is named twice",
				       resource_names[resource], id);
		units->has[id] = true;
	}
	return GRPC_OK;
}

/* The kubelet asks for one container at a time. */
static enum grpc_code begin(size_t containers)
{
	if (containers > MAX_UNITS)
		return vn_fail(GRPC_INVALID_ARGUMENT,
			       "%zu containers are more than any node has cores for", containers);
	return plugin_look() ? GRPC_UNAVAILABLE : GRPC_OK;
}

/* With too few, it prefers none. The kubelet then picks for itself, and Allocate says what is wrong. */
static enum grpc_code prefer_for(enum resource resource, const V1beta1__Choice *choice,
				 struct units *chosen)
{
	struct units available = {}, required = {};
	enum grpc_code code =
		read_ids(resource, choice->available, choice->n_available, &available) ?:
			read_ids(resource, choice->required, choice->n_required, &required);

	if (code)
		return code;
	if (choice->count < 0 || (size_t)choice->count < choice->n_required)
		return vn_fail(GRPC_INVALID_ARGUMENT, "a set of %d cannot include %zu",
			       choice->count, choice->n_required);
	choose_units(&plugin.node, resource, &available, &required, choice->count, chosen);
	return GRPC_OK;
}

static void prefer(struct call *call, const void *request)
{
	const V1beta1__Choices *choices = request;
	enum grpc_code code = begin(choices->n_containers);
	struct units chosen[MAX_UNITS] = {};

	for (size_t i = 0; !code && i < choices->n_containers; i++)
		code = prefer_for(offer_of(call)->resource, choices->containers[i], &chosen[i]);
	if (!code)
		send_selections(call, chosen, choices->n_containers);
	call_end(call, code);
}

static enum grpc_code grant_to(enum resource resource, const V1beta1__Selection *selection,
			       struct grant *grant)
{
	struct units units = {};
	enum grpc_code code = read_ids(resource, selection->ids, selection->n_ids, &units);
	int err;

	if (code)
		return code;
	if (!selection->n_ids)
		return vn_fail(GRPC_INVALID_ARGUMENT, "a container asks for nothing");
	err = grant_make(grant, &plugin.node, &plugin.stock, resource, &units);
	if (err)
		return err == -EBUSY ? GRPC_FAILED_PRECONDITION : GRPC_INTERNAL;
	return GRPC_OK;
}

static void allocate(struct call *call, const void *request)
{
	const V1beta1__Selections *selections = request;
	enum grpc_code code = begin(selections->n_containers);
	enum resource resource = offer_of(call)->resource;
	struct grant grants[MAX_UNITS] = {};
	struct units all = {};

	for (size_t i = 0; !code && i < selections->n_containers; i++) {
		const V1beta1__Selection *selection = selections->containers[i];

		code = read_ids(resource, selection->ids, selection->n_ids, &all) ?:
			       grant_to(resource, selection, &grants[i]);
	}
	if (!code)
		send_grants(call, grants, selections->n_containers);
	call_end(call, code);
	if (code)
		plugin_log(LOG_WARNING, "%s", vn_error());
	else
		evtimer_add(plugin.second_look, &(struct timeval){ .tv_usec = 50000 });
	for (size_t i = 0; i < ARRAY_SIZE(grants); i++)
		grant_free(&grants[i]);
}

#define SERVICE (&v1beta1__device_plugin__descriptor)

const struct method plugin_methods[] = {
	{ SERVICE, "GetDevicePluginOptions", .request = get_options },
	{ SERVICE, "ListAndWatch", .request = list_and_watch, .closed = stop_watching },
	{ SERVICE, "GetPreferredAllocation", .request = prefer },
	{ SERVICE, "Allocate", .request = allocate },
	{ SERVICE, "PreStartContainer", .request = pre_start },
	{},
};
