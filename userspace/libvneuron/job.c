// SPDX-License-Identifier: MIT
/* One execution, from checking its tensors to explaining how it ended. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "libvneuron/channel.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/model.h"
#include "libvneuron/tensor.h"

struct argument {
	struct vneuron_tensor *tensor;
	/* Stands in for a tensor that the device cannot use where it is. */
	struct vneuron_tensor *copy;
};

/* It holds references to the model and to every tensor. */
struct vneuron_job {
	struct vneuron_model *model;
	u32 timeout_ms;
	struct vn_ticket ticket;
	struct argument arguments[];
};

static void free_job(struct vneuron_job *job)
{
	for (u32 i = 0; i < job->model->port_count; i++) {
		vneuron_tensor_free(job->arguments[i].tensor);
		vneuron_tensor_free(job->arguments[i].copy);
	}
	vneuron_model_unload(job->model);
	free(job);
}

static int check_argument(const struct vneuron_model *model, u32 index,
			  const struct vneuron_tensor *tensor)
{
	const char *role = index < model->input_count ? "input" : "output";
	const struct vneuron_port *port = &model->ports[index].public;

	if (!tensor)
		return vn_fail(-EINVAL, "%s '%s' is missing; pass a tensor of %llu bytes for it",
			       role, port->name, (u64)port->size);
	if (tensor->size != port->size)
		return vn_fail(
			-EINVAL,
			"%s '%s' has %zu bytes, and the model needs %llu (%s %s); pass a tensor of that size",
			role, port->name, tensor->size, (u64)port->size, vn_dtype_name(port->dtype),
			vn_shape_text(port->rank, port->shape).s);
	return vn_machine_check(tensor->core->machine);
}

/* An output is written while other tensors are still in use, so it may share memory with none. */
static bool needs_copy(const struct vneuron_job *job, u32 index)
{
	const struct vneuron_tensor *tensor = job->arguments[index].tensor;

	if (tensor->core->node != job->model->core->node)
		return true;
	for (u32 other = 0; index >= job->model->input_count && other < index; other++)
		if (job->arguments[other].tensor == tensor)
			return true;
	return false;
}

static int add_argument(struct vneuron_job *job, u32 index, struct vneuron_tensor *tensor)
{
	struct argument *argument = &job->arguments[index];
	struct vn_core *core = job->model->core;
	int err = check_argument(job->model, index, tensor);

	if (err)
		return err;
	refcount_inc(&tensor->refs);
	argument->tensor = tensor;
	if (!needs_copy(job, index))
		return 0;

	err = vneuron_tensor_alloc(core->machine, core->id, VNEURON_ON_HOST, tensor->size,
				   &argument->copy);
	if (!err && index < job->model->input_count)
		memcpy(argument->copy->data, tensor->data, tensor->size);
	return err;
}

static int post_job(struct vneuron_job *job, bool synchronous)
{
	struct drm_vneuron_binding bindings[VNEURON_MAX_SLOTS];
	const struct vneuron_model *model = job->model;
	struct vn_request request = {
		.program = model->program,
		.timeout_ms = job->timeout_ms,
		.binding_count = VNEFF_FIRST_TENSOR_SLOT + model->port_count,
		.bindings = bindings,
		.synchronous = synchronous,
	};
	int err;

	bindings[VNEFF_SLOT_CONSTANTS] = (struct drm_vneuron_binding){ model->constants.handle };
	bindings[VNEFF_SLOT_SCRATCH] = (struct drm_vneuron_binding){ model->scratch.handle };
	for (u32 i = 0; i < model->port_count; i++)
		bindings[VNEFF_FIRST_TENSOR_SLOT + i] =
			(job->arguments[i].copy ?: job->arguments[i].tensor)->binding;

	err = vn_channel_post(model->channel, &request, &job->ticket);
	if (err == -EAGAIN)
		return vn_fail(err,
			       "the queue of core %u is full; wait for a job, then submit again",
			       model->core->id);
	return err ? vn_diagnose(err, "cannot submit") : 0;
}

