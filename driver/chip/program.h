/* SPDX-License-Identifier: MIT */
#ifndef VN_PROGRAM_H
#define VN_PROGRAM_H

#include "chip/object.h"
#include "chip/ops/step.h"

/**
 * struct vn_program - a verified program; it never changes
 * @object: its memory holds the copied instructions, then @slot_sizes
 * @epoch: the core's, when it was loaded
 * @flops: of one execution
 * @slot_sizes: what the steps were verified against
 * @slot_count: length of @slot_sizes
 * @step_count: length of @steps
 * @steps: one for each instruction
 */
struct vn_program {
	struct vn_object object;
	u64 epoch;
	u64 flops;
	const u64 *slot_sizes;
	u32 slot_count;
	u32 step_count;
	struct vn_step steps[];
};

static inline struct vn_program *to_vn_program(struct vn_object *object)
{
	return container_of(object, struct vn_program, object);
}

int vn_program_load(struct vn_client *client, struct drm_vneuron_program_load *args);

#endif
