// SPDX-License-Identifier: MIT
#include "tools/neuron-cli/client.h"
#include "tools/shared/view/table.h"

static const Nrt__Empty nothing = NRT__EMPTY__INIT;

static int list_ncg(int argc, char **argv)
{
	int err = client_parse(argc, argv);
	struct table table = {};
	Nrt__OutListEgs *list;

	if (err)
		return err;
	err = no_operands(argc, argv);
	if (err)
		return err;
	err = client_call("list_egs", &nothing, &list);
	if (err)
		return err;
	printf("Device count %u NC count %u\nFound %zu NCG's\n", list->mla_count, list->nc_count,
	       list->n_eg_info);
	table_columns(&table, "NCG ID", "NC COUNT", "DEVICE START INDEX", "NC START INDEX");
	for (size_t i = 0; i < list->n_eg_info; i++) {
		const Nrt__EgInfo *group = list->eg_info[i];

		table_cell(&table, "%u", group->eg ? group->eg->id : 0);
		table_cell(&table, "%u", group->nc_count);
		table_cell(&table, "%u", group->mla_start_index);
		table_cell(&table, "%u", group->nc_start_index);
	}
	return table_print(&table, TABLE_BOXED);
}

const struct command list_ncg_command = {
	.name = "list-ncg",
	.summary = "list the groups of cores",
	.help = "Usage: neuron-cli list-ncg [OPTION]...\n\n"
		"Prints the daemon's devices and cores, and the groups of every user.\n\n" ADDRESS_HELP
		"\nExample: neuron-cli list-ncg\n",
	.run = list_ncg,
};

static int create_ncg(int argc, char **argv)
{
	Nrt__CreateEgRequest request = NRT__CREATE_EG_REQUEST__INIT;
	int err = client_parse(argc, argv);
	Nrt__CreateEgResponse *response;

	if (!err && optind < argc)
		err = client_operand(argc, argv, "number of cores", &request.nc_count);
	if (!err)
		err = client_call("create_eg", &request, &response);
	if (!err && response->h_eg)
		printf("%u\n", response->h_eg->id);
	return err;
}

const struct command create_ncg_command = {
	.name = "create-ncg",
	.summary = "take a group of cores",
	.help = "Usage: neuron-cli create-ncg [CORES] [OPTION]...\n\n"
		"Takes that many cores in a row, or else the longest free run, and prints the id.\n\n" ADDRESS_HELP
		"\nExample: group=$(neuron-cli create-ncg 1)\n",
	.run = create_ncg,
};

static int destroy_ncg(int argc, char **argv)
{
	Nrt__DestroyEgRequest request = NRT__DESTROY_EG_REQUEST__INIT;
	Nrt__HEg handle = NRT__H_EG__INIT;
	int err = client_parse(argc, argv);

	if (err)
		return err;
	err = client_operand(argc, argv, "group id", &handle.id);
	if (err)
		return err;
	request.h_eg = &handle;
	return client_call("destroy_eg", &request, NULL);
}

const struct command destroy_ncg_command = {
	.name = "destroy-ncg",
	.summary = "give a group of cores back",
	.help = "Usage: neuron-cli destroy-ncg ID [OPTION]...\n\n"
		"Frees the cores of a group that has no models.\n\n" ADDRESS_HELP
		"\nExample: neuron-cli destroy-ncg \"$group\"\n",
	.run = destroy_ncg,
};

static int reset(int argc, char **argv)
{
	int err = client_parse(argc, argv);

	if (err)
		return err;
	err = no_operands(argc, argv);
	if (err)
		return err;
	return client_call("unload_all", &nothing, NULL);
}

const struct command reset_command = {
	.name = "reset",
	.summary = "unload all models and free all groups",
	.help = "Usage: neuron-cli reset [OPTION]...\n\n"
		"Unloads your models and frees your groups. For root, those of every user.\n\n" ADDRESS_HELP
		"\nExample: sudo neuron-cli reset\n",
	.run = reset,
};
