// SPDX-License-Identifier: MIT
/* Whether this process can reach the module's nodes. The diagnoses are the library's own. */
#include <glob.h>
#include <unistd.h>

#include "common/nodes.h"
#include "tools/vneuron/doctor/doctor.h"

struct census {
	int sought; /* a failure to open */
	int nodes;
	int open;
	int refused;	      /* in that way */
	char diagnosis[1024]; /* of the last of those */
};

static int try_node(const char *path, void *context)
{
	struct census *census = context;
	int fd = vn_open_node(path);

	census->nodes++;
	if (fd >= 0) {
		census->open++;
		close(fd);
	} else if (fd == census->sought) {
		census->refused++;
		vn_escape(census->diagnosis, sizeof(census->diagnosis), vn_error());
	}
	return 0;
}

static struct census take_census(int sought)
{
	struct census census = { .sought = sought };

	vn_for_each_node(try_node, &census);
	return census;
}

/* To be given only some of the devices is usual, and may be meant. */
static enum verdict shortfall(const struct patient *patient, const struct census *census)
{
	return patient->uses_module && !census->open ? VERDICT_FAIL : VERDICT_NOTE;
}

static int count_devices(void)
{
	glob_t found = {};
	int count;

	glob("/sys/class/neuron_device/neuron*", 0, NULL, &found);
	count = (int)found.gl_pathc;
	globfree(&found);
	return count;
}

enum verdict check_nodes(struct patient *patient)
{
	struct census census = take_census(0);

	if (census.nodes)
		return finding(VERDICT_OK, "%d in /dev", census.nodes);
	if (!patient->uses_module)
		return finding(VERDICT_OK, "the embedded backend needs none");
	vn_explain_no_nodes();
	return VERDICT_FAIL;
}

enum verdict check_groups(struct patient *patient)
{
	struct census census = take_census(-EACCES);

	if (census.refused)
		return finding(shortfall(patient, &census), "%s", census.diagnosis);
	return finding(VERDICT_OK, "no node is barred to user %s", vn_user_text(geteuid()).s);
}

enum verdict check_container(struct patient *patient)
{
	struct census census = take_census(-EPERM);
	int devices = count_devices();

	if (census.refused)
		return finding(shortfall(patient, &census), "%s", census.diagnosis);
	/* Otherwise the tree is that of 'vneuron exec', or of AWS's driver. */
	if (patient->uses_module && census.nodes < devices)
		return finding(
			VERDICT_NOTE,
			"/dev holds %d of the host's %d devices; give this container more with --device",
			census.nodes, devices);
	return finding(VERDICT_OK, "no device is kept from this process");
}
