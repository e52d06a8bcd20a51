/* SPDX-License-Identifier: MIT */
/* Things that callers turn on and off by name. A set of them has a bit for each. */
#ifndef RT_NAME_SET_H
#define RT_NAME_SET_H

#include "common/util.h"
#include "nrt/nrt_status.h"

struct rt_names {
	const char *kind; /* for messages */
	unsigned int count;
	const char *const *names;
};

static inline u32 rt_all_of(const struct rt_names *names)
{
	return BIT(names->count) - 1;
}

/* AWS has more names. Those are off in any case, so only turning one on fails. */
NRT_STATUS rt_names_switch(const struct rt_names *names, u32 *set, const char *name, bool on);
/* Callers may free each string and the array themselves. */
NRT_STATUS rt_names_list(const struct rt_names *names, u32 set, const char ***list, size_t *count);
void rt_names_free(const char **list, size_t count);

#endif
