// SPDX-License-Identifier: MIT
/* From a command line to a fault rule. */
#include <stdlib.h>
#include <string.h>

#include "tools/vneuron/fault.h"

struct request {
	struct target target;
	u64 nth;
	u32 chance;
	u64 seed;
	bool seeded;
	u64 delay_ms;
};

static int parse_chance(const char *text, u32 *chance)
{
	char *end;
	double probability = strtod(text, &end);

	/* Written so that a NaN is refused too. */
	if (*end || !(probability >= 1.0 / VNEURON_CERTAIN && probability <= 1))
		return usage_error("--probability takes a number from 1e-9 to 1, not '%s'", text);
	*chance = (u64)(probability * VNEURON_CERTAIN * 2 + 1) / 2;
	return 0;
}

static int handle(void *context, int letter, char *argument)
{
	struct request *request = context;

	switch (letter) {
	case 'n':
		return parse_count("--on", argument, 1, UINT32_MAX, &request->nth);
	case 'p':
		return parse_chance(argument, &request->chance);
	case 's':
		request->seeded = true;
		return parse_count("--seed", argument, 0, UINT64_MAX, &request->seed);
	case 'w':
		return parse_count("--delay", argument, 1, UINT32_MAX, &request->delay_ms);
	default:
		return target_option(&request->target, letter, argument);
	}
}

static int kind_operand(int argc, char **argv, u32 *kind)
{
	if (optind + 1 < argc)
		return usage_error("add one fault at a time; '%s' would be a second",
				   argv[optind + 1]);
	for (*kind = 0; optind < argc && *kind < FAULT_KINDS; ++*kind)
		if (!strcmp(argv[optind], fault_kind_names[*kind]))
			return 0;

	if (optind < argc)
		vn_error_set("there is no fault '%s'", argv[optind]);
	else
		vn_error_set("no fault is given");
	for (u32 i = 0; i < FAULT_KINDS; i++)
		vn_error_append("%s %s", i ? "," : "; the kinds are", fault_kind_names[i]);
	return -EUSAGE;
}

static int fill_rule(struct drm_vneuron_fault_rule *rule, const struct request *request)
{
	if (!request->target.kind && rule->kind != VNEURON_FAULT_LINK)
		return usage_error("say where it strikes, with --core N or --device N");
	if (request->nth && request->chance)
		return usage_error("give --on or --probability, not both");
	if (request->seeded && !request->chance)
		return usage_error("--seed needs --probability");
	if (rule->kind == VNEURON_FAULT_SLOW && !request->delay_ms)
		return usage_error("say how slow, with --delay MS");
	if (rule->kind != VNEURON_FAULT_SLOW && request->delay_ms)
		return usage_error("--delay is only for the fault 'slow'");

	if (request->nth)
		rule->trigger = VNEURON_TRIGGER_NTH;
	else if (request->chance)
		rule->trigger = VNEURON_TRIGGER_CHANCE;
	rule->nth = request->nth;
	rule->chance = request->chance;
	rule->seed = request->seed;
	rule->delay_ms = request->delay_ms;
	return 0;
}

static int add_at(struct vneuron *machine, struct target target, struct drm_vneuron_fault_rule rule)
{
	int err = target_locate(&target, machine);

	rule.cores = target.cores;
	if (!err)
		err = from_runtime(vneuron_fault(machine, target.device, VNEURON_FAULT_ADD, &rule));
	if (!err)
		printf("%u\n", rule.id);
	return err;
}

int fault_add(int argc, char **argv)
{
	static const struct option options[] = {
		{ "core", required_argument, NULL, TARGET_CORE },
		{ "device", required_argument, NULL, TARGET_DEVICE },
		{ "on", required_argument, NULL, 'n' },
		{ "probability", required_argument, NULL, 'p' },
		{ "seed", required_argument, NULL, 's' },
		{ "delay", required_argument, NULL, 'w' },
		{},
	};
	struct drm_vneuron_fault_rule rule = { .trigger = VNEURON_TRIGGER_NOW };
	struct request request = {};
	struct vneuron *machine;
	int err = parse_options(argc, argv, "", options, handle, &request);

	if (!err)
		err = kind_operand(argc, argv, &rule.kind);
	if (!err)
		err = fill_rule(&rule, &request);
	if (!err)
		err = from_runtime(vneuron_open(&machine));
	if (err)
		return err;
	if (request.target.kind)
		err = add_at(machine, request.target, rule);
	for (unsigned int i = 0; !request.target.kind && i < vneuron_device_count(machine) && !err;
	     i++)
		err = add_at(machine,
			     (struct target){ TARGET_DEVICE, vneuron_device_number(machine, i) },
			     rule);
	vneuron_close(machine);
	return err;
}
