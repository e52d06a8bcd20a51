// SPDX-License-Identifier: MIT
/* What only the module does. It must have been loaded with PROFILE. */
#include <stdlib.h>

#include "runner.h"

int main(void)
{
	TCase *cases[] = { pinning_case(), files_case() };

	setenv("VNEURON_BACKEND", "kernel", 1);
	return run_suite("module", cases, ARRAY_SIZE(cases));
}
