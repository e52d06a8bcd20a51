/* SPDX-License-Identifier: MIT */
#ifndef VN_LIB_MODEL_H
#define VN_LIB_MODEL_H

#include "libvneuron/scratch.h"
#include "libvneuron/trace.h"
#include "libvneuron/weights.h"

/**
 * struct vneuron_model - a model on a core
 * @refs: the caller's, and one for each job
 * @core: that it is on
 * @channel: the core's, which stays while it has users
 * @walker: likewise
 * @file: its tables, but for the instructions, which the device has
 * @stage: what it has of those
 * @next: the following stage of a pipeline. It borrows @file and @programs, and has no ports.
 * @port_count: inputs and outputs
 * @ports: those of each bucket, then the states as inputs, and then as outputs
 * @port_bytes: of its largest bucket
 * @programs: a handle for each step that runs one
 * @weights: its own, with its state unless it borrows
 * @borrowed: its lender's, or NULL
 * @scratch: for all buckets. Mapped if a plan reads it.
 * @has_collectives: in any bucket
 * @world: see vneuron_model_set_world()
 * @world_size: likewise
 * @timeout_ms: see vneuron_model_set_timeout()
 * @checks_nan: see vneuron_model_check_nan()
 * @broken: see vneuron_model_is_broken()
 * @trace: see vneuron_trace_start()
 */
struct vneuron_model {
	refcount_t refs;
	struct vn_core *core;
	struct vn_channel *channel;
	struct vn_walker *walker;
	struct vneff file;
	struct vneff_stage stage;
	struct vneuron_model *next;
	u32 port_count;
	struct vneuron_port *ports;
	s64 port_bytes;
	u32 *programs;
	struct vn_weights *weights;
	struct vn_weights *borrowed;
	struct vn_scratch *scratch;
	bool has_collectives;
	struct vneuron_world *world;
	u32 world_size;
	u32 timeout_ms;
	bool checks_nan;
	bool broken;
	struct vn_trace trace;
};

/* The inputs, then the outputs. */
static inline const struct vneuron_port *vn_model_ports(const struct vneuron_model *model,
							u32 bucket)
{
	return model->ports + (size_t)bucket * model->port_count;
}

static inline const struct vn_buffer *vn_model_states(const struct vneuron_model *model)
{
	return (model->borrowed ?: model->weights)->states;
}

/* Fails after vneuron_state_drop(). */
int vn_check_own_state(const struct vneuron_model *model);

/* What the model's source called the node that @instruction came from. */
const char *vn_model_label(const struct vneuron_model *model, u32 instruction);

#endif
