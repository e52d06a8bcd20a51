/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_MODEL_H
#define VN_LIB_MODEL_H

#include "libvneuron/buffer.h"
#include "libvneuron/trace.h"
#include "model/vneff.h"

struct vn_port {
	struct vneuron_port public;
	struct vneff_tensor record;
};

struct vneuron_model {
	refcount_t refs; /* the caller's, and one for each job */
	struct vn_core *core;
	struct vn_channel *channel; /* the core's, which stays while it has users */
	u32 program;
	u32 timeout_ms;
	bool checks_nan;
	struct vn_trace trace;
	struct vn_buffer constants;
	struct vn_buffer scratch;
	u8 uuid[16];
	const char *name;
	char *strings;
	u32 *labels;
	u32 instruction_count;
	u32 input_count;
	u32 port_count;
	struct vn_port ports[]; /* the inputs, then the outputs */
};

/* What the model's source called the node that @instruction came from. */
const char *vn_model_label(const struct vneuron_model *model, u32 instruction);

#endif
