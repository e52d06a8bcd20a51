// SPDX-License-Identifier: MIT
#include "kubernetes/grant.h"

#include <libgen.h>
#include <string.h>

#include "common/error.h"

#define INSIDE "/run/vneuron"

static int set(json_t *object, const char *key, const char *value)
{
	return json_object_set_new(object, key, json_string(value)) ? vn_out_of_memory() : 0;
}

/* One by one, as AWS's plugin writes them. */
static int add_number(json_t *variables, const char *name, u32 number)
{
	const char *list = json_string_value(json_object_get(variables, name));
	json_t *longer = json_sprintf("%s%s%u", list ?: "", list ? "," : "", number);

	return json_object_set_new(variables, name, longer) ? vn_out_of_memory() : 0;
}

/* The container counts cores from 0 over its own devices. */
static int add_cores(struct grant *grant, const struct node *node, u32 devices,
		     const struct units *cores)
{
	int err = 0, last = -1, inside = 0;

	for (u32 id = 0; id < MAX_DEVICES * node->cores_each && !err; id++) {
		if (!(devices & BIT(id / node->cores_each)))
			continue;
		if (cores->has[id]) {
			err = add_number(grant->variables, VN_VISIBLE_CORES, inside);
			/* AWS's scheduler would have kept the pod waiting. Here it is too late for that. */
			if (!err && last >= 0 && last + 1 != inside)
				err = set(grant->variables, "VNEURON_ALLOW_CORE_GAPS", "1");
			last = inside;
		}
		inside++;
	}
	return err;
}

static int add_module(struct grant *grant, const struct stock *stock, u32 devices)
{
	struct host_nodes host;
	int err = find_host_nodes(&host);

	for (; devices && !err; devices &= devices - 1) {
		for_each_host_node(real, &host.devices[__builtin_ctz(devices)]) {
			struct host_node given = *real;

			if (!err && stock->any_user)
				err = stock_open_node(stock, &given);
			err = err ?: set(grant->nodes, given.inside, given.path);
		}
	}
	return err;
}

/* Its nodes are only there to be counted. */
static int add_embedded_machine(struct grant *grant, const struct node *node, u32 devices)
{
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "%s", vneuron_ledger_path(node->machine));
	err = set(grant->folders, INSIDE "/machine", dirname(path))		    ?:
		      set(grant->variables, "VNEURON_STATE_DIR", INSIDE "/machine") ?:
		      set(grant->variables, "VNEURON_PROFILE", node->profile);
	for (; devices && !err; devices &= devices - 1) {
		snprintf(path, sizeof(path), "/dev/neuron%d", __builtin_ctz(devices));
		err = set(grant->nodes, path, "/dev/null");
	}
	return err;
}

/* The list of devices is also for a privileged container, which has every node. */
static int add_devices(struct grant *grant, const struct node *node, const struct stock *stock,
		       u32 devices)
{
	int err = set(grant->variables, "VNEURON_BACKEND", vneuron_backend(node->machine)) ?:
			  set(grant->variables, "NEURON_LOGICAL_NC_CONFIG",
			      node->core_size > 1 ? "2" : "1");

	for (u32 rest = devices; rest && !err; rest &= rest - 1)
		err = add_number(grant->variables, VN_VISIBLE_DEVICES, __builtin_ctz(rest));
	if (err)
		return err;
	return vneuron_ledger_path(node->machine) ? add_embedded_machine(grant, node, devices) :
						    add_module(grant, stock, devices);
}

/* The folder, since the list is replaced at each change. */
static int add_pod_list(struct grant *grant, const struct stock *stock)
{
	char inside[] = INSIDE VN_POD_LIST, path[PATH_MAX];

	snprintf(path, sizeof(path), "%s" VN_POD_LIST, stock->folder);
	return set(grant->variables, VN_POD_LIST_VARIABLE, inside) ?:
		       set(grant->files, dirname(inside), dirname(path));
}

int grant_make(struct grant *grant, const struct node *node, const struct stock *stock,
	       enum resource resource, const struct units *units)
{
	u32 devices = 0;
	int err;

	*grant = (struct grant){ json_object(), json_copy(stock->payload), json_object(),
				 json_object() };
	for (u32 id = 0; id < MAX_UNITS; id++) {
		if (!units->has[id])
			continue;
		if (!node_can_give(node, resource, id))
			return vn_fail_at(-EBUSY, "cannot give %s %u", resource_names[resource],
					  id);
		devices |= BIT(id / units_on_a_device(node, resource));
	}
	err = add_devices(grant, node, stock, devices) ?: add_pod_list(grant, stock);
	return err || resource == DEVICES ? err : add_cores(grant, node, devices, units);
}

void grant_free(struct grant *grant)
{
	json_decref(grant->variables);
	json_decref(grant->files);
	json_decref(grant->folders);
	json_decref(grant->nodes);
}
