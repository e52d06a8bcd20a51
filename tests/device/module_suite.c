// SPDX-License-Identifier: MIT
/* What only the module does. It must have been loaded with PROFILE. */
#include <stdlib.h>

#include "module.h"

int main(void)
{
	TCase *cases[] = { pinning_case(), files_case(),   containers_case(), fdinfo_case(),
			   sysfs_case(),   mishaps_case(), arguments_case(),  nodes_case() };

	setenv("VNEURON_BACKEND", "kernel", 1);
	return run_suite("module", cases, ARRAY_SIZE(cases));
}
