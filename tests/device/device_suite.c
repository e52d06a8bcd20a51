// SPDX-License-Identifier: MIT
/* What both backends must do alike. The module must have been loaded with PROFILE. */
#include "runner.h"

int main(void)
{
	TCase *cases[] = { queries_case(),     claims_case(),	 memory_case(),
			   rings_case(),       statuses_case(),	 interruptions_case(),
			   inference_case(),   lifetimes_case(), messages_case(),
			   traces_case(),      tensors_case(),	 fault_rules_case(),
			   fault_kinds_case(), unplug_case(),	 kills_case(),
			   tenancies_case(),   limits_case(),	 isolation_case(),
			   eviction_case(),    waiting_case(),	 plans_case(),
			   endings_case() };

	return run_suite("device", cases, ARRAY_SIZE(cases));
}
