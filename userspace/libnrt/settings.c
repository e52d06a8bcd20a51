// SPDX-License-Identifier: MIT
#include "libnrt/settings.h"

#include <limits.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/text.h"

NRT_STATUS rt_read_choice(const char *name, const struct vn_choice *choices, int *value)
{
	return vn_read_choice(name, choices, value) ? NRT_INVALID : NRT_SUCCESS;
}

NRT_STATUS rt_read_flag(const char *name, bool *value)
{
	return vn_read_flag(name, value) ? NRT_INVALID : NRT_SUCCESS;
}

NRT_STATUS rt_read_number(const char *name, const char *unit, unsigned int *value)
{
	const char *text = secure_getenv(name);
	u64 number;

	if (!text || !*text)
		return NRT_SUCCESS;
	if (!vn_parse_number(text, INT_MAX, &number))
		return vn_fail(NRT_INVALID,
			       "%s is '%.64s'; set it to a whole number of %s, from 0 to %d", name,
			       text, unit, INT_MAX);
	*value = number;
	return NRT_SUCCESS;
}

NRT_STATUS rt_read_timeout(u32 *milliseconds)
{
	unsigned int seconds = 0;
	NRT_STATUS status = rt_read_number("NEURON_RT_EXEC_TIMEOUT", "seconds", &seconds);

	*milliseconds = min_t(u64, seconds * 1000ULL, UINT32_MAX);
	return status;
}