static int start_job(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		     struct vneuron_tensor *const *outputs, bool synchronous,
		     struct vneuron_job **result)
{
	int err = vn_machine_check(model->core->machine);
	struct vneuron_job *job;

	if (err)
		return err;
	job = calloc(1, sizeof(*job) + model->port_count * sizeof(*job->arguments));
	if (!job)
		return vn_out_of_memory();
	refcount_inc(&model->refs);
	job->model = model;
	job->timeout_ms = READ_ONCE(model->timeout_ms) ?: model->core->node->info.timeout_ms;

	for (u32 i = 0; i < model->port_count && !err; i++)
		err = add_argument(job, i,
				   i < model->input_count ? inputs[i] :
							    outputs[i - model->input_count]);
	if (!err)
		err = post_job(job, synchronous);
	if (err)
		free_job(job);
	else
		*result = job;
	return err;
}

static int explain_status(const struct vneuron_job *job)
{
	const struct drm_vneuron_completion *completion = &job->ticket.completion;
	const struct vneuron_model *model = job->model;

	switch (completion->status) {
	case VNEURON_STATUS_OK:
		return 0;
	case VNEURON_STATUS_BAD_INDEX:
		return vn_fail(
			-ERANGE,
			"an index is out of range in %s; check the inputs that hold ids or positions",
			vn_model_label(model, completion->detail));
	case VNEURON_STATUS_TIMEOUT:
		return vn_fail(
			-ETIMEDOUT,
			"the execution timed out after %g s on core %u, in %s; raise the timeout",
			job->timeout_ms / 1e3, model->core->id,
			vn_model_label(model, completion->detail));
	case VNEURON_STATUS_RESET:
		return vn_fail(-ECANCELED,
			       "core %u was reset, which ended the execution; load the model again",
			       model->core->id);
	case VNEURON_STATUS_CANCELLED:
		return vn_diagnose(-ENODEV, "the execution was cut short");
	default:
		return vn_fail(
			-EIO,
			"the device ended the execution with status %u (detail %u); load the model again",
			completion->status, completion->detail);
	}
}

static void copy_outputs_back(const struct vneuron_job *job)
{
	for (u32 i = job->model->input_count; i < job->model->port_count; i++) {
		const struct argument *output = &job->arguments[i];

		if (output->copy)
			memcpy(output->tensor->data, output->copy->data, output->tensor->size);
	}
}

int vneuron_wait(struct vneuron_job *job, int64_t timeout_ns,
		 struct drm_vneuron_completion *completion)
{
	const struct vneuron *machine = job->model->core->machine;
	s64 deadline = VNEURON_WAIT_FOREVER;
	int err;

	if (vn_is_inherited(machine))
		return vn_machine_check(machine);
	if (timeout_ns >= 0 &&
	    check_add_overflow((s64)vn_clock_ns(CLOCK_MONOTONIC), timeout_ns, &deadline))
		deadline = VNEURON_WAIT_FOREVER;

	err = vn_channel_await(job->model->channel, &job->ticket, deadline);
	if (err == -ETIME)
		return vn_fail(-EAGAIN, "the execution is still under way; wait again");
	if (err)
		job->ticket.completion.status = VNEURON_STATUS_CANCELLED;

	err = explain_status(job);
	if (!err)
		copy_outputs_back(job);
	if (completion)
		*completion = job->ticket.completion;
	free_job(job);
	return err;
}

int vneuron_submit(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		   struct vneuron_tensor *const *outputs, struct vneuron_job **job)
{
	return start_job(model, inputs, outputs, false, job);
}

int vneuron_run(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		struct vneuron_tensor *const *outputs, struct drm_vneuron_completion *completion)
{
	struct vneuron_job *job;
	int err = start_job(model, inputs, outputs, true, &job);

	return err ?: vneuron_wait(job, VNEURON_FOREVER, completion);
}
