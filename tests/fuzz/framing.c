// SPDX-License-Identifier: MIT
/*
 * The daemon's HTTP/2 and gRPC framing. An input is a script of what one client sends,
 * mostly as sound frames, to a server that has the daemon's methods and answers each
 * with an empty response.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/log.h"
#include "fuzz.h"
#include "protocol/neuron_rtd.pb-c.h"
#include "rpc/server.h"

#define SERVICE (&nrt__nmgr_v1__descriptor)
#define MAX_METHODS 64
#define MAX_ACTIONS 300

static struct method methods[MAX_METHODS + 1];
static struct server server;
static int client;
static u32 latest_stream;
static unsigned int open_calls;

static void on_opened(struct call *call)
{
	call->state = &open_calls;
	open_calls++;
}

static void on_finished(struct call *call)
{
	call_end(call, GRPC_OK);
}

static void on_request(struct call *call, const void *request)
{
	ProtobufCMessage *response = malloc(call->types->output->sizeof_message);

	must(response && call->state);
	call->types->output->message_init(response);
	call_send(call, response);
	free(response);
	if (!call->method->finished && call->stream % 8 != 1)
		on_finished(call);
}

static void on_closed(struct call *call)
{
	open_calls -= !!call->state;
}

static void on_departed(struct peer *peer)
{
	must(!open_calls);
}

static void set_up(void)
{
	static const struct method *const tables[] = { methods, NULL };

	must(SERVICE->n_methods <= MAX_METHODS);
	for (unsigned int i = 0; i < SERVICE->n_methods; i++)
		methods[i] = (struct method){
			.service = SERVICE,
			.name = SERVICE->methods[i].name,
			.opened = on_opened,
			.request = on_request,
			.finished = i % 2 ? on_finished : NULL,
			.closed = on_closed,
			.while_draining = i % 3,
		};
	server = (struct server){
		.name = "the fuzzer",
		.if_too_large = "send less",
		.events = event_base_new(),
		.methods = tables,
		.departed = on_departed,
		.log = log_line,
		.seats = 1,
	};
	TAILQ_INIT(&server.connections);
	signal(SIGPIPE, SIG_IGN);
}

static u32 take_stream(struct input *input)
{
	return latest_stream - 2 * (take(input, u8) % 4);
}

static void open_call(struct input *input)
{
	/* In HPACK: POST, http, an authority of "x", and the name of :path. */
	static const u8 start[] = { 0x83, 0x86, 0x01, 1, 'x', 0x04 };
	/* The name of content-type, and a value. */
	static const char type[] = "\x0f\x10\x10" GRPC_CONTENT_TYPE;
	const char *name = methods[take(input, u8) % (SERVICE->n_methods + 1)].name;
	u8 choice = take(input, u8);
	u8 flags = NGHTTP2_FLAG_END_HEADERS | (choice & NGHTTP2_FLAG_END_STREAM);
	size_t type_size = choice >> 4 == 0xa ? 0 : strlen(type);
	char path[127];
	u8 length = snprintf(path, sizeof(path), "/%s/%s", SERVICE->name, name ?: "none");

	latest_stream += 2;
	start_frame(client, NGHTTP2_HEADERS, flags, latest_stream,
		    sizeof(start) + 1 + length + type_size);
	say(client, start, sizeof(start));
	say(client, &length, 1);
	say(client, path, length);
	say(client, type, type_size);
}

static void send_data(struct input *input, bool as_message)
{
	u32 stream = take_stream(input);
	u8 flags = take(input, u8) & NGHTTP2_FLAG_END_STREAM;
	struct input body = take_bytes(input, take(input, u8));
	const u8 prefix[] = { 0, 0, 0, 0, body.size };
	size_t prefix_size = as_message ? sizeof(prefix) : 0;

	start_frame(client, NGHTTP2_DATA, flags, stream, prefix_size + body.size);
	say(client, prefix, prefix_size);
	say(client, body.data, body.size);
}

static void send_any_frame(struct input *input)
{
	u8 type = take(input, u8), flags = take(input, u8);
	u32 stream = type & 0x80 ? 0 : take_stream(input);
	struct input body = take_bytes(input, take(input, u8));

	start_frame(client, type & 0x1f, flags, stream, body.size);
	say(client, body.data, body.size);
}

static void act(struct input *input)
{
	static u8 answers[1 << 16];

	switch (take(input, u8) % 8) {
	case 0:
		open_call(input);
		break;
	case 1:
		send_data(input, true);
		break;
	case 2:
		send_data(input, false);
		break;
	case 3:
		send_any_frame(input);
		break;
	case 4:
		recv(client, answers, sizeof(answers), 0);
		break;
	case 5:
		if (server.draining)
			server_dismiss(&server);
		server_drain(&server);
		break;
	default:
		event_base_loop(server.events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	int ends[2];

	if (!server.events)
		set_up();
	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	/* The least there is, so that a client who does not read soon blocks the server. */
	setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));
	server.draining = false;
	connection_open(&server, ends[0]);
	client = ends[1];
	latest_stream = -1U;
	say(client, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN);
	start_frame(client, NGHTTP2_SETTINGS, 0, 0, 0);

	for (u32 i = 0; i < MAX_ACTIONS && input.size; i++)
		act(&input);
	event_base_loop(server.events, EVLOOP_ONCE | EVLOOP_NONBLOCK);

	close(client);
	while (server.connection_count)
		event_base_loop(server.events, EVLOOP_ONCE);
	return 0;
}
