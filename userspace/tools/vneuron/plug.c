// SPDX-License-Identifier: MIT
/* Losing a device, and bringing it back. */
#include "tools/vneuron/subcommands.h"
#include "tools/vneuron/target.h"

#define HINT "say which device, with --device N"

static const struct option options[] = {
	{ "device", required_argument, NULL, TARGET_DEVICE },
	{},
};

static int unplug_target(struct vneuron *machine, const struct target *target)
{
	return vneuron_fault(machine, target->device, VNEURON_FAULT_UNPLUG, NULL);
}

static int plug_target(struct vneuron *machine, const struct target *target)
{
	return vneuron_fault(machine, target->device, VNEURON_FAULT_PLUG, NULL);
}

static int unplug(int argc, char **argv)
{
	return target_command(argc, argv, options, HINT, unplug_target);
}

static int plug(int argc, char **argv)
{
	return target_command(argc, argv, options, HINT, plug_target);
}

const struct command unplug_command = {
	.name = "unplug",
	.summary = "lose a device, as if it had dropped off the bus",
	.help = "Usage: vneuron unplug --device N\n\n"
		"Fails the work on the device and takes its cores from their owners. It keeps its\n"
		"number, and stays lost until 'vneuron plug'. With the module loaded, this needs root.\n\n"
		"Example: sudo vneuron unplug --device 0\n",
	.run = unplug,
};

const struct command plug_command = {
	.name = "plug",
	.summary = "bring back a lost device",
	.help = "Usage: vneuron plug --device N\n\n"
		"Brings the device back with free, working cores. A process that had it open must\n"
		"open it again. With the module loaded, this needs root.\n\n"
		"Example: sudo vneuron plug --device 0\n",
	.run = plug,
};
