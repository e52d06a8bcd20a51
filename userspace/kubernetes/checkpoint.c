// SPDX-License-Identifier: MIT
#include "kubernetes/checkpoint.h"

#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/text.h"

/* The ids are listed by NUMA node. */
static u32 devices_of(json_t *entry, const char *resource, u32 units_each)
{
	const char *name, *numa_node;
	json_t *lists, *ids, *id;
	u32 devices = 0;
	size_t i;
	u64 unit;

	if (json_unpack(entry, "{ss so}", "ResourceName", &name, "DeviceIDs", &lists) ||
	    strcmp(name, resource) != 0)
		return 0;
	json_object_foreach(lists, numa_node, ids)
		json_array_foreach(ids, i, id)
			if (vn_parse_number(json_string_value(id) ?: "", 32 * units_each - 1,
					    &unit))
				devices |= BIT(unit / units_each);
	return devices;
}

void checkpoint_read(struct checkpoint *checkpoint, const char *kubelet_folder, u32 cores_each)
{
	json_t *record, *entries, *entry;
	struct stat file = {};
	char path[PATH_MAX];
	size_t i;

	snprintf(path, sizeof(path), "%s/device-plugins/kubelet_internal_checkpoint",
		 kubelet_folder);
	/* It holds every grant whole, which is too much to parse each second. Its clock is coarse. */
	if (!stat(path, &file) && file.st_mtime == checkpoint->written &&
	    file.st_mtime + 1 < checkpoint->read)
		return;
	*checkpoint = (struct checkpoint){ .written = file.st_mtime, .read = time(NULL) };
	record = json_load_file(path, 0, NULL);
	entries = json_object_get(json_object_get(record, "Data"), "PodDeviceEntries");
	json_array_foreach(entries, i, entry) {
		checkpoint->devices[DEVICES] |= devices_of(entry, resource_names[DEVICES], 1);
		checkpoint->devices[CORES] |= devices_of(entry, resource_names[CORES], cores_each);
	}
	json_decref(record);
}
