// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "common/file.h"
#include "tools/neuron-ls/ls.h"

static int handle(void *context, int letter, char *argument)
{
	struct listing *listing = context;

	listing->json |= letter == 'j';
	listing->wide |= letter == 'w';
	listing->all_processes |= letter == 'a';
	listing->topology |= letter == 't';
	listing->legacy |= letter == 'l';
	return 0;
}

static int list(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json-output", no_argument, NULL, 'j' },
		{ "wide", no_argument, NULL, 'w' },
		{ "show-all-procs", no_argument, NULL, 'a' },
		{ "topology", no_argument, NULL, 't' },
		{ "legacy", no_argument, NULL, 'l' },
		{},
	};
	struct listing listing = {};
	int err = parse_options(argc, argv, "jwat", options, handle, &listing);

	if (err)
		return err;
	err = no_operands(argc, argv);
	if (err)
		return err;
	err = snapshot_take(&listing.snapshot);
	if (err)
		return err;
	vn_file_read_line("/sys/devices/system/cpu/online", listing.cpus, sizeof(listing.cpus));
	err = listing.json ? ls_print_json(&listing) : ls_print_table(&listing);
	if (!err && listing.topology && !listing.json)
		ls_print_topology(listing.snapshot);

	/* AWS's columns have no place for this. */
	for_each_device(device, listing.snapshot)
		if (device_is_lost(device))
			fprintf(stderr, "neuron-ls: device %u is lost; see 'vneuron fault list'\n",
				device->info.index);
	snapshot_assign(&listing.snapshot, NULL);
	return err;
}

static const struct command neuron_ls = {
	.name = "neuron-ls",
	.help = "Usage: neuron-ls [OPTION]...\n\n"
		"Lists the virtual Neuron devices, and the processes that hold their cores.\n\n"
		"  -j, --json-output     print JSON in place of the table\n"
		"  -w, --wide            cut commands at 80 characters, not 40\n"
		"  -a, --show-all-procs  also list processes that only have a device open\n"
		"  -t, --topology        draw the links between the devices, below the table\n"
		"  --legacy              print the columns of 2019: memory channels, EAST and WEST\n\n"
		"Example: neuron-ls --json-output | jq 'map(.nc_count) | add'\n",
	.run = list,
};

int main(int argc, char **argv)
{
	/* AWS's has one status for every failure. */
	return command_main(neuron_ls.name, &neuron_ls, argc, argv) ? EXIT_FAILURE : EXIT_SUCCESS;
}
