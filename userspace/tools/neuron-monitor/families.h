/* SPDX-License-Identifier: MIT */
/* Each of AWS's Prometheus metrics, and where in a report its values are. */
#ifndef VN_MONITOR_FAMILIES_H
#define VN_MONITOR_FAMILIES_H

#include <jansson.h>
#include <stdbool.h>

enum family_source {
	FROM_RUNTIME,
	FROM_SYSTEM,
	FROM_REPORT,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that reads best. */
struct family {
	const char *name;
	const char *help;
	enum family_source source;
	const char *group; /* a key of the source */
	/* Adds the group's values to @series, which maps labels to numbers. */
	void (*collect)(json_t *series, json_t *group, const char *key);
	const char *key;
	bool is_counter;
};

/* Ends with an empty entry. */
extern const struct family families[];

#endif
