// SPDX-License-Identifier: MIT
/* One inference. It allocates nothing, and holds no lock while a model without state runs. */
#include "libnrt/run.h"
#include "libnrt/state.h"
#include "libnrt/tensor_set.h"

/* Puts the set's tensors in the order of the model's ports. */
static NRT_STATUS bind_set(const struct rt_model *model, enum vneuron_direction direction,
			   const nrt_tensor_set_t *set, struct vneuron_tensor **tensors)
{
	const char *role = direction == VNEURON_INPUT ? "input" : "output";
	const struct vneuron_port *port;

	if (!set)
		return rt_null(direction == VNEURON_INPUT ? "the input set" : "the output set");
	for (unsigned int i = 0; (port = vneuron_model_port(model->replicas[0], direction, i));
	     i++) {
		const struct nrt_tensor *tensor = rt_set_find(set, port->name, i);
		NRT_STATUS status;

		if (!tensor) {
			vn_error_set("%s '%s' is missing; add a tensor of %llu bytes under that "
				     "name. The %s set holds ",
				     role, port->name, (u64)port->size, role);
			rt_set_append_names(set);
			return NRT_INVALID;
		}
		status = rt_tensor_check(tensor, model->epoch);
		if (status)
			return vn_fail_at(status, "%s '%s'", role, port->name);
		tensors[i] = tensor->storage;
	}
	return NRT_SUCCESS;
}

struct execution {
	const nrt_tensor_set_t *inputs;
	const nrt_tensor_set_t *outputs;
	int repeats;
};

static void list_sizes(const struct vneuron_model *model, enum vneuron_direction direction,
		       const nrt_tensor_set_t *set, uint64_t *sizes)
{
	const struct vneuron_port *port;

	for (unsigned int i = 0; (port = vneuron_model_port(model, direction, i)); i++)
		sizes[i] = vneuron_tensor_size(rt_set_find(set, port->name, i)->storage);
}

static bool has_sizes(const struct vneuron_model *model, unsigned int bucket,
		      enum vneuron_direction direction, const uint64_t *sizes)
{
	const struct vneuron_port *port;

	for (unsigned int i = 0; (port = vneuron_bucket_port(model, bucket, direction, i)); i++)
		if (port->size != sizes[i])
			return false;
	return true;
}

/* Whether the execution will take the sets' tensors, which have been bound. */
static bool tensors_fit(const struct vneuron_model *model, const struct execution *execution)
{
	uint64_t inputs[VNEURON_MAX_SLOTS] = {};
	uint64_t *outputs = inputs + vneuron_model_port_count(model, VNEURON_INPUT);
	unsigned int bucket;

	list_sizes(model, VNEURON_INPUT, execution->inputs, inputs);
	list_sizes(model, VNEURON_OUTPUT, execution->outputs, outputs);
	return !vneuron_bucket_of_sizes(model, inputs, outputs, &bucket) &&
	       has_sizes(model, bucket, VNEURON_INPUT, inputs) &&
	       has_sizes(model, bucket, VNEURON_OUTPUT, outputs);
}

static NRT_STATUS run_with_state(struct rt_model *model, const struct execution *execution,
				 struct vneuron_tensor *const *inputs,
				 struct vneuron_tensor *const *outputs)
{
	NRT_STATUS status = NRT_SUCCESS, reading;

	/* A call that is about to be refused must leave the state alone. */
	if (tensors_fit(model->replicas[0], execution))
		status = rt_state_before(model, execution->inputs, execution->outputs);
	for (int i = 0; i < execution->repeats && !status; i++)
		status = rt_run(model, 0, inputs, outputs, NULL);
	/* A NaN is reported with the outputs written, and so with the state read. */
	if (status && status != NRT_EXEC_COMPLETED_WITH_NUM_ERR)
		return status;
	reading = rt_state_after(model, execution->outputs);
	return reading ? reading : status;
}

static NRT_STATUS execute_on(struct rt_model *model, unsigned int index,
			     const struct execution *execution)
{
	struct vneuron_tensor *inputs[VNEURON_MAX_SLOTS];
	struct vneuron_tensor **outputs = inputs + vneuron_model_port_count(model->replicas[0],
									    VNEURON_INPUT);
	NRT_STATUS status = bind_set(model, VNEURON_INPUT, execution->inputs, inputs);

	if (!status)
		status = bind_set(model, VNEURON_OUTPUT, execution->outputs, outputs);
	if (status) {
		vneuron_report(model->machine, model->cores[index * model->stages],
			       VNEURON_EVENT_BAD_INPUT);
		return status;
	}
	if (rt_has_state(model)) {
		pthread_mutex_lock(&model->state_lock);
		status = run_with_state(model, execution, inputs, outputs);
		pthread_mutex_unlock(&model->state_lock);
	} else {
		status = rt_run(model, index, inputs, outputs, NULL);
	}
	/* To libvneuron, a close by another thread looks like a lost device. */
	return status == NRT_HW_ERROR ? rt_blame_close(status) : status;
}

static NRT_STATUS execute(struct rt_model *model, const struct execution *execution)
{
	NRT_STATUS status;
	unsigned int index;

	if (execution->repeats < 1)
		return vn_fail(NRT_INVALID, "a model cannot run %d times; pass 1",
			       execution->repeats);
	if (execution->repeats > 1 && !rt_has_state(model))
		return rt_unsupported(
			"the model does not say which outputs feed which inputs; compile "
			"it with --state, or call nrt_execute() in a loop");
	index = vneuron_replicas_take(model->choice);
	status = execute_on(model, index, execution);
	vneuron_replicas_give(model->choice, index,
			      status && vneuron_model_is_broken(model->replicas[index]));
	return status;
}

NRT_STATUS nrt_execute(nrt_model_t *handle, const nrt_tensor_set_t *inputs,
		       nrt_tensor_set_t *outputs)
{
	const struct execution once = { inputs, outputs, 1 };

	return rt_report(rt_with_model(model, handle, execute(model, &once)));
}

NRT_STATUS nrt_execute_repeat(nrt_model_t *handle, const nrt_tensor_set_t *inputs,
			      nrt_tensor_set_t *outputs, int count)
{
	const struct execution repeated = { inputs, outputs, count };

	return rt_report(rt_with_model(model, handle, execute(model, &repeated)));
}
