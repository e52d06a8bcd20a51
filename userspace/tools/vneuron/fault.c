// SPDX-License-Identifier: MIT
#include "tools/vneuron/fault.h"
#include "tools/vneuron/subcommands.h"

#include <string.h>

/* With an @id of 0, every rule. */
static int clear_rules(struct vneuron *machine, u32 id)
{
	for (unsigned int device = 0; device < vneuron_device_count(machine); device++) {
		struct drm_vneuron_fault_rule rule = { .id = id };
		int err = vneuron_fault(machine, device, VNEURON_FAULT_CLEAR, &rule);

		if (id ? err != -ENOENT : err)
			return from_runtime(err);
	}
	return id ? vn_fail(-ENOENT, "there is no rule %u; 'vneuron fault list' shows them", id) :
		    0;
}

/* For an action that has no options but --help, and at most @limit operands. */
static int parse_operands(int argc, char **argv, int limit)
{
	static const struct option none[] = { {} };
	int err = parse_options(argc, argv, "", none, NULL, NULL);

	if (!err && argc - optind > limit)
		return usage_error("'%s' is one argument too many", argv[optind + limit]);
	return err;
}

static int list(int argc, char **argv)
{
	struct vneuron *machine;
	int err = parse_operands(argc, argv, 0);

	if (err)
		return err;
	err = from_runtime(vneuron_open(&machine));
	if (err)
		return err;
	err = fault_list(machine);
	vneuron_close(machine);
	return err;
}

static int clear(int argc, char **argv)
{
	int err = parse_operands(argc, argv, 1);
	struct vneuron *machine;
	u64 id = 0;

	if (!err && optind < argc)
		err = parse_count("clear", argv[optind], 1, UINT32_MAX, &id);
	if (!err)
		err = from_runtime(vneuron_open(&machine));
	if (err)
		return err;
	err = clear_rules(machine, id);
	vneuron_close(machine);
	return err;
}

static int fault(int argc, char **argv)
{
	const char *action = argc > 1 ? argv[1] : "";

	if (!strcmp(action, "add"))
		return fault_add(argc - 1, argv + 1);
	if (!strcmp(action, "list"))
		return list(argc - 1, argv + 1);
	if (!strcmp(action, "clear"))
		return clear(argc - 1, argv + 1);
	return no_such_action("fault", action, "add, list or clear");
}

const struct command fault_command = {
	.name = "fault",
	.summary = "add, list and clear hardware faults",
	.help = "Usage: vneuron fault add KIND (--core N | --device N) [OPTION]...\n"
		"       vneuron fault list\n"
		"       vneuron fault clear [ID]\n\n"
		"'add' makes a rule and prints its ID. 'list' shows the rules and the harm done.\n"
		"'clear' removes one rule or all, and leaves the harm for 'vneuron reset' to mend.\n"
		"With the module loaded, 'add' and 'clear' need root.\n\n"
		"Kinds:\n"
		"  hang                   an execution stops until its timeout or a reset\n"
		"  slow                   an execution pauses for --delay\n"
		"  corrected-memory       a counter moves, and results stay right\n"
		"  uncorrected-memory     executions fail until the core is reset\n"
		"  dma-abort              likewise\n"
		"  allocation             a request for device memory fails\n"
		"  reset                  a reset fails, and the core is down until another works\n"
		"  stall                  a rank stays away from a collective, as if it hung\n"
		"  link                   a collective between nodes fails; by default on any device\n\n"
		"A fault strikes now, once on each core: in the running execution, or else the next.\n"
		"In place of executions, allocation and reset count those, and stall and link collectives.\n\n"
		"  --on N                 strike once, on the Nth execution from now\n"
		"  --probability P        strike any execution with this chance, until cleared\n"
		"  --seed S               picks those executions, the same each time (default: 0)\n"
		"  --delay MS             how long 'slow' pauses\n\n"
		"Example: sudo vneuron fault add hang --core 0 --on 100\n",
	.run = fault,
};
