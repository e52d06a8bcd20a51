/* SPDX-License-Identifier: MIT */
/* The cores that the environment asks for, and taking them. */
#ifndef RT_CLAIM_H
#define RT_CLAIM_H

#include "libnrt/runtime.h"

/* How many cores rt_claim() would take. */
NRT_STATUS rt_count_wanted(const struct vneuron *machine, unsigned int *count);
/* Takes them and resets them. After a failure, closing the machine gives them back. */
NRT_STATUS rt_claim(struct vneuron *machine, struct vn_core_list *cores);

#endif
