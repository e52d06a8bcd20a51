// SPDX-License-Identifier: MIT
#include "tools/vneuron/subcommands.h"
#include "tools/vneuron/target.h"

static int evict(struct vneuron *machine, const struct target *target)
{
	unsigned int each = cores_per_device(machine);
	int err = 0;

	for (unsigned int local = 0; local < each && !err; local++)
		if (target->cores & BIT(local))
			err = vneuron_evict(machine, target->device * each + local);
	return err;
}

static int reset_target(struct vneuron *machine, const struct target *target)
{
	int err = 0;

	if (target->evict && target->kind != TARGET_ALL)
		return evict(machine, target);
	if (target->kind == TARGET_CORE)
		return vneuron_reset_core(machine, target->id);
	if (target->kind == TARGET_DEVICE)
		return vneuron_reset_device(machine, target->device);
	for (unsigned int device = 0; device < vneuron_device_count(machine) && !err; device++)
		err = vneuron_fault(machine, device, VNEURON_FAULT_RESTORE, NULL);
	return err;
}

static int reset(int argc, char **argv)
{
	static const struct option options[] = {
		{ "core", required_argument, NULL, TARGET_CORE },
		{ "device", required_argument, NULL, TARGET_DEVICE },
		{ "all", no_argument, NULL, TARGET_ALL },
		{ "evict", no_argument, NULL, TARGET_EVICT },
		{},
	};

	return target_command(argc, argv, options,
			      "say what to reset, with --core N, --device N or --all",
			      reset_target);
}

const struct command reset_command = {
	.name = "reset",
	.summary = "reset a core, a device or the whole machine",
	.help = "Usage: vneuron reset [--evict] --core N | --device N | --all\n\n"
		"Ends what is running or queued on a core or a device, and mends what a fault has\n"
		"broken there. Its owner keeps the cores and must load its models again.\n\n"
		"--evict also takes the cores back from an owner that you would rather not kill. It\n"
		"keeps its other cores, and its next call on these says what happened.\n\n"
		"--all leaves the machine as new, for the next CI job: it takes every core from its\n"
		"owner, clears the fault rules, plugs in lost devices and zeroes the counters.\n\n"
		"With the module loaded, this needs root.\n\n"
		"Example: sudo vneuron reset --device 0\n",
	.run = reset,
};
