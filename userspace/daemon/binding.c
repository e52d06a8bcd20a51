// SPDX-License-Identifier: MIT
#include "daemon/binding.h"

#include <stdlib.h>

#include "daemon/shm.h"
#include "tools/shared/ports.h"

int no_such_tensor(const char *role, const char *name)
{
	return refuse(INFER_BAD_INPUT,
		      "the model has no %s '%.512s'; see 'neuron-cli list-model ID'", role, name);
}

static const struct vneuron_port *port_at(const struct inference *inference, unsigned int index)
{
	const struct vneuron_model *model = inference->model->loaded;

	if (index < inference->input_count)
		return port_or_state(model, inference->bucket, VNEURON_INPUT, index);
	return port_or_state(model, inference->bucket, VNEURON_OUTPUT,
			     index - inference->input_count);
}

/* Puts the request's inputs in the model's order. */
static int sort_inputs(const struct inference *inference, const Nrt__InferRequest *request,
		       const Nrt__InferIo **inputs)
{
	for (size_t given = 0; given < request->n_ifmap; given++) {
		const Nrt__InferIo *io = request->ifmap[given];
		unsigned int i = 0;

		while (i < inference->input_count &&
		       strcmp(port_at(inference, i)->name, io->name) != 0)
			i++;
		if (i == inference->input_count)
			return no_such_tensor("input", io->name);
		if (inputs[i])
			return refuse(INFER_BAD_INPUT, "input '%s' is given twice", io->name);
		inputs[i] = io;
	}
	return 0;
}

/* The protocol has no shapes, and no length for what is in shared memory but its object's. */
static int choose_bucket(struct inference *inference, uid_t uid, const Nrt__InferIo *const *inputs)
{
	const struct vneuron_model *model = inference->model->loaded;
	uint64_t sizes[VNEURON_MAX_SLOTS];

	for (unsigned int i = 0; i < vneuron_model_port_count(model, VNEURON_INPUT); i++) {
		struct shm *shm;
		int code;

		if (!inputs[i])
			return refuse(INFER_BAD_INPUT, "input '%s' is missing; add it to ifmap",
				      port_at(inference, i)->name);
		if (!IS_SHARED(inputs[i])) {
			sizes[i] = inputs[i]->buf.len;
			continue;
		}
		code = shm_get(uid, inputs[i]->buf_shm->path, false, 0, &shm);
		if (code)
			return code;
		sizes[i] = shm_size(shm);
		shm_put(shm);
	}
	if (vneuron_bucket_of_sizes(model, sizes, NULL, &inference->bucket))
		return refuse(INFER_BAD_INPUT, "%s", vneuron_error());
	return 0;
}

static int allocate(struct inference *inference, unsigned int index)
{
	return status_of(vneuron_tensor_alloc(devices.machine, inference->model->core->id,
					      VNEURON_ON_HOST, port_at(inference, index)->size,
					      &inference->tensors[index]));
}

static int take_input(struct inference *inference, unsigned int index, uid_t uid,
		      const Nrt__InferIo *io)
{
	const struct vneuron_port *port = port_at(inference, index);
	int code = 0;

	if (IS_SHARED(io))
		code = shm_get(uid, io->buf_shm->path, false, port->size,
			       &inference->slots[index].shm);
	else if (io->buf.len != port->size)
		code = refuse(INFER_BAD_INPUT, "input '%s' has %zu bytes, and needs %llu (%s %s)",
			      port->name, io->buf.len, (u64)port->size, vn_dtype_name(port->dtype),
			      vn_shape_text(port->rank, port->shape).s);
	if (!code)
		code = allocate(inference, index);
	if (!code && IS_INLINE(io) && port->size)
		memcpy(vneuron_tensor_data(inference->tensors[index]), io->buf.data, port->size);
	return code;
}

static bool asks_for(const Nrt__InferRequest *request, const char *output)
{
	for (size_t i = 0; i < request->n_shm_ofmap; i++)
		if (!strcmp(request->shm_ofmap[i]->name, output))
			return true;
	return false;
}

static int add_output(struct inference *inference, unsigned int index,
		      const Nrt__InferRequest *request)
{
	const char *name = port_at(inference, index)->name;
	struct slot *slot = &inference->slots[index];

	slot->is_state = index - inference->input_count >=
			 vneuron_model_port_count(inference->model->loaded, VNEURON_OUTPUT);
	if (slot->is_state && !asks_for(request, name))
		return 0;
	slot->name = strdup(name);
	if (!slot->name)
		return refuse_for_memory();
	return allocate(inference, index);
}

int bind_request(struct inference *inference, uid_t uid, const Nrt__InferRequest *request)
{
	const struct vneuron_model *model = inference->model->loaded;
	unsigned int states = vneuron_model_port_count(model, VNEURON_STATE_INPUT);
	unsigned int input_count = vneuron_model_port_count(model, VNEURON_INPUT) + states;
	unsigned int count = input_count + vneuron_model_port_count(model, VNEURON_OUTPUT) + states;
	const Nrt__InferIo *inputs[VNEURON_MAX_SLOTS] = {};
	int code;

	inference->tensors = calloc(count + 1, sizeof(void *));
	inference->slots = calloc(count + 1, sizeof(*inference->slots));
	if (!inference->tensors || !inference->slots)
		return refuse_for_memory();
	inference->input_count = input_count;
	inference->count = count;

	code = sort_inputs(inference, request, inputs);
	if (!code)
		code = choose_bucket(inference, uid, inputs);
	for (unsigned int i = 0; i < input_count && !code; i++)
		if (inputs[i])
			code = take_input(inference, i, uid, inputs[i]);
	for (unsigned int i = input_count; i < count && !code; i++)
		code = add_output(inference, i, request);
	return code;
}
