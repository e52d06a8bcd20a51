// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "tools/neuron-cli/client.h"
#include "tools/shared/files/exchange.h"

/* The tensors that a request names: its inputs, or the states that it wants back. */
struct named {
	Nrt__InferIo tensors[VNEFF_MAX_TENSORS];
	Nrt__InferIo *pointers[VNEFF_MAX_TENSORS];
	size_t count;
};

struct inference {
	struct exchange exchange;
	struct vneuron_port ports[2][VNEFF_MAX_TENSORS];
	struct named inputs;
	struct named states;
};

static int handle(void *exchange, int letter, char *argument)
{
	if (letter == 'a')
		return client_option(NULL, letter, argument);
	return exchange_add_file(exchange, letter == 'i' ? VNEURON_INPUT : VNEURON_OUTPUT,
				 argument);
}

static int bad_response(void)
{
	return vn_fail(-EBADMSG,
		       "the daemon's answer does not fit the model; use the same release");
}

static int set_port(struct vneuron_port *port, const Vneuron__Tensor *tensor)
{
	u64 size;

	free((char *)port->name);
	*port = (struct vneuron_port){
		.name = strndup((char *)tensor->name.data ?: "", tensor->name.len),
		.shape = tensor->shape,
		.size = tensor->size,
		.rank = tensor->n_shape,
		.dtype = VNEURON_DTYPE_NONE + 1,
	};
	if (!port->name)
		return vn_out_of_memory();
	while (vneuron_dtype_size(port->dtype) &&
	       strcmp(vn_dtype_name(port->dtype), tensor->dtype) != 0)
		port->dtype++;
	size = vneuron_dtype_size(port->dtype);
	if (!size || port->rank > VNEFF_MAX_RANK)
		return bad_response();
	for (u32 axis = 0; axis < port->rank; axis++)
		size *= port->shape[axis];
	return size == port->size ? 0 : bad_response();
}

static int add_ports(struct inference *inference, enum vneuron_direction direction,
		     Vneuron__Tensor *const *tensors, size_t count)
{
	struct side *side = &inference->exchange.sides[direction];
	int err = side->port_count + count > VNEFF_MAX_TENSORS ? bad_response() : 0;

	for (size_t i = 0; i < count && !err; i++) {
		struct vneuron_port *port = &inference->ports[direction][side->port_count];

		side->ports[side->port_count++] = port;
		err = set_port(port, tensors[i]);
	}
	return err;
}

static int set_ports(struct inference *inference, const Vneuron__ModelInfo *model)
{
	struct side *sides = inference->exchange.sides;
	int err;

	sides[VNEURON_INPUT].port_count = sides[VNEURON_OUTPUT].port_count = 0;
	sides[VNEURON_INPUT].state_count = model->n_state_inputs;
	sides[VNEURON_OUTPUT].state_count = model->n_state_outputs;
	err = add_ports(inference, VNEURON_INPUT, model->inputs, model->n_inputs);
	if (!err)
		err = add_ports(inference, VNEURON_INPUT, model->state_inputs,
				model->n_state_inputs);
	if (!err)
		err = add_ports(inference, VNEURON_OUTPUT, model->outputs, model->n_outputs);
	if (!err)
		err = add_ports(inference, VNEURON_OUTPUT, model->state_outputs,
				model->n_state_outputs);
	return err;
}

static int choose_bucket(struct inference *inference, const Vneuron__ModelInfo *model)
{
	static Vneuron__Tensor shapes[VNEFF_MAX_TENSORS], *pointers[VNEFF_MAX_TENSORS];
	Vneuron__ListResponse *list;
	int err;

	for (size_t i = 0; i < model->n_inputs; i++) {
		const struct npy *array = exchange_array(&inference->exchange, i);

		vneuron__tensor__init(&shapes[i]);
		shapes[i].shape = (u32 *)array->dim;
		shapes[i].n_shape = array->rank;
		pointers[i] = &shapes[i];
	}
	err = client_find_bucket(model->id, pointers, model->n_inputs, &list);
	if (err)
		return err;
	return set_ports(inference, list->models[0]);
}

static Nrt__InferIo *add_name(struct named *named, const struct vneuron_port *port)
{
	Nrt__InferIo *io = &named->tensors[named->count];

	named->pointers[named->count++] = io;
	nrt__infer_io__init(io);
	io->name = (char *)port->name;
	return io;
}

