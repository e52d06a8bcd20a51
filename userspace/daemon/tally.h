/* SPDX-License-Identifier: MIT */
/* What the daemon has done since its start. */
#ifndef VN_RTD_TALLY_H
#define VN_RTD_TALLY_H

#include "daemon/status.h"

#define TALLIED_STATUSES (NRT__INFER_STATUS__IST_TIMEOUT + 1)
#define TALLIED_SUBTYPES (NRT__INFER_ERROR_SUBTYPE__INFER_ERROR_SUBTYPE_RT + 1)

struct spread {
	double min;
	double max;
	double count;
	double sum;
};

extern struct tally {
	u64 inferences;
	u64 statuses[TALLIED_STATUSES];
	u64 subtypes[TALLIED_SUBTYPES];
	u64 dropped;
	u64 loads;
	u64 unloads;
	u64 starts;
	u64 stops;
	struct spread latencies;
	struct spread device_latencies;
	struct spread load_latencies;
	struct spread model_sizes;
} tally;

void tally_inference(int code);
void tally_add(struct spread *spread, double value);
/* As microseconds. */
void tally_add_ns(struct spread *spread, u64 ns);

#endif
