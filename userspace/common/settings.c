// SPDX-License-Identifier: MIT
#include "common/settings.h"

#include <stdlib.h>
#include <strings.h>

#include "common/error.h"

int vn_read_choice(const char *name, const struct vn_choice *choices, int *value)
{
	const char *text = secure_getenv(name);

	if (!text || !*text)
		return 0;
	for (const struct vn_choice *choice = choices; choice->word; choice++) {
		if (!strcasecmp(text, choice->word)) {
			*value = choice->value;
			return 0;
		}
	}
	vn_error_set("%s is '%.64s'; set it to %s", name, text, choices->word);
	for (const struct vn_choice *choice = choices + 1; choice->word; choice++)
		vn_error_append("%s%s", choice[1].word ? ", " : " or ", choice->word);
	return -EINVAL;
}

int vn_read_flag(const char *name, bool *value)
{
	static const struct vn_choice flags[] = {
		{ "0", false }, { "1", true }, { "false", false }, { "true", true }, {}
	};
	int chosen = *value;
	int err = vn_read_choice(name, flags, &chosen);

	*value = chosen;
	return err;
}
