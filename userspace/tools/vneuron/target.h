/* SPDX-License-Identifier: MIT */
/* The core or the device that a command acts on. */
#ifndef VN_TOOL_TARGET_H
#define VN_TOOL_TARGET_H

#include "tools/shared/command.h"

/* Each is also the letter of its option. */
enum target_kind {
	TARGET_NONE = 0,
	TARGET_CORE = 'c',
	TARGET_DEVICE = 'd',
	TARGET_ALL = 'a',
};

#define TARGET_EVICT 'e'

struct target {
	enum target_kind kind;
	u64 id; /* as neuron-ls shows it */
	bool evict;
	/* Set by target_locate(), but for TARGET_ALL. */
	unsigned int device; /* that it is, or is on: a position among the open ones */
	u32 cores;	     /* a bit for each of its cores there */
};

/* Handles --core, --device and --all, of which a command takes one, and --evict. */
int target_option(void *target, int letter, char *argument);
/* A whole command whose @options only name a target. @hint is for a line that names none. */
int target_command(int argc, char **argv, const struct option *options, const char *hint,
		   int (*act)(struct vneuron *machine, const struct target *target));
int target_locate(struct target *target, const struct vneuron *machine);

/* The devices of an instance are all alike. */
static inline unsigned int cores_per_device(const struct vneuron *machine)
{
	return vneuron_core_count(machine) / vneuron_device_count(machine);
}

#endif
