// SPDX-License-Identifier: MIT
#include "kubernetes/replies.h"

#include "rpc/scratch.h"

static void scratch_send(struct scratch *scratch, struct call *call, const void *response)
{
	scratch_check(scratch, call);
	call_send(call, response);
	scratch_free(scratch);
}

static size_t count_of(const struct units *units)
{
	size_t count = 0;

	for (u32 id = 0; id < MAX_UNITS; id++)
		count += units->has[id];
	return count;
}

static char *name_of(u32 id)
{
	static char names[MAX_UNITS][4];

	snprintf(names[id], sizeof(names[id]), "%u", id % MAX_UNITS);
	return names[id];
}

void send_units(struct call *call, const struct units *listed, const struct units *healthy)
{
	V1beta1__Units response = V1BETA1__UNITS__INIT;
	struct scratch scratch = {};

	scratch_repeat(&scratch, &response, units, v1beta1__unit, count_of(listed));
	for (u32 id = 0, i = 0; i < response.n_units; id++) {
		if (!listed->has[id])
			continue;
		response.units[i]->id = name_of(id);
		response.units[i++]->health = healthy->has[id] ? "Healthy" : "Unhealthy";
	}
	scratch_send(&scratch, call, &response);
}

void send_selections(struct call *call, const struct units *chosen, size_t count)
{
	V1beta1__Selections response = V1BETA1__SELECTIONS__INIT;
	struct scratch scratch = {};

	scratch_repeat(&scratch, &response, containers, v1beta1__selection, count);
	for (size_t i = 0; i < response.n_containers; i++) {
		V1beta1__Selection *selection = response.containers[i];

		selection->ids = scratch_alloc(&scratch, MAX_UNITS * sizeof(char *));
		for (u32 id = 0; selection->ids && id < MAX_UNITS; id++)
			if (chosen[i].has[id])
				selection->ids[selection->n_ids++] = name_of(id);
	}
	scratch_send(&scratch, call, &response);
}

/* protobuf-c has no const. */
#define text_of(value) ((char *)json_string_value(value))

static V1beta1__Mount **fill_mounts(V1beta1__Mount **mount, json_t *paths, bool read_only)
{
	const char *inside;
	json_t *on_host;

	json_object_foreach(paths, inside, on_host) {
		(*mount)->inside = (char *)inside;
		(*mount)->on_host = text_of(on_host);
		(*mount++)->read_only = read_only;
	}
	return mount;
}

static void fill_grant(struct scratch *scratch, V1beta1__Grant *message, const struct grant *grant)
{
	const char *key;
	json_t *value;
	size_t i = 0;

	scratch_repeat(scratch, message, variables, v1beta1__variable,
		       json_object_size(grant->variables));
	scratch_repeat(scratch, message, nodes, v1beta1__node, json_object_size(grant->nodes));
	scratch_repeat(scratch, message, mounts, v1beta1__mount,
		       json_object_size(grant->files) + json_object_size(grant->folders));
	if (scratch->failed)
		return;

	json_object_foreach(grant->variables, key, value) {
		message->variables[i]->name = (char *)key;
		message->variables[i++]->value = text_of(value);
	}
	i = 0;
	json_object_foreach(grant->nodes, key, value) {
		message->nodes[i]->inside = (char *)key;
		message->nodes[i]->on_host = text_of(value);
		message->nodes[i++]->permissions = "rw";
	}
	fill_mounts(fill_mounts(message->mounts, grant->files, true), grant->folders, false);
}

void send_grants(struct call *call, const struct grant *grants, size_t count)
{
	V1beta1__Grants response = V1BETA1__GRANTS__INIT;
	struct scratch scratch = {};

	scratch_repeat(&scratch, &response, containers, v1beta1__grant, count);
	for (size_t i = 0; i < response.n_containers; i++)
		fill_grant(&scratch, response.containers[i], &grants[i]);
	scratch_send(&scratch, call, &response);
}
