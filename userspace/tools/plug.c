// SPDX-License-Identifier: MIT
/* Losing a device, and bringing it back. */
#include "tools/target.h"

static int act_on_device(int argc, char **argv, enum vneuron_fault_action action)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, TARGET_DEVICE },
		{},
	};
	struct target target = {};
	struct vneuron *machine;
	int err = parse_options(argc, argv, "", options, target_option, &target);

	if (err)
		return err;
	if (!target.kind || optind < argc)
		return usage_error("say which device, with --device N");
	err = from_runtime(vneuron_open(&machine));
	if (err)
		return err;
	err = from_runtime(vneuron_fault(machine, target.id, action, NULL));
	vneuron_close(machine);
	return err;
}

static int unplug(int argc, char **argv)
{
	return act_on_device(argc, argv, VNEURON_FAULT_UNPLUG);
}

static int plug(int argc, char **argv)
{
	return act_on_device(argc, argv, VNEURON_FAULT_PLUG);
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
