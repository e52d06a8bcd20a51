// SPDX-License-Identifier: MIT
#include "daemon/tally.h"

#define IST(name) NRT__INFER_STATUS__IST_##name
#define SUBTYPE(name) NRT__INFER_ERROR_SUBTYPE__INFER_ERROR_SUBTYPE_##name

struct tally tally;

void tally_inference(int code)
{
	static const struct kind {
		int code;
		Nrt__InferStatus status;
		Nrt__InferErrorSubtype subtype;
	} kinds[] = {
		{ NERR(OK), IST(OK), SUBTYPE(NONE) },
		{ NERR(INFER_COMPLETED_WITH_NUM_ERR), IST(COMPLETED_WITH_NUM_ERR),
		  SUBTYPE(NUMERICAL) },
		{ NERR(INFER_COMPLETED_WITH_ERR), IST(COMPLETED_WITH_ERR), SUBTYPE(MODEL) },
		{ NERR(INFER_BAD_INPUT), IST(BAD_INPUT), SUBTYPE(NONE) },
		{ NERR(TIMEOUT), IST(TIMEOUT), SUBTYPE(TRANSIENT) },
		{ NERR(HW_ERROR), IST(COMPLETED_WITH_ERR), SUBTYPE(HW_ERROR) },
		{ NERR(FAIL), IST(COMPLETED_WITH_ERR), SUBTYPE(RT) }, /* and any other */
	};
	const struct kind *kind = kinds;

	while (kind->code != code && kind->code != NERR(FAIL))
		kind++;
	tally.inferences++;
	tally.statuses[kind->status]++;
	tally.subtypes[kind->subtype]++;
}

void tally_add(struct spread *spread, double value)
{
	spread->min = spread->count > 0 ? min(spread->min, value) : value;
	spread->max = max(spread->max, value);
	spread->count++;
	spread->sum += value;
}

void tally_add_ns(struct spread *spread, u64 ns)
{
	tally_add(spread, (double)ns / 1e3);
}
