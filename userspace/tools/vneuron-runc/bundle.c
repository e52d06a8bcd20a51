// SPDX-License-Identifier: MIT
#include "tools/vneuron-runc/bundle.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "common/core_list.h"
#include "common/error.h"
#include "common/util.h"
#include "tools/shared/container/payload.h"
#include "tools/vneuron-runc/wide_json.h"
#include "tools/shared/container/host_nodes.h"

#define VARIABLE "AWS_NEURON_VISIBLE_DEVICES"

/* The last setting counts, as it does for the process. */
static const char *read_request(const json_t *config)
{
	const char *request = "";
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(json_object_get(config, "process"), "env"), i, entry) {
		const char *setting = json_string_value(entry) ?: "";

		if (!strncmp(setting, VARIABLE "=", sizeof(VARIABLE)))
			request = setting + sizeof(VARIABLE);
	}
	return request;
}

/* Makes it if it is absent. */
static json_t *member(json_t *object, const char *key, json_t *(*make)(void))
{
	json_t *value = json_object_get(object, key);

	if (!value || json_is_null(value))
		json_object_set_new(object, key, make());
	return json_object_get(object, key);
}

static bool has_entry(const json_t *array, const char *key, const char *value)
{
	json_t *entry;
	size_t i;

	json_array_foreach(array, i, entry)
		if (!strcmp(json_string_value(json_object_get(entry, key)) ?: "", value))
			return true;
	return false;
}

/* The cgroup's rule is the gate, so the node can be for whichever user the container has. */
static int add_node(json_t *config, const struct host_node *node)
{
	json_t *linux_part = member(config, "linux", json_object);
	json_t *rules = member(member(linux_part, "resources", json_object), "devices", json_array);
	json_t *nodes = member(linux_part, "devices", json_array);
	int high = (int)major(node->number), low = (int)minor(node->number);

	if (!has_entry(nodes, "path", node->inside) &&
	    json_array_append_new(nodes,
				  json_pack("{ss ss si si si}", "path", node->inside, "type", "c",
					    "major", high, "minor", low, "fileMode", 0666)))
		return -1;
	return json_array_append_new(rules,
				     json_pack("{sb ss si si ss}", "allow", true, "type", "c",
					       "major", high, "minor", low, "access", "rw"));
}

/* What the user has mounted at one of its paths stays. */
static int add_payload(json_t *config, json_t *payload)
{
	json_t *mounts = member(config, "mounts", json_array), *source;
	const char *target;
	int failed = 0;

	json_object_foreach(payload, target, source)
		if (!has_entry(mounts, "destination", target))
			failed |= json_array_append_new(
				mounts,
				json_pack("{ss sO ss so}", "destination", target, "source", source,
					  "type", "bind", "options", payload_mount_options()));
	return failed;
}

static int equip(json_t *config, const char *request)
{
	struct vn_core_list devices;
	struct host_nodes host;
	json_t *payload;
	int failed, err = find_host_nodes(&host);

	if (!err)
		err = vn_parse_devices(request, host.count, &devices);
	if (!err)
		err = find_payload(&payload);
	if (err)
		return vn_fail_at(err, VARIABLE " is '%.256s'", request);

	failed = add_payload(config, payload);
	json_decref(payload);
	for (unsigned int i = 0; i < devices.count; i++)
		for_each_host_node(node, &host.devices[devices.ids[i]])
			failed |= add_node(config, node);
	return failed ? vn_fail(-EINVAL, "config.json is not laid out as OCI specifies") : 0;
}

int equip_bundle(const char *folder)
{
	char path[PATH_MAX];
	const char *request;
	json_t *config;
	int err;

	snprintf(path, sizeof(path), "%s/config.json", folder);
	err = wide_json_read(path, &config);
	if (err)
		return err;
	request = read_request(config);
	if (*request) {
		err = equip(config, request);
		if (!err)
			err = wide_json_write(path, config);
	}
	json_decref(config);
	return err;
}
