// SPDX-License-Identifier: MIT
#include "libnrt/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "common/error.h"
#include "common/text.h"

NRT_STATUS rt_read_choice(const char *name, const struct rt_choice *choices, int *value)
{
	const char *text = secure_getenv(name);

	if (!text || !*text)
		return NRT_SUCCESS;
	for (const struct rt_choice *choice = choices; choice->word; choice++) {
		if (!strcasecmp(text, choice->word)) {
			*value = choice->value;
			return NRT_SUCCESS;
		}
	}
	vn_error_set("%s is '%.64s'; set it to %s", name, text, choices->word);
	for (const struct rt_choice *choice = choices + 1; choice->word; choice++)
		vn_error_append("%s%s", choice[1].word ? ", " : " or ", choice->word);
	return NRT_INVALID;
}

NRT_STATUS rt_read_flag(const char *name, bool *value)
{
	static const struct rt_choice flags[] = {
		{ "0", false }, { "1", true }, { "false", false }, { "true", true }, {}
	};
	int chosen = *value;
	NRT_STATUS status = rt_read_choice(name, flags, &chosen);

	*value = chosen;
	return status;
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
