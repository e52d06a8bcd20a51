/* SPDX-License-Identifier: MIT */
/* What a model lends to those that were compiled against it: its weights and its state. */
#ifndef VN_LIB_WEIGHTS_H
#define VN_LIB_WEIGHTS_H

#include "libvneuron/buffer.h"
#include "model/vneff.h"

struct vn_weights {
	refcount_t refs; /* one for each model, which keeps the core */
	u8 uuid[16];	 /* of the model that brought them */
	u64 size;
	struct vn_buffer buffer;
	u32 state_count;
	struct vn_buffer states[]; /* mapped */
};

/* With @size bytes, mapped and still empty. *@weights is for vn_weights_put() even after a failure. */
int vn_weights_alloc(struct vn_core *core, const struct vneff *model, u64 size,
		     struct vn_weights **weights);
void vn_weights_drop_states(struct vn_weights *weights);
void vn_weights_put(struct vn_weights *weights);

#endif
