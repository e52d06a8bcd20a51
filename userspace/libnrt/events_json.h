/* SPDX-License-Identifier: MIT */
/* The system trace as text. The caller frees @json's data, which a zero byte follows. */
#ifndef RT_EVENTS_JSON_H
#define RT_EVENTS_JSON_H

#include "common/file.h"
#include "libnrt/events.h"

/* As AWS's callers parse it: every start and stop, in the order of time. */
NRT_STATUS rt_json_for_callers(const struct rt_records *records, struct vn_blob *json);
/* In the Trace Event format, on the clock of the models' profiles. */
NRT_STATUS rt_json_for_viewers(const struct rt_records *records, int session_id,
			       struct vn_blob *json);

#endif
