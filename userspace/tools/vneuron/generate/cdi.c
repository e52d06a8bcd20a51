// SPDX-License-Identifier: MIT
/* A specification for the Container Device Interface. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "tools/shared/container/payload.h"
#include "tools/vneuron/generate/generate.h"

/* The first with hostPath and with names that are numbers, and the last that Podman 4.3 takes. */
#define CDI_VERSION "0.5.0"
/* As AWS's plugin for Kubernetes names the resource. */
#define CDI_KIND "aws.amazon.com/neuron"

static json_t *describe_device(json_t *name, const struct host_device *devices, unsigned int count)
{
	json_t *list = json_array();

	for (const struct host_device *device = devices; device < devices + count; device++)
		for_each_host_node(node, device)
			json_array_append_new(list, json_pack("{ss ss ss}", "path", node->inside,
							      "hostPath", node->path, "permissions",
							      "rw"));
	return json_pack("{so s{so}}", "name", name, "containerEdits", "deviceNodes", list);
}

static json_t *describe(const struct host_nodes *host, json_t *payload)
{
	json_t *devices = json_array(), *mounts = json_array(), *source;
	const char *target;

	for (unsigned int id = 0; id < host->count; id++)
		json_array_append_new(devices, describe_device(json_sprintf("%u", id),
							       &host->devices[id], 1));
	json_array_append_new(devices,
			      describe_device(json_string("all"), host->devices, host->count));
	json_object_foreach(payload, target, source)
		json_array_append_new(mounts,
				      json_pack("{sO ss so}", "hostPath", source, "containerPath",
						target, "options", payload_mount_options()));
	return json_pack("{ss ss so s{so}}", "cdiVersion", CDI_VERSION, "kind", CDI_KIND, "devices",
			 devices, "containerEdits", "mounts", mounts);
}

static int save(const char *path, char *text)
{
	struct vn_blob parts[] = { { text, strlen(text) }, { "\n", 1 } };
	struct vn_staged_file file;
	char folder[PATH_MAX];
	int err;

	/* No engine makes /etc/cdi. If this fails, so does what follows, and says why. */
	snprintf(folder, sizeof(folder), "%s", path);
	mkdir(dirname(folder), 0755);
	err = vn_file_stage(&file, path, parts, ARRAY_SIZE(parts));
	if (err)
		return err;
	return vn_file_commit(&file);
}

static int handle(void *context, int letter, char *argument)
{
	*(char **)context = argument;
	return 0;
}

int generate_cdi(int argc, char **argv)
{
	static const struct option options[] = { { "output", required_argument, NULL, 'o' }, {} };
	json_t *payload, *specification;
	char *path = NULL, *text;
	struct host_nodes host;
	int err = parse_options(argc, argv, "o:", options, handle, &path);

	if (err)
		return err;
	err = no_operands(argc, argv);
	if (err)
		return err;
	err = find_host_nodes(&host);
	if (err)
		return err;
	err = find_payload(&payload);
	if (err)
		return err;
	specification = describe(&host, payload);
	text = json_dumps(specification, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	json_decref(specification);
	json_decref(payload);
	if (!text)
		return vn_out_of_memory();
	if (path)
		err = save(path, text);
	else
		puts(text);
	free(text);
	return err;
}
