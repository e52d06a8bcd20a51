// SPDX-License-Identifier: MIT
#include "tools/neuron-cli/client.h"

#include <stdlib.h>

#include "protocol/rtd.h"
#include "rpc/channel.h"

static const struct channel_wording wording = {
	.server = RTD_NAME,
	.noun = "daemon",
	.if_absent = "start it, or name another with -a or NEURON_RTD_ADDRESS",
	.if_denied = "join the socket's group, as by 'sudo usermod -aG vneuron $USER'",
	.if_too_large = RTD_IF_TOO_LARGE,
};

static const char *chosen_address;
static struct channel channel;
/* No subcommand makes more calls. */
static ProtobufCMessage *responses[4];
static size_t response_count;

int client_option(void *unused, int letter, char *argument)
{
	chosen_address = argument;
	return 0;
}

int client_parse(int argc, char **argv)
{
	static const struct option options[] = { ADDRESS_OPTION, {} };

	return parse_options(argc, argv, "a:", options, client_option, NULL);
}

int client_operand(int argc, char **argv, const char *what, uint32_t *number)
{
	u64 value;

	if (optind == argc)
		return usage_error("no %s is given", what);
	if (!vn_parse_number(argv[optind], UINT32_MAX, &value) || !value)
		return usage_error("'%s' is no %s", argv[optind], what);
	*number = value;
	optind++;
	return no_operands(argc, argv);
}

int client_add(const void *request)
{
	const char *address = chosen_address ?: getenv("NEURON_RTD_ADDRESS");
	int err = 0;

	if (!channel.address)
		err = channel_open(&channel, address && *address ? address : RTD_DEFAULT_ADDRESS,
				   &wording);
	if (err)
		return err;
	return channel_add(&channel, request);
}

static int call(const ProtobufCServiceDescriptor *service, const char *method, const void *request,
		ProtobufCMessage **response)
{
	int err = client_add(request);

	if (!err)
		err = channel_call(&channel, service, method, response);
	if (!err)
		responses[response_count++] = *response;
	return err;
}

static int check_status(ProtobufCMessage *response)
{
	Nrt__Status **field = wire_field(response, "status");
	const Nrt__Status *status = field ? *field : NULL;
	const ProtobufCEnumValue *name;

	if (response->descriptor == &nrt__status__descriptor)
		status = (Nrt__Status *)response;
	if (!status || !status->code)
		return 0;
	name = protobuf_c_enum_descriptor_get_value(&nrt__nerr__descriptor, status->code);
	vn_error_set("%.*s (%s)", (int)status->details.len, (char *)status->details.data ?: "",
		     name ? name->name : "an unknown status");
	if (status->code != NRT__NERR__NERR_INFER_COMPLETED_WITH_NUM_ERR)
		return -EIO;
	/* The outputs are there all the same. */
	fprintf(stderr, "neuron-cli: note: %s\n", vn_error());
	return 0;
}

int client_call(const char *method, const void *request, void *result)
{
	ProtobufCMessage *response = NULL;
	int err = call(&nrt__nmgr_v1__descriptor, method, request, &response);

	if (result)
		*(void **)result = response;
	if (err)
		return err;
	return check_status(response);
}

int client_list_models(uint32_t id, Vneuron__ListResponse **list)
{
	return client_find_bucket(id, NULL, 0, list);
}

int client_find_bucket(uint32_t id, Vneuron__Tensor **inputs, size_t count,
		       Vneuron__ListResponse **list)
{
	Vneuron__ListRequest request = VNEURON__LIST_REQUEST__INIT;
	int err;

	request.id = id;
	request.inputs = inputs;
	request.n_inputs = count;
	err = call(&vneuron__models__descriptor, "List", &request, (ProtobufCMessage **)list);
	if (!err && id && (*list)->n_models != 1)
		return vn_fail(-ENOENT,
			       "this user has no model %u; the daemon may have restarted, "
			       "so load it again, or see 'neuron-cli list-model'",
			       id);
	return err;
}

void client_close(void)
{
	while (response_count)
		wire_free(responses[--response_count]);
	channel_close(&channel);
}
