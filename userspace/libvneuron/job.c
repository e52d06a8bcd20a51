// SPDX-License-Identifier: MIT
/* One execution, from checking its tensors to delivering its outputs. */
#include "libvneuron/job.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/outcome.h"

_Static_assert(VNEFF_MAX_STAGES <= VNEURON_MAX_STAGES, "callers keep so many spans");

/* What the caller has asked for. */
struct call {
	unsigned int bucket;
	struct vneuron_tensor *const *inputs;
	struct vneuron_tensor *const *outputs;
	int eventfd;
	bool synchronous;
	struct vneuron_tensor *const *states; /* NULL for the model's own */
	struct vneuron_span *spans;
};

static u32 input_count(const struct vneuron_model *model)
{
	return model->file.info->input_count;
}

static struct vneuron_tensor *tensor_for(const struct vneuron_model *model, const struct call *call,
					 u32 port)
{
	if (call->states && port >= model->port_count)
		return call->states[port - model->port_count];
	return port < input_count(model) ? call->inputs[port] :
					   call->outputs[port - input_count(model)];
}

static const struct vneuron_port *port_of(const struct vneuron_job *job, u32 index)
{
	const struct vneuron_model *model = job->model;

	if (index >= model->port_count)
		return vneuron_model_port(model, VNEURON_STATE_INPUT, index - model->port_count);
	return &vn_model_ports(model, job->bucket)[index];
}

/* Not with calloc(), which passes by glibc's cache for each thread: a twentieth of a round trip. */
static struct vneuron_job *new_job(struct vneuron_model *model, const struct call *call)
{
	u32 count = model->port_count + (call->states ? model->file.state_count : 0);
	struct vneuron_job *job = malloc(sizeof(*job) + count * sizeof(*job->arguments));

	if (!job)
		return NULL;
	refcount_inc(&model->refs);
	*job = (struct vneuron_job){
		.model = model,
		.spans = call->spans,
		.stage = model,
		.leg = { job, model },
		.timeout_ms = READ_ONCE(model->timeout_ms) ?: model->core->node->info.timeout_ms,
		.argument_count = count,
	};
	for (u32 i = 0; i < count; i++)
		job->arguments[i] = (struct vn_argument){};
	return job;
}

static void free_job(struct vneuron_job *job)
{
	for (u32 i = 0; i < job->argument_count; i++) {
		vneuron_tensor_free(job->arguments[i].tensor);
		vneuron_tensor_free(job->arguments[i].copy);
	}
	vneuron_tensor_free(job->trace);
	free(job->cause);
	free(job->relay);
	vneuron_model_unload(job->model);
	free(job);
}

static int check_argument(const struct vneuron_job *job, u32 index,
			  const struct vneuron_tensor *tensor)
{
	const struct vneuron_model *model = job->model;
	const char *role = index < input_count(model) ? "input" :
			   index < model->port_count  ? "output" :
							"state";
	const struct vneuron_port *port = port_of(job, index);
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
	for (u32 other = 0; index >= input_count(job->model) && other < index; other++)
		if (overlap(job->arguments[other].tensor, tensor))
			return true;
	return false;
}

static int add_argument(struct vneuron_job *job, u32 index, struct vneuron_tensor *tensor)
{
	struct vn_argument *argument = &job->arguments[index];
	struct vn_core *core = job->model->core;
	int err = check_argument(job, index, tensor);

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
	if (index < input_count(job->model) || index >= job->model->port_count)
		memcpy(argument->copy->data, tensor->data, tensor->size);
	return 0;
}

/* If a tensor is missing, any bucket will do to say so. */
static int choose_bucket(struct vneuron_job *job, const struct call *call)
{
	const struct vneuron_model *model = job->model;
	uint64_t sizes[VNEFF_MAX_TENSORS];

	if (call->bucket != VNEURON_ANY_BUCKET) {
		job->bucket = call->bucket;
		if (call->bucket >= model->file.bucket_count)
			return vn_fail(-EINVAL, "the model has no bucket %u; pass one from 0 to %u",
				       call->bucket, model->file.bucket_count - 1);
		return 0;
	}
	if (model->file.bucket_count == 1)
		return 0;
	for (u32 i = 0; i < model->port_count; i++) {
		if (!tensor_for(model, call, i))
			return check_argument(job, i, NULL);
		sizes[i] = tensor_for(model, call, i)->size;
	}
	return vneuron_bucket_of_sizes(model, sizes, sizes + input_count(model), &job->bucket);
}

static int add_arguments(struct vneuron_job *job, const struct call *call)
{
	const struct vneuron_model *model = job->model;
	int err = choose_bucket(job, call);

	for (u32 i = 0; i < job->argument_count && !err; i++)
		err = add_argument(job, i, tensor_for(model, call, i));
	if (err == -EINVAL)
		vn_core_report(model->core, VNEURON_EVENT_BAD_INPUT);
	if (!err && (job->spans || READ_ONCE(model->trace.active)))
		err = vneuron_tensor_alloc(model->core->machine, model->core->id, VNEURON_ON_HOST,
					   vn_trace_times_size(model), &job->trace);
	return err;
}

static int queue_job(struct vneuron_job *job, const struct call *call)
{
	const struct vn_core *core = job->model->core;
	int err = (job->model->next ? vn_pipeline_start : vn_plan_start)(job, call->eventfd,
									 call->synchronous);

	if (err == -EAGAIN) {
		vn_core_report(core, VNEURON_EVENT_QUEUE_FULL);
		return vn_fail(err,
			       "the queue of core %u is full; wait for a job, then submit again",
			       core->id);
	}
	return err ? vn_diagnose(err, core->node, "cannot submit") : 0;
}

