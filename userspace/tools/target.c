// SPDX-License-Identifier: MIT
#include "tools/target.h"

int target_option(void *context, int letter, char *argument)
{
	struct target *target = context;

	if (target->kind)
		return usage_error("name one core or one device at a time");
	target->kind = letter;
	if (letter == TARGET_ALL)
		return 0;
	return parse_count(letter == TARGET_CORE ? "--core" : "--device", argument, 0, INT32_MAX,
			   &target->id);
}

int target_locate(const struct target *target, struct vneuron *machine, unsigned int *device,
		  u32 *cores)
{
	bool is_core = target->kind == TARGET_CORE;
	unsigned int count = is_core ? vneuron_core_count(machine) : vneuron_device_count(machine);
	unsigned int each = cores_per_device(machine);
	const char *noun = is_core ? "core" : "device";

	if (target->id >= count)
		return vn_fail(-EINVAL, "there is no %s %llu: this process sees %ss 0 to %u", noun,
			       target->id, noun, count - 1);
	*device = is_core ? target->id / each : target->id;
	*cores = is_core ? BIT(target->id % each) : BIT(each) - 1;
	return 0;
}

int target_command(int argc, char **argv, const struct option *options, const char *hint,
		   int (*act)(struct vneuron *machine, const struct target *target))
{
	struct target target = {};
	struct vneuron *machine;
	int err = parse_options(argc, argv, "", options, target_option, &target);

	if (err)
		return err;
	if (!target.kind || optind < argc)
		return usage_error("%s", hint);
	err = from_runtime(vneuron_open(&machine));
	if (err)
		return err;
	err = from_runtime(act(machine, &target));
	vneuron_close(machine);
	return err;
}
