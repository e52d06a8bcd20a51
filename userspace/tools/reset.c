// SPDX-License-Identifier: MIT
#include "tools/command.h"

struct target {
	int letter;
	u64 id;
};

static int handle(void *context, int letter, char *argument)
{
	struct target *target = context;

	if (target->letter)
		return usage_error("reset one core or one device at a time");
	target->letter = letter;
	return parse_count(letter == 'c' ? "--core" : "--device", argument, 0, INT32_MAX,
			   &target->id);
}

static int reset(int argc, char **argv)
{
	static const struct option options[] = {
		{ "core", required_argument, NULL, 'c' },
		{ "device", required_argument, NULL, 'd' },
		{},
	};
	struct target target = {};
	struct vneuron *machine;
	int err = parse_options(argc, argv, "", options, handle, &target);

	if (err)
		return err;
	if (!target.letter || optind < argc)
		return usage_error("say what to reset, with --core N or --device N");
	err = from_runtime(vneuron_open(&machine));
	if (err)
		return err;
	err = from_runtime(target.letter == 'c' ? vneuron_reset_core(machine, target.id) :
						  vneuron_reset_device(machine, target.id));
	vneuron_close(machine);
	return err;
}

const struct command reset_command = {
	.name = "reset",
	.summary = "reset a core or a device",
	.help = "Usage: vneuron reset --core N | --device N\n\n"
		"Ends what is running or queued there. Its owner keeps the cores and must load its\n"
		"models again. With the module loaded, this needs root.\n\n"
		"Example: sudo vneuron reset --device 0\n",
	.run = reset,
};
