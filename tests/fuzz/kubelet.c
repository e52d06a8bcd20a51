// SPDX-License-Identifier: MIT
/* All that the device plugin takes from a kubelet. An input's first byte says what the rest is. */
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kubernetes/plugin.h"
#include "kubernetes/replies.h"
#include "mutate_message.h"
#include "protocol/pod_resources.pb-c.h"

enum kind { PODS, CHOICES, SELECTIONS, FRAMES, CHECKPOINT, POD_LIST, KINDS };

static const ProtobufCMessageDescriptor *const types[KINDS] = {
	[PODS] = &v1__pods__descriptor,
	[CHOICES] = &v1beta1__choices__descriptor,
	[SELECTIONS] = &v1beta1__selections__descriptor,
};

struct plugin plugin;
static int listener, connection = -1;
static enum kind kind;
static struct input body;
static unsigned int endings;

DECLARE_WRAPPED(poll);
DECLARE_WRAPPED(call_send);
DECLARE_WRAPPED(call_end);

void plugin_log(int priority, const char *format, ...)
{
}

int plugin_look(void)
{
	return 0;
}

void WRAP(call_send)(struct call *call, const void *response)
{
	must(protobuf_c_message_check(response));
}

void WRAP(call_end)(struct call *call, enum grpc_code code)
{
	must(!code || *vn_error());
	endings++;
}

#define STREAM 1 /* that of a client's first call */

static void say_the_list(void)
{
	/* In HPACK: a status of 200, and then one of gRPC's. */
	static const char head[] = "\x88", tail[] = "\x00\x0bgrpc-status\x01"
						    "0";

	start_frame(connection, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, STREAM,
		    sizeof(head) - 1);
	say(connection, head, sizeof(head) - 1);
	start_frame(connection, NGHTTP2_DATA, 0, STREAM, 5);
	say(connection, (u8[]){ 0, 0, 0, body.size >> 8, body.size }, 5);
	start_frame(connection, NGHTTP2_DATA, 0, STREAM, body.size);
	say(connection, body.data, body.size);
	start_frame(connection, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM,
		    STREAM, sizeof(tail) - 1);
	say(connection, tail, sizeof(tail) - 1);
}

/* The kubelet answers as soon as the plugin waits for that. */
int WRAP(poll)(struct pollfd *fds, nfds_t count, int timeout)
{
	if (connection < 0) {
		connection = accept(listener, NULL, NULL);
		start_frame(connection, NGHTTP2_SETTINGS, 0, 0, 0);
		if (kind == PODS)
			say_the_list();
		else
			say(connection, body.data, body.size);
		shutdown(connection, SHUT_WR);
	}
	return REAL(poll)(fds, count, timeout);
}

static void set_up(void)
{
	struct address address;

	use_private_machine();
	setenv("VNEURON_PROFILE", "inf2.24xlarge", 1);
	setenv(VN_POD_LIST_VARIABLE, private_path("list"), 1);
	must(!mkdir(private_path("pod-resources"), 0700) &&
	     !mkdir(private_path("device-plugins"), 0700));
	address = private_socket(POD_RESOURCES_SOCKET);
	listener = address_listen(&address);
	plugin.node.kubelet_folder = private_folder();
	plugin.stock.payload = json_object();
	plugin.second_look = evtimer_new(event_base_new(), NULL, NULL);
	must(listener >= 0 && !node_look_at_devices(&plugin.node));
}

static void call_method(const char *name, enum resource resource)
{
	ProtobufCMessage *request = protobuf_c_message_unpack(types[kind], NULL, body.size,
							      body.data);
	struct connection from = { .server = &plugin.offers[resource].server };
	const struct method *method = plugin_methods;

	if (!request)
		return;
	while (strcmp(method->name, name) != 0)
		method++;
	plugin.offers[resource].resource = resource;
	endings = 0;
	method->request(&(struct call){ .connection = &from }, request);
	must(endings == 1);
	protobuf_c_message_free_unpacked(request, NULL);
}

static void look_at_every_unit(void)
{
	for (enum resource resource = 0; resource < RESOURCES; resource++) {
		node_doubts_checkpoint(&plugin.node, resource);
		for (u32 id = 0; node_has(&plugin.node, resource, id); id++)
			if (!node_is_healthy(&plugin.node, resource, id))
				must_explain();
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct node *node = &plugin.node;
	u8 choice;

	if (!node->machine)
		set_up();
	body = (struct input){ data, size };
	choice = take(&body, u8);
	kind = choice % KINDS;
	if (kind == CHOICES || kind == SELECTIONS) {
		call_method(kind == CHOICES ? "GetPreferredAllocation" : "Allocate",
			    choice / KINDS % RESOURCES);
	} else if (kind == CHECKPOINT) {
		file_with("device-plugins/kubelet_internal_checkpoint", body);
		checkpoint_read(&node->checkpoint, node->kubelet_folder, node->cores_each);
	} else if (kind == POD_LIST) {
		file_with("list", body);
		vn_pods_read(&node->pods);
	} else {
		if (kubelet_list_pods(node->kubelet_folder, node->cores_each, 1, &node->pods))
			must_explain();
		must(!close(connection));
		connection = -1;
	}
	look_at_every_unit();
	vn_pods_free(&node->pods);
	node->checkpoint = (struct checkpoint){};
	return 0;
}

static const char *suggest(const char *field)
{
	return strcmp(field, "resource") ? NULL : resource_names[random_below(RESOURCES)];
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t capacity, unsigned int seed)
{
	seed_random(seed);
	if (!size || !types[*data % KINDS] || !random_below(4))
		return LLVMFuzzerMutate(data, size, capacity);
	return 1 + mutate_message(types[*data % KINDS], data + 1, size - 1, capacity - 1, suggest);
}
