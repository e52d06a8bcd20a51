// SPDX-License-Identifier: MIT
#include "tools/neuron-cli/client.h"
#include "tools/shared/view/table.h"

static int print_models(const Vneuron__ListResponse *list)
{
	struct table table = {};

	printf("Found %zu models\n", list->n_models);
	table_columns(&table, "UUID", "MODEL ID", "MODEL STATUS", "NCG ID",
		      "NEURON DEVICE START INDEX", "NC INDEX", "NC COUNT", "NAME");
	for (size_t i = 0; i < list->n_models; i++) {
		const Vneuron__ModelInfo *model = list->models[i];
		const ProtobufCEnumValue *state = protobuf_c_enum_descriptor_get_value(
			&vneuron__model_info__state__descriptor, model->state);

		table_cell(&table, "%s", model->uuid);
		table_cell(&table, "%u", model->id);
		table_cell(&table, "%s", state ? state->name : "NA");
		table_cell(&table, "%u", model->group);
		table_cell(&table, "%u", model->device);
		table_cell(&table, "%u", model->core);
		table_cell(&table, "%u", model->group_core_count);
		table_cell(&table, "%s", model->name);
	}
	return table_print(&table, TABLE_BOXED);
}

static void add_tensors(struct table *table, const char *role, Vneuron__Tensor *const *tensors,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const Vneuron__Tensor *tensor = tensors[i];

		table_cell(table, "%s", role);
		table_cell(table, "%.*s", (int)tensor->name.len, (char *)tensor->name.data ?: "");
		table_cell(table, "%s", tensor->dtype);
		table_cell(table, "%s", vn_shape_text(tensor->n_shape, tensor->shape).s);
		table_cell(table, "%llu", (u64)tensor->size);
	}
}

static int print_tensors(const Vneuron__ModelInfo *model)
{
	struct table table = {};

	table_columns(&table, "TENSOR", "NAME", "TYPE", "SHAPE", "BYTES");
	add_tensors(&table, "input", model->inputs, model->n_inputs);
	add_tensors(&table, "output", model->outputs, model->n_outputs);
	add_tensors(&table, "state in", model->state_inputs, model->n_state_inputs);
	add_tensors(&table, "state out", model->state_outputs, model->n_state_outputs);
	if (model->bucket_count > 1)
		printf("In the first of %u buckets:\n", model->bucket_count);
	return table_print(&table, TABLE_BOXED);
}

static int list_model(int argc, char **argv)
{
	int err = client_parse(argc, argv);
	Vneuron__ListResponse *list;
	uint32_t id = 0;

	if (!err && optind < argc)
		err = client_operand(argc, argv, "model id", &id);
	if (!err)
		err = client_list_models(id, &list);
	if (!err)
		err = print_models(list);
	if (!err && id)
		err = print_tensors(list->models[0]);
	return err;
}

const struct command list_model_command = {
	.name = "list-model",
	.summary = "list the loaded models",
	.help = "Usage: neuron-cli list-model [ID] [OPTION]...\n\n"
		"Prints your models, or one of them with its tensors. READY is started, STANDBY\n"
		"only loaded, and FAILED ended by a fault.\n\n" ADDRESS_HELP
		"\nExample: neuron-cli list-model \"$model\"\n",
	.run = list_model,
};

/* The three requests are the same on the wire, and their methods are named as the subcommands. */
static int change_state(int argc, char **argv)
{
	Nrt__StartRequest request = NRT__START_REQUEST__INIT;
	Nrt__HNn handle = NRT__H_NN__INIT;
	int err = client_parse(argc, argv);

	if (err)
		return err;
	err = client_operand(argc, argv, "model id", &handle.id);
	if (err)
		return err;
	request.h_nn = &handle;
	return client_call(argv[0], &request, NULL);
}

const struct command start_command = {
	.name = "start",
	.summary = "make a model the one that its group runs",
	.help = "Usage: neuron-cli start ID [OPTION]...\n\n"
		"Starts a model. Any other in its group must be stopped.\n\n" ADDRESS_HELP
		"\nExample: neuron-cli start \"$model\"\n",
	.run = change_state,
};

const struct command stop_command = {
	.name = "stop",
	.summary = "stop a model, and keep it loaded",
	.help = "Usage: neuron-cli stop ID [OPTION]...\n\n"
		"Stops a model. The inferences that it has queued still run.\n\n" ADDRESS_HELP
		"\nExample: neuron-cli stop \"$model\"\n",
	.run = change_state,
};

const struct command unload_command = {
	.name = "unload",
	.summary = "unload a model",
	.help = "Usage: neuron-cli unload ID [OPTION]...\n\n"
		"Unloads a model that is stopped, or whose group the daemon made for it.\n\n" ADDRESS_HELP
		"\nExample: neuron-cli unload \"$model\"\n",
	.run = change_state,
};
