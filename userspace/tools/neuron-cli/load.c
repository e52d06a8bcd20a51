// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "tools/neuron-cli/client.h"
#include "tools/shared/files/model_file.h"

#define CHUNK_SIZE (1UL << 20)
#define DAEMONS_GROUP UINT64_MAX
#define NEW_GROUP 0

#define LOAD_REQUEST(kind, ...)                                                        \
	(&(Nrt__LoadRequest){ PROTOBUF_C_MESSAGE_INIT(&nrt__load_request__descriptor), \
			      NRT__LOAD_REQUEST__CONTENT_##kind, __VA_ARGS__ })

struct load {
	struct source source;
	u64 group;
	u64 timeout_seconds;
	u64 queue_size;
	bool by_path;
};

static int handle(void *context, int letter, char *argument)
{
	struct load *load = context;

	switch (letter) {
	case 'a':
		return client_option(NULL, letter, argument);
	case 'g':
		load->group = DAEMONS_GROUP;
		if (!strcmp(argument, "-1"))
			return 0;
		return parse_count("--ncg-id", argument, 0, UINT32_MAX, &load->group);
	case 't':
		return parse_count("--timeout", argument, 1, UINT32_MAX / 1000,
				   &load->timeout_seconds);
	case 'n':
		return parse_count("--ninfer", argument, 1, UINT32_MAX, &load->queue_size);
	case 'f':
		load->by_path = true;
		return 0;
	case 'N':
		return usage_error(
			"the daemon runs no pipeline; drop --cores, or load the model with libnrt");
	default:
		return source_option(&load->source, letter, argument);
	}
}

static int add_path(const char *path)
{
	char *absolute = realpath(path, NULL);
	int err;

	if (!absolute)
		return vn_fail(vn_errno(), "cannot find %s: %s", path, strerror(errno));
	err = client_add(LOAD_REQUEST(NEFF_FILE, .neff_file = absolute));
	free(absolute);
	return err;
}

static int add_bytes(const struct vneff_file *vneff)
{
	int err = client_add(LOAD_REQUEST(NEFF_SIZE, .neff_size = vneff->size));
	Nrt__FileChunk chunk = NRT__FILE_CHUNK__INIT;

	for (size_t at = 0; at < vneff->size && !err; at += CHUNK_SIZE) {
		chunk.chunk = (ProtobufCBinaryData){ min(CHUNK_SIZE, vneff->size - at),
						     (u8 *)vneff->data + at };
		err = client_add(LOAD_REQUEST(NEFF_CHUNK, .neff_chunk = &chunk));
	}
	return err;
}

/* Into @group, or with an id of 0, into one that the daemon makes. */
static int send_model(const struct load *load, const struct vneff_file *vneff, Nrt__HEg *group)
{
	Nrt__U32 timeout = NRT__U32__INIT, queue_size = NRT__U32__INIT;
	Nrt__ModelParams parameters = NRT__MODEL_PARAMS__INIT;
	Nrt__LoadResponse *response;
	int err = group->id ? client_add(LOAD_REQUEST(H_EG, .h_eg = group)) : 0;

	timeout.data = load->timeout_seconds;
	queue_size.data = load->queue_size;
	parameters.timeout = timeout.data ? &timeout : NULL;
	parameters.ninfer = queue_size.data ? &queue_size : NULL;
	if (!err)
		err = load->by_path ? add_path(load->source.path) : add_bytes(vneff);
	if (!err)
		err = client_call("load", LOAD_REQUEST(MODEL_PARAMS, .model_params = &parameters),
				  &response);
	if (!err && response->h_nn)
		printf("%u\n", response->h_nn->id);
	return err;
}

static int send_to_new_group(const struct load *load, const struct vneff_file *vneff)
{
	Nrt__DestroyEgRequest undo = NRT__DESTROY_EG_REQUEST__INIT;
	Nrt__CreateEgRequest request = NRT__CREATE_EG_REQUEST__INIT;
	Nrt__CreateEgResponse *response;
	char cause[1024];
	int err;

	request.nc_count = 1;
	err = client_call("create_eg", &request, &response);
	if (err || !response->h_eg)
		return err;
	err = send_model(load, vneff, response->h_eg);
	if (!err)
		return 0;
	snprintf(cause, sizeof(cause), "%s", vn_error());
	undo.h_eg = response->h_eg;
	client_call("destroy_eg", &undo, NULL);
	return vn_fail(err, "%s", cause);
}

static int load_model(int argc, char **argv)
{
	static const struct option options[] = {
		ADDRESS_OPTION,
		SOURCE_OPTIONS,
		{ "ncg-id", required_argument, NULL, 'g' },
		{ "timeout", required_argument, NULL, 't' },
		{ "ninfer", required_argument, NULL, 'n' },
		{ "enable-direct-file-load", no_argument, NULL, 'f' },
		{},
	};
	static struct load load;
	Nrt__HEg group = NRT__H_EG__INIT;
	struct vneff_file vneff = vneff_in_memory(NULL, 0);
	int err;

	load.group = DAEMONS_GROUP;
	err = parse_options(argc, argv, "a:", options, handle, &load);
	if (!err)
		err = model_operand(argc, argv, &load.source.path);
	if (!err && !load.by_path)
		err = open_vneff(&load.source, &vneff);
	group.id = load.group == DAEMONS_GROUP ? 0 : load.group;
	if (!err)
		err = load.group == NEW_GROUP ? send_to_new_group(&load, &vneff) :
						send_model(&load, &vneff, &group);
	close_vneff(&vneff);
	return err;
}

const struct command load_command = {
	.name = "load",
	.summary = "load a model",
	.help = "Usage: neuron-cli load MODEL [OPTION]...\n\n"
		"Loads a .vneff, or an .onnx that it compiles first, and prints the model's id.\n\n"
		"  --ncg-id ID            into this group, or with 0 into a new one; it is then to be\n"
		"                         started. With -1, the default, it gets a group and starts\n"
		"  --timeout SECONDS      limit on one inference (default: the daemon's)\n"
		"  --ninfer N             how many may be unfinished (default: the daemon's)\n"
		"  --enable-direct-file-load  send the path of a .vneff, and not its bytes\n" SOURCE_HELP
			ADDRESS_HELP
		"\nExample: model=$(neuron-cli load model.onnx --dim batch=1)\n",
	.run = load_model,
};
