/* SPDX-License-Identifier: MIT */
/* Every method of the daemon, in a table for each subject. */
#ifndef VN_RTD_METHODS_H
#define VN_RTD_METHODS_H

#include "daemon/status.h"

extern const struct method counter_methods[];
extern const struct method group_methods[];
extern const struct method health_methods[];
extern const struct method infer_methods[];
extern const struct method listing_methods[];
extern const struct method load_methods[];
extern const struct method model_methods[];
extern const struct method post_methods[];
extern const struct method session_methods[];
extern const struct method shm_methods[];

#endif
