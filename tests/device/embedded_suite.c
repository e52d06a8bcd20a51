// SPDX-License-Identifier: MIT
/* What can befall the embedded backend alone, whose machine is a file and whose chip a process. */
#include <stdlib.h>

#include "runner.h"

int main(void)
{
	TCase *cases[] = { holders_case(), damage_case(), bus_errors_case(),
			   stops_case(),   looks_case(),  shortage_case() };

	setenv("VNEURON_BACKEND", "embedded", 1);
	return run_suite("embedded", cases, ARRAY_SIZE(cases));
}
