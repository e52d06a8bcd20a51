/* SPDX-License-Identifier: MIT */
/* What the end of an execution means to its caller. */
#ifndef VN_OUTCOME_H
#define VN_OUTCOME_H

#include "libvneuron/model.h"

/* These return what vneuron_wait() does, with a message. */
int vn_outcome_of(const struct vneuron_model *model,
		  const struct drm_vneuron_completion *completion, u32 timeout_ms);
int vn_check_for_nan(const struct vneuron_port *port, const void *data);
/* Whether it takes a reset to mend, which ends the models of its core. */
bool vn_is_lasting(enum vneuron_status status);

#endif
