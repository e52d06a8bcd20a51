// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "tools/neuron-cli/client.h"
#include "tools/shared/files/exchange.h"

struct inference {
	struct exchange exchange;
	struct vneuron_port ports[2][VNEFF_MAX_TENSORS];
	Nrt__InferIo inputs[VNEFF_MAX_TENSORS];
	Nrt__InferIo *pointers[VNEFF_MAX_TENSORS];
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

static int set_ports(struct inference *inference, enum vneuron_direction direction,
		     Vneuron__Tensor *const *tensors, size_t count)
{
	struct side *side = &inference->exchange.sides[direction];
	int err = count > VNEFF_MAX_TENSORS ? bad_response() : 0;

	for (size_t i = 0; i < count && !err; i++) {
		side->ports[side->port_count++] = &inference->ports[direction][i];
		err = set_port(&inference->ports[direction][i], tensors[i]);
	}
	return err;
}

static int allocate_inputs(struct inference *inference)
{
	struct side *inputs = &inference->exchange.sides[VNEURON_INPUT];

	for (unsigned int i = 0; i < inputs->port_count; i++) {
		Nrt__InferIo *io = inference->pointers[i] = &inference->inputs[i];

		inputs->data[i] = malloc(inputs->ports[i]->size + 1);
		if (!inputs->data[i])
			return vn_out_of_memory();
		nrt__infer_io__init(io);
		io->name = (char *)inputs->ports[i]->name;
		io->data_case = NRT__INFER_IO__DATA_BUF;
		io->buf = (ProtobufCBinaryData){ inputs->ports[i]->size, inputs->data[i] };
	}
	return 0;
}

static int call(struct inference *inference, Nrt__HNn *model)
{
	struct side *outputs = &inference->exchange.sides[VNEURON_OUTPUT];
	Nrt__InferRequest request = NRT__INFER_REQUEST__INIT;
	Nrt__InferResponse *response;
	int err;

	request.h_nn = model;
	request.n_ifmap = inference->exchange.sides[VNEURON_INPUT].port_count;
	request.ifmap = inference->pointers;
	err = client_call("infer", &request, &response);
	if (err)
		return err;
	for (unsigned int i = 0; i < outputs->port_count; i++) {
		if (i >= response->n_ofmap ||
		    response->ofmap[i]->buf.len != outputs->ports[i]->size)
			return bad_response();
		outputs->data[i] = response->ofmap[i]->buf.data ?: (void *)"";
	}
	return 0;
}

static int prepare(struct inference *inference, uint32_t id)
{
	struct exchange *exchange = &inference->exchange;
	Vneuron__ListResponse *list;
	const Vneuron__ModelInfo *model;
	int err = exchange_read(exchange);

	if (err)
		return err;
	err = client_list_models(id, &list);
	if (err)
		return err;
	model = list->models[0];
	err = set_ports(inference, VNEURON_INPUT, model->inputs, model->n_inputs);
	if (err)
		return err;
	err = set_ports(inference, VNEURON_OUTPUT, model->outputs, model->n_outputs);
	if (err)
		return err;
	err = exchange_match(exchange, true);
	if (err)
		return err;
	err = allocate_inputs(inference);
	if (err)
		return err;
	return exchange_fill_inputs(exchange);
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
		"prints the start of each output.\n\n"
		"  -i, --input NAME=FILE  an input; every one is needed\n"
		"  -o, --output NAME=FILE where to save an output\n" ADDRESS_HELP
		"\nExample: neuron-cli infer \"$model\" --input x=x.npy --output y=y.npy\n",
	.run = infer,
};
