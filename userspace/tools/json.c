// SPDX-License-Identifier: MIT
#include "tools/json.h"

#include "common/error.h"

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