static int start_job(struct vneuron_model *model, const struct call *call,
		     struct vneuron_job **result)
{
	int err = vn_machine_check(model->core->machine) ?: vn_plan_check_world(model);
	struct vneuron_job *job;

	if (!err && !call->states)
		err = vn_check_own_state(model);
	if (err)
		return err;
	job = new_job(model, call);
	if (!job)
		return vn_out_of_memory();

	err = add_arguments(job, call);
	if (!err)
		err = queue_job(job, call);
	if (!err) {
		*result = job;
		return 0;
	}
	/* It may as well be a tensor on another core that is lost. */
	if (err == -ENODEV && vn_core_check(model->core))
		WRITE_ONCE(model->broken, true);
	free_job(job);
	return err;
}

static int deliver(const struct vneuron_job *job)
{
	struct vneuron_model *model = job->model;
	int err = 0;

	for (u32 i = input_count(model); i < job->argument_count; i++) {
		const struct vn_argument *output = &job->arguments[i];

		if (output->copy)
			memcpy(output->tensor->data, output->copy->data, output->tensor->size);
		if (!err && i < model->port_count && READ_ONCE(model->checks_nan))
			err = vn_check_for_nan(port_of(job, i), output->tensor->data);
	}
	if (err)
		vn_core_report(model->core, VNEURON_EVENT_NAN);
	return err;
}

static int conclude(struct vneuron_job *job)
{
	u32 status = job->completion.status;

	if (status == VNEURON_STATUS_OK)
		return deliver(job);
	if (job->failure)
		return vn_fail(job->failure, "%s", job->cause ?: "a collective failed");
	/* A driver that does not know the flag refuses the entry for it, which does as well. */
	if (READ_ONCE(job->leg.ticket.cancelled) &&
	    (status == VNEURON_STATUS_CANCELLED || status == VNEURON_STATUS_BAD_ENTRY)) {
		job->completion.status = VNEURON_STATUS_CANCELLED;
		return vn_fail(-EINTR,
			       "the execution was cancelled; submit it again if it is wanted");
	}
	if (vn_is_lasting(status))
		WRITE_ONCE(job->model->broken, true);
	return vn_outcome_of(job->stage, &job->completion, job->timeout_ms);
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
	if ((job->relay ? vn_pipeline_await : vn_plan_await)(job, deadline))
		return vn_fail(-EAGAIN, "the execution is still under way; wait again");

	err = conclude(job);
	if (completion)
		*completion = job->completion;
	free_job(job);
	return err;
}

void vneuron_cancel(struct vneuron_job *job)
{
	if (vn_is_inherited(job->model->core->machine))
		return;
	vn_channel_cancel(job->model->channel, &job->leg.ticket);
	if (job->relay)
		vn_pipeline_cancel(job);
}

int vneuron_submit_bucket(struct vneuron_model *model, unsigned int bucket,
			  struct vneuron_tensor *const *inputs,
			  struct vneuron_tensor *const *outputs, int eventfd,
			  struct vneuron_job **job)
{
	if (eventfd != -1 && fcntl(eventfd, F_GETFD) < 0)
		return vn_fail(-EBADF, "%d is not an open descriptor; pass an eventfd, or -1",
			       eventfd);
	return start_job(model, &(struct call){ bucket, inputs, outputs, eventfd }, job);
}

int vneuron_submit(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		   struct vneuron_tensor *const *outputs, struct vneuron_job **job)
{
	return vneuron_submit_bucket(model, VNEURON_ANY_BUCKET, inputs, outputs, -1, job);
}

static int run(struct vneuron_model *model, const struct call *call,
	       struct drm_vneuron_completion *completion)
{
	struct vneuron_job *job;
	int err = start_job(model, call, &job);

	if (err)
		return err;
	return vneuron_wait(job, VNEURON_FOREVER, completion);
}

int vneuron_run_bucket(struct vneuron_model *model, unsigned int bucket,
		       struct vneuron_tensor *const *inputs, struct vneuron_tensor *const *outputs,
		       struct drm_vneuron_completion *completion)
{
	return run(model, &(struct call){ bucket, inputs, outputs, -1, true }, completion);
}

int vneuron_run_timed(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		      struct vneuron_tensor *const *outputs, struct vneuron_tensor *const *states,
		      struct drm_vneuron_completion *completion, struct vneuron_span *spans)
{
	const struct call call = { VNEURON_ANY_BUCKET, inputs, outputs, -1, true, states, spans };

	for (const struct vneuron_model *stage = model; spans && stage; stage = stage->next)
		*spans++ = (struct vneuron_span){};
	return run(model, &call, completion);
}

int vneuron_run_with_state(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
			   struct vneuron_tensor *const *outputs,
			   struct vneuron_tensor *const *states,
			   struct drm_vneuron_completion *completion)
{
	return vneuron_run_timed(model, inputs, outputs, states, completion, NULL);
}

int vneuron_run(struct vneuron_model *model, struct vneuron_tensor *const *inputs,
		struct vneuron_tensor *const *outputs, struct drm_vneuron_completion *completion)
{
	return vneuron_run_bucket(model, VNEURON_ANY_BUCKET, inputs, outputs, completion);
}
