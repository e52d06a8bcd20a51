// SPDX-License-Identifier: MIT
/* One execution, from checking its tensors to delivering its outputs. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "libvneuron/channel.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/outcome.h"
#include "libvneuron/tensor.h"

struct argument {
	struct vneuron_tensor *tensor;
	/* Stands in for a tensor that the device cannot use where it is. */
	struct vneuron_tensor *copy;
	struct drm_vneuron_binding binding; /* of the one that the device uses */
};

/* It holds references to the model and to every tensor. */
struct vneuron_job {
	struct vneuron_model *model;
	u32 timeout_ms;
	struct vneuron_tensor *trace; /* if the model has one */
	struct vn_ticket ticket;
	struct argument arguments[];
};

static void free_job(struct vneuron_job *job)
{
	for (u32 i = 0; i < job->model->port_count; i++) {
		vneuron_tensor_free(job->arguments[i].tensor);
		vneuron_tensor_free(job->arguments[i].copy);
	}
	vneuron_tensor_free(job->trace);
	vneuron_model_unload(job->model);
	free(job);
}

static int check_argument(const struct vneuron_model *model, u32 index,
			  const struct vneuron_tensor *tensor)
{
	const char *role = index < model->input_count ? "input" : "output";
	const struct vneuron_port *port = &model->ports[index].public;
	int err;

	if (!tensor)
		return vn_fail(-EINVAL, "%s '%s' is missing; pass a tensor of %llu bytes for it",
			       role, port->name, (u64)port->size);
	if (tensor->size != port->size)
		return vn_fail(
			-EINVAL,
			"%s '%s' has %zu bytes, and the model needs %llu (%s %s); pass a tensor of that size",
			role, port->name, tensor->size, (u64)port->size, vn_dtype_name(port->dtype),
			vn_shape_text(port->rank, port->shape).s);
	/* If the model's own core is gone, the execution will say so. */
	if (tensor->core == model->core)
		return 0;
	err = vneuron_tensor_check(tensor);
	return err ? vn_fail_at(err, "%s '%s'", role, port->name) : 0;
}

static bool overlap(const struct vneuron_tensor *a, const struct vneuron_tensor *b)
{
	uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;

	return first < second + b->size && second < first + a->size;
}

static bool needs_copy(const struct vneuron_job *job, u32 index)
{
	const struct vneuron_tensor *tensor = job->arguments[index].tensor;

	if (tensor->core->node != job->model->core->node || !tensor->binding.buffer ||
	    tensor->binding.offset % VNEURON_BINDING_ALIGN)
		return true;
	/* An output is written while other tensors are still in use, so it may share memory with none. */
	for (u32 other = 0; index >= job->model->input_count && other < index; other++)
		if (overlap(job->arguments[other].tensor, tensor))
			return true;
	return false;
}

static int add_argument(struct vneuron_job *job, u32 index, struct vneuron_tensor *tensor)
{
	struct argument *argument = &job->arguments[index];
	struct vn_core *core = job->model->core;
	int err = check_argument(job->model, index, tensor);

	if (err == -EINVAL)
		vn_core_report(core, VNEURON_EVENT_BAD_INPUT);
	if (err)
		return err;
	refcount_inc(&tensor->refs);
	argument->tensor = tensor;
	argument->binding = tensor->binding;
	if (!needs_copy(job, index))
		return 0;

	err = vn_tensor_alloc_dirty(core->machine, core->id, VNEURON_ON_HOST, tensor->size,
				    &argument->copy);
	if (err)
		return err;
	argument->binding = argument->copy->binding;
	if (index < job->model->input_count)
		memcpy(argument->copy->data, tensor->data, tensor->size);
	return 0;
}

static int post_job(struct vneuron_job *job, bool synchronous)
{
	struct drm_vneuron_binding bindings[VNEURON_MAX_SLOTS + 1];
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
		bindings[VNEFF_FIRST_TENSOR_SLOT + i] = job->arguments[i].binding;
	if (job->trace) {
		request.flags = VNEURON_SUBMIT_TRACE;
		bindings[request.binding_count++] = job->trace->binding;
	}

	err = vn_channel_post(model->channel, &request, &job->ticket);
	if (err == -EAGAIN) {
		vn_core_report(model->core, VNEURON_EVENT_QUEUE_FULL);
		return vn_fail(err,
			       "the queue of core %u is full; wait for a job, then submit again",
			       model->core->id);
	}
	return err ? vn_diagnose(err, model->core->node, "cannot submit") : 0;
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
	if (!err && READ_ONCE(model->trace.active))
		err = vneuron_tensor_alloc(model->core->machine, model->core->id, VNEURON_ON_HOST,
					   vn_trace_row_size(model), &job->trace);
	if (!err)
		err = post_job(job, synchronous);
	if (err)
		free_job(job);
	else
		*result = job;
	return err;
}

static int deliver(const struct vneuron_job *job)
{
	struct vneuron_model *model = job->model;
	int err = 0;

	if (job->trace)
		vn_trace_add(model, job->trace->data);
	for (u32 i = model->input_count; i < model->port_count; i++) {
		const struct argument *output = &job->arguments[i];

		if (output->copy)
			memcpy(output->tensor->data, output->copy->data, output->tensor->size);
		if (!err && READ_ONCE(model->checks_nan))
			err = vn_check_for_nan(&model->ports[i].public, output->tensor->data);
	}
	if (err)
		vn_core_report(model->core, VNEURON_EVENT_NAN);
	return err;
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
		job->ticket.completion.status = READ_ONCE(machine->closed) ?
							VNEURON_STATUS_CANCELLED :
							VNEURON_STATUS_DEVICE_LOST;

	err = vn_outcome_of(job->model, &job->ticket.completion, job->timeout_ms) ?: deliver(job);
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
