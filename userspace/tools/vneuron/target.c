// SPDX-License-Identifier: MIT
#include "tools/vneuron/target.h"

int target_option(void *context, int letter, char *argument)
{
	struct target *target = context;

	if (letter == TARGET_EVICT) {
		target->evict = true;
		return 0;
	}
	if (target->kind)
		return usage_error("name one core or one device at a time");
	target->kind = letter;
	if (letter == TARGET_ALL)
		return 0;
	return parse_count(letter == TARGET_CORE ? "--core" : "--device", argument, 0, INT32_MAX,
			   &target->id);
}

static int locate_core(struct target *target, const struct vneuron *machine)
{
	unsigned int count = vneuron_core_count(machine), each = cores_per_device(machine);

	if (target->id >= count)
		return vn_fail(-EINVAL, "there is no core %llu: this process sees cores 0 to %u",
			       target->id, count - 1);
	target->device = target->id / each;
	target->cores = BIT(target->id % each);
	return 0;
}

static int locate_device(struct target *target, const struct vneuron *machine)
{
	target->cores = BIT(cores_per_device(machine)) - 1;
	for (target->device = 0; target->device < vneuron_device_count(machine); target->device++)
		if (vneuron_device_number(machine, target->device) == (int)target->id)
			return 0;
	return vn_fail(-EINVAL, "this process sees no device %llu; neuron-ls lists them",
		       target->id);
}

int target_locate(struct target *target, const struct vneuron *machine)
{
	if (target->kind == TARGET_CORE)
		return locate_core(target, machine);
	return target->kind == TARGET_DEVICE ? locate_device(target, machine) : 0;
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
	err = target_locate(&target, machine);
	if (!err)
		err = from_runtime(act(machine, &target));
	vneuron_close(machine);
	return err;
}
