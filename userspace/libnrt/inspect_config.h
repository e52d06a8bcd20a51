/* SPDX-License-Identifier: MIT */
/* What an inspection is to record, from a program's calls or from the environment. */
#ifndef RT_INSPECT_CONFIG_H
#define RT_INSPECT_CONFIG_H

#include <limits.h>

#include "libnrt/trace_config.h"
#include "nrt/nrt_profile.h"

enum rt_activity {
	RT_SYSTEM_PROFILE,
	RT_DEVICE_PROFILE,
};

struct nrt_inspect_config {
	bool always;
	bool on_failure;
	u32 activities;
	nrt_inspect_device_profile_mode_t mode;
	int session_id;
	struct nrt_sys_trace_config trace;
	char folder[PATH_MAX];
};

static inline bool rt_inspect_is_enabled(const struct nrt_inspect_config *config)
{
	return config->always || config->on_failure;
}

/* Fills in all of @config. If the program has @asked, that is enabled whatever the variables say. */
NRT_STATUS rt_inspect_read_variables(struct nrt_inspect_config *config, bool asked);

#endif
