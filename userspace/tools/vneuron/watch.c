// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "tools/vneuron/subcommands.h"
#include "tools/shared/view/activity.h"

#define ALL UINT64_MAX
#define COLUMN "%-11s "
#define LETTERS "ptaicmb"
#define MIN_SECONDS 0.1
#define MAX_SECONDS 100.0

struct watch {
	struct interval interval;
	const char *letters;
	u64 device;
	u64 core;
	u64 count;
	u64 period_ns;
};

static u64 busy_percent(const struct interval *interval, const struct core *core)
{
	return (u64)(core_percent(interval, core) + 0.5);
}

/* Rounded up, so that 0 means none. */
static u64 memory_percent(const struct interval *interval, const struct core *core)
{
	return DIV_ROUND_UP(100 * sum_of(core->memory, ON_DEVICE), core->device->info.memory_size);
}

/* In the order of LETTERS. */
static const struct {
	const char *heading;
	u64 (*read)(const struct interval *interval, const struct core *core);
} metrics[sizeof(LETTERS) - 1] = {
	{ "Pwr(W)" },	    { "Temp(C)" },     { "AI Core(%)", busy_percent },
	{ "AI Cpu(%)" },    { "Ctrl Cpu(%)" }, { "Memory(%)", memory_percent },
	{ "Memory BW(%)" },
};

/* With no @core, the headings. */
static void print_metrics(const struct watch *watch, const struct core *core)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		char value[24] = "NA";

		if (!strchr(watch->letters, LETTERS[i]))
			continue;
		if (core && metrics[i].read && !device_is_lost(core->device))
			snprintf(value, sizeof(value), "%llu",
				 metrics[i].read(&watch->interval, core));
		printf(COLUMN, core ? value : metrics[i].heading);
	}
	putchar('\n');
}

static bool is_watched(const struct watch *watch, const struct core *core)
{
	if (watch->device == ALL)
		return watch->core == ALL || watch->core == core->id;
	return watch->device == core->device->info.index &&
	       (watch->core == ALL || watch->core == core->local);
}

static int check_choice(const struct watch *watch)
{
	const struct snapshot *snapshot = watch->interval.now;

	for_each_core(core, snapshot)
		if (is_watched(watch, core))
			return 0;
	if (watch->device == ALL)
		return vn_fail(-EINVAL, "there is no core %llu: this process sees cores 0 to %u",
			       watch->core, snapshot->core_count - 1);
	for_each_device(device, snapshot)
		if (device->info.index == watch->device)
			return vn_fail(
				-EINVAL,
				"device %llu has no core %llu; with -i, cores count from 0 to %u",
				watch->device, watch->core, device->info.core_count - 1);
	return vn_fail(-EINVAL, "there is no device %llu; 'vneuron status' lists them",
		       watch->device);
}

static int sample(struct watch *watch, u64 length_ns)
{
	int err = interval_advance(&watch->interval, length_ns);

	if (err)
		return err;
	for_each_core(core, watch->interval.now) {
		if (!is_watched(watch, core))
			continue;
		printf("%-11u %-11u ", core->device->info.index, core->local);
		print_metrics(watch, core);
	}
	return flush_output();
}

static int set_period(struct watch *watch, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
		return usage_error("-d takes seconds from %g to %g, not '%s'", MIN_SECONDS,
				   MAX_SECONDS, text);
	watch->period_ns = (u64)(seconds * NSEC_PER_SEC);
	return 0;
}

static int handle(void *context, int letter, char *argument)
{
	struct watch *watch = context;

	if (letter == 'i')
		return parse_count("-i", argument, 0, INT32_MAX, &watch->device);
	if (letter == 'c')
		return parse_count("-c", argument, 0, INT32_MAX, &watch->core);
	if (letter == 'n')
		return parse_count("-n", argument, 1, INT32_MAX, &watch->count);
	if (letter == 'd')
		return set_period(watch, argument);
	if (!*argument || argument[strspn(argument, LETTERS)])
		return usage_error("-s takes some of the letters " LETTERS ", not '%s'", argument);
	watch->letters = argument;
	return 0;
}

static int watch_cores(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'i' },
		{ "core", required_argument, NULL, 'c' },
		{ "delay", required_argument, NULL, 'd' },
		{ "show", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'n' },
		{},
	};
	struct watch watch = { .letters = LETTERS,
			       .device = ALL,
			       .core = ALL,
			       .count = ALL,
			       .period_ns = NSEC_PER_SEC };
	int err = parse_options(argc, argv, "i:c:d:s:n:", options, handle, &watch);

	if (!err)
		err = no_operands(argc, argv);
	if (!err)
		err = snapshot_take(&watch.interval.now);
	if (!err)
		err = check_choice(&watch);
	if (!err) {
		printf(COLUMN COLUMN, "NpuID(Idx)", "ChipId(Idx)");
		print_metrics(&watch, NULL);
	}
	for (u64 done = 0; !err && done < watch.count; done++)
		err = sample(&watch, done ? watch.period_ns : GLANCE_NS);
	interval_end(&watch.interval);
	return err;
}

const struct command watch_command = {
	.name = "watch",
	.summary = "print each core's use, sample after sample",
	.help = "Usage: vneuron watch [OPTION]...\n\n"
		"Prints a row for each core and sample, in the manner of 'npu-smi info watch'.\n"
		"Of its letters, a is the core's busy time and m its share of the device's memory.\n"
		"Power (p), temperature (t), CPUs (i, c) and bandwidth (b) print as NA.\n\n"
		"  -i, --device N       only this device\n"
		"  -c, --core N         only this core; with -i, counted within that device\n"
		"  -d, --delay SECONDS  between samples, from 0.1 to 100 (default: 1)\n"
		"  -s, --show LETTERS   the columns (default: " LETTERS ")\n"
		"  -n, --count N        stop after N samples (default: never)\n\n"
		"Example: vneuron watch -i 0 -s am -n 10\n",
	.run = watch_cores,
};
