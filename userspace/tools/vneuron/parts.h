/* SPDX-License-Identifier: MIT */
/* What passes from one part of a model to the next: see model/questions.h. */
#ifndef VN_TOOL_PARTS_H
#define VN_TOOL_PARTS_H

#include "common/file.h"
#include "libvneuron/vneuron.h"
#include "model/questions.h"

struct parts {
	struct vneuron *machine;
	unsigned int core;
	struct vn_blob findings;
	struct left_tensor *tensors; /* a list */
	u8 bytes[VN_MAX_FINDINGS];   /* of the findings */
};

/* Whether a later part follows @model. */
bool has_questions(const struct vneuron_model *model);
/* How many of its inputs are the model's own. They come first. */
unsigned int count_own_inputs(const struct vneuron_model *model);
/* Fills in those from @first on, which @parts keeps. */
int parts_find_inputs(struct parts *parts, const struct vneuron_model *model,
		      struct vneuron_tensor **inputs, unsigned int first);
/* Runs one that has questions, and adds to the findings. */
int parts_run(struct parts *parts, struct vneuron_model *model,
	      struct vneuron_tensor *const *inputs);
void parts_free(struct parts *parts);

#endif
