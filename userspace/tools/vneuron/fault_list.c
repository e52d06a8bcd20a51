// SPDX-License-Identifier: MIT
/* The fault rules, and the harm that they have done. */
#include "tools/vneuron/fault.h"
#include "tools/vneuron/health.h"

static void print_cores(const struct vneuron *machine, unsigned int device, u32 cores)
{
	unsigned int each = cores_per_device(machine);
	const char *separator = cores & (cores - 1) ? "cores " : "core ";

	if (cores == BIT(each) - 1) {
		printf("device %d", vneuron_device_number(machine, device));
		return;
	}
	for (unsigned int local = 0; local < each; local++) {
		if (!(cores & BIT(local)))
			continue;
		printf("%s%u", separator, device * each + local);
		separator = ",";
	}
}

static const char *occasion_name(u32 kind)
{
	if (kind == VNEURON_FAULT_ALLOCATION)
		return "allocation";
	if (kind == VNEURON_FAULT_STALL || kind == VNEURON_FAULT_LINK)
		return "collective";
	return kind == VNEURON_FAULT_RESET ? "reset" : "execution";
}

static void print_rule(const struct vneuron *machine, unsigned int device,
		       const struct drm_vneuron_fault_rule *rule)
{
	printf("rule %u: %s", rule->id, fault_kind_name(rule->kind));
	if (rule->delay_ms)
		printf(" by %u ms", rule->delay_ms);
	printf(" on ");
	print_cores(machine, device, rule->cores);
	if (rule->trigger == VNEURON_TRIGGER_NTH)
		printf(", at %s %u", occasion_name(rule->kind), rule->nth);
	else if (rule->trigger == VNEURON_TRIGGER_CHANCE)
		printf(", with probability %.9g and seed %llu",
		       (double)rule->chance / VNEURON_CERTAIN, rule->seed);
	else
		printf(", now");
	printf(": %s, %llu strike%s\n", rule->armed ? "armed" : "spent", rule->strikes,
	       rule->strikes == 1 ? "" : "s");
}

/* Like the other list_ functions, returns how many lines it printed. */
static int list_core(const struct drm_vneuron_counters *counters, unsigned int core, bool lost)
{
	bool unhealthy = counters->health && !lost, struck = false;

	if (unhealthy)
		printf(DOWN_CORE_FORMAT "\n", core, health_text(counters->health), core);
	for (u32 kind = 0; kind < VNEURON_MAX_FAULT_KINDS; kind++) {
		if (!counters->faults[kind])
			continue;
		if (!struck)
			printf("core %u: faults so far:", core);
		printf("%s %s %llu", struck ? "," : "", fault_kind_name(kind),
		       counters->faults[kind]);
		struck = true;
	}
	if (struck)
		putchar('\n');
	return unhealthy + struck;
}

static int list_harm(struct vneuron *machine, unsigned int device)
{
	struct health health;
	int lines, err = read_health(machine, device, &health);

	if (err)
		return err;
	if (health.lost)
		printf(LOST_DEVICE_FORMAT "\n", health.number, health.number);
	lines = health.lost;
	for (unsigned int i = 0; i < health.core_count; i++)
		lines += list_core(&health.cores[i], health.first_core + i, health.lost);
	return lines;
}

static int list_rules(struct vneuron *machine, unsigned int device)
{
	struct drm_vneuron_fault_rule rules[VNEURON_MAX_FAULT_RULES];
	int count = vneuron_query(machine, device, VNEURON_QUERY_FAULTS, rules, sizeof(*rules),
				  ARRAY_SIZE(rules));

	count = from_runtime(min_t(int, count, ARRAY_SIZE(rules)));
	for (int i = 0; i < count; i++)
		print_rule(machine, device, &rules[i]);
	return count;
}

static int list_devices(struct vneuron *machine,
			int (*list)(struct vneuron *machine, unsigned int device))
{
	int total = 0;

	for (unsigned int device = 0; device < vneuron_device_count(machine); device++) {
		int lines = list(machine, device);

		if (lines < 0)
			return lines;
		total += lines;
	}
	return total;
}

int fault_list(struct vneuron *machine)
{
	int rules = list_devices(machine, list_rules);
	int harm = rules < 0 ? rules : list_devices(machine, list_harm);

	if (!rules && !harm)
		puts("no faults");
	return min(harm, 0);
}
