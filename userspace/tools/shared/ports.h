/* SPDX-License-Identifier: MIT */
/* Commands and the daemon let their users name a model's state as further inputs and outputs. */
#ifndef VN_TOOL_PORTS_H
#define VN_TOOL_PORTS_H

#include "libvneuron/vneuron.h"

/* Counts on from the last input or output into the states. NULL past those. */
static inline const struct vneuron_port *port_or_state(const struct vneuron_model *model,
						       unsigned int bucket,
						       enum vneuron_direction direction,
						       unsigned int index)
{
	unsigned int count = vneuron_model_port_count(model, direction);

	if (index < count)
		return vneuron_bucket_port(model, bucket, direction, index);
	return vneuron_model_port(model,
				  direction == VNEURON_INPUT ? VNEURON_STATE_INPUT :
							       VNEURON_STATE_OUTPUT,
				  index - count);
}

#endif