static int name_tensors(struct inference *inference)
{
	const struct side *outputs = &inference->exchange.sides[VNEURON_OUTPUT];
	struct side *inputs = &inference->exchange.sides[VNEURON_INPUT];

	for (unsigned int i = 0; i < outputs->file_count; i++)
		if (outputs->files[i].index >= outputs->port_count - outputs->state_count)
			add_name(&inference->states, outputs->ports[outputs->files[i].index]);
	for (unsigned int i = 0; i < inputs->file_count; i++) {
		unsigned int index = inputs->files[i].index;
		Nrt__InferIo *io = add_name(&inference->inputs, inputs->ports[index]);

		inputs->data[index] = malloc(inputs->ports[index]->size + 1);
		if (!inputs->data[index])
			return vn_out_of_memory();
		io->data_case = NRT__INFER_IO__DATA_BUF;
		io->buf = (ProtobufCBinaryData){ inputs->ports[index]->size, inputs->data[index] };
	}
	return 0;
}

/* They come in the model's order, without the states that were not asked for. */
static int take_outputs(struct inference *inference, const Nrt__InferResponse *response)
{
	struct side *outputs = &inference->exchange.sides[VNEURON_OUTPUT];
	size_t taken = 0;

	for (unsigned int i = 0; i < outputs->port_count && taken < response->n_ofmap; i++) {
		const Nrt__InferIo *io = response->ofmap[taken];

		if (strcmp(io->name, outputs->ports[i]->name) != 0)
			continue;
		if (io->buf.len != outputs->ports[i]->size)
			return bad_response();
		outputs->data[i] = io->buf.data ?: (void *)"";
		taken++;
	}
	if (taken != outputs->port_count - outputs->state_count + inference->states.count)
		return bad_response();
	for (unsigned int i = 0; i < outputs->file_count; i++)
		if (!outputs->data[outputs->files[i].index])
			return bad_response();
	return 0;
}

static int call(struct inference *inference, Nrt__HNn *model)
{
	Nrt__InferRequest request = NRT__INFER_REQUEST__INIT;
	Nrt__InferResponse *response;
	int err;

	request.h_nn = model;
	request.n_ifmap = inference->inputs.count;
	request.ifmap = inference->inputs.pointers;
	request.n_shm_ofmap = inference->states.count;
	request.shm_ofmap = inference->states.pointers;
	err = client_call("infer", &request, &response);
	if (err)
		return err;
	return take_outputs(inference, response);
}

static int prepare(struct inference *inference, uint32_t id)
{
	struct exchange *exchange = &inference->exchange;
	Vneuron__ListResponse *list;
	int err = exchange_read(exchange);

	if (err)
		return err;
	err = client_list_models(id, &list);
	if (!err)
		err = set_ports(inference, list->models[0]);
	if (!err)
		err = exchange_match_inputs(exchange, true) ?: exchange_match_outputs(exchange);
	if (!err && list->models[0]->bucket_count > 1)
		err = choose_bucket(inference, list->models[0]);
	if (!err)
		err = name_tensors(inference);
	if (!err)
		err = exchange_fill_inputs(exchange);
	return err;
}

static int infer(int argc, char **argv)
{
	static const struct option options[] = {
		ADDRESS_OPTION,
		{ "input", required_argument, NULL, 'i' },
		{ "output", required_argument, NULL, 'o' },
		{},
	};
	static struct inference inference;
	struct exchange *exchange = &inference.exchange;
	Nrt__HNn model = NRT__H_NN__INIT;
	int err = parse_options(argc, argv, "a:i:o:", options, handle, exchange);

	if (!err)
		err = client_operand(argc, argv, "model id", &model.id);
	if (!err)
		err = prepare(&inference, model.id);
	if (!err)
		err = call(&inference, &model);
	if (!err)
		err = exchange_save(exchange, NULL, NULL);
	if (!err && !exchange->sides[VNEURON_OUTPUT].file_count)
		exchange_print(exchange);

	for (unsigned int i = 0; i < VNEFF_MAX_TENSORS; i++) {
		free(exchange->sides[VNEURON_INPUT].data[i]);
		free((char *)inference.ports[VNEURON_INPUT][i].name);
		free((char *)inference.ports[VNEURON_OUTPUT][i].name);
	}
	arrays_free(&exchange->arrays);
	return err;
}

const struct command infer_command = {
	.name = "infer",
	.summary = "run a model once, on .npy or .npz files",
	.help = "Usage: neuron-cli infer ID --input NAME=FILE.npy... [--output NAME=FILE.npy]...\n\n"
		"Runs a started model. The files are as for 'vneuron run', and without --output it\n"
		"prints the start of each output. A state is written or saved only if it is named.\n\n"
		"  -i, --input NAME=FILE  an input; every one is needed\n"
		"  -o, --output NAME=FILE where to save an output\n" ADDRESS_HELP
		"\nExample: neuron-cli infer \"$model\" --input x=x.npy --output y=y.npy\n",
	.run = infer,
};
