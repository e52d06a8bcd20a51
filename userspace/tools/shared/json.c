// SPDX-License-Identifier: MIT
#include "tools/shared/json.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"

int print_json(json_t *value)
{
	if (!value)
		return vn_fail(-EINVAL,
			       "a name is not valid UTF-8, so JSON cannot hold it; rename it");
	json_dumpf(value, stdout, JSON_ENSURE_ASCII);
	putchar('\n');
	json_decref(value);
	return 0;
}

json_t *json_text(const char *text)
{
	size_t size = VN_ESCAPED_SIZE(strlen(text));
	json_t *string = json_string(text);
	char *escaped = string ? NULL : malloc(size);

	if (!escaped)
		return string;
	vn_escape(escaped, size, text);
	string = json_string(escaped);
	free(escaped);
	return string;
}
