/* SPDX-License-Identifier: MIT */
/* AWS's groups of metrics. Readers add up or unpack some of these objects, so they gain no keys. */
#ifndef VN_MONITOR_GROUPS_H
#define VN_MONITOR_GROUPS_H

#include "tools/shared/json.h"
#include "tools/shared/view/activity.h"

/* It has one of the two functions. Each makes the group's object, but for its period and error. */
struct group {
	const char *name;
	json_t *(*of_runtime)(const struct interval *interval, const struct process *process);
	json_t *(*of_system)(const struct interval *interval);
};

/* Each ends with an empty entry. */
extern const struct group runtime_groups[];
extern const struct group system_groups[];

/* Of all the cores that @process holds. */
struct activity process_activity(const struct interval *interval, const struct process *process);

static inline void set_count(json_t *object, const char *key, u64 count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

static inline void set_by_index(json_t *object, unsigned int index, json_t *value)
{
	char key[16];

	snprintf(key, sizeof(key), "%u", index);
	json_object_set_new(object, key, value);
}

#endif
