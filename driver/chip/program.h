/* SPDX-License-Identifier: MIT */
#ifndef VN_PROGRAM_H
#define VN_PROGRAM_H

#include "chip/object.h"
#include "chip/ops/step.h"

/* A verified program. It never changes. */
struct vn_program {
	struct vn_object object; /* its memory holds the copied instructions, then @slot_sizes */
	u64 epoch;		 /* the core's, when it was loaded */
	u64 flops;		 /* of one execution */
	const u64 *slot_sizes;	 /* what the steps were verified against */
	u32 slot_count;
	u32 step_count;
	struct vn_step steps[]; /* one for each instruction */
};

static inline struct vn_program *to_vn_program(struct vn_object *object)
{
	return container_of(object, struct vn_program, object);
}

int vn_program_load(struct vn_client *client, struct drm_vneuron_program_load *args);

#endif
