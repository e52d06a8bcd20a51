// SPDX-License-Identifier: MIT
/* Being known to the kubelet. One that restarts removes our sockets, and makes its own anew. */
#include <syslog.h>

#include "common/atomic.h"
#include "kubernetes/plugin.h"
#include "protocol/device_plugin.pb-c.h"

#define SOCKETS "device-plugins"
#define KUBELET_SOCKET SOCKETS "/kubelet.sock"
/* Many times a list of every core. */
#define LARGEST_REQUEST (64U << 10)
/* A kubelet that drops us and lives on waits for us to come back. */
#define PATIENCE_TICKS 5

static const char *const socket_names[] = { "vneuron-devices.sock", "vneuron-cores.sock" };

int offer_init(struct offer *offer, enum resource resource, struct event_base *events)
{
	static const struct method *const methods[] = { plugin_methods, NULL };
	char address[PATH_MAX];

	offer->resource = resource;
	offer->server = (struct server){
		.name = PLUGIN_NAME,
		.if_too_large = "no kubelet sends so much",
		.largest_request = LARGEST_REQUEST,
		.events = events,
		.methods = methods,
		.log = plugin_log,
	};
	snprintf(address, sizeof(address), "unix:%s/" SOCKETS "/%s", plugin.node.kubelet_folder,
		 socket_names[resource]);
	return address_parse(&offer->address, address);
}

/* In a thread, since the kubelet calls us back before it answers. */
static void *introduce(void *context)
{
	V1beta1__Introduction introduction = V1BETA1__INTRODUCTION__INIT;
	V1beta1__Options options = V1BETA1__OPTIONS__INIT;
	struct offer *offer = context;
	ProtobufCMessage *response;
	int err;

	options.has_preferences = true;
	introduction.version = "v1beta1";
	introduction.socket_name = (char *)socket_names[offer->resource];
	introduction.resource = (char *)resource_names[offer->resource];
	introduction.options = &options;
	err = kubelet_call(plugin.node.kubelet_folder, KUBELET_SOCKET,
			   &v1beta1__registration__descriptor, "Register_", &introduction,
			   &response);
	wire_free(response);
	if (!err)
		plugin_log(LOG_NOTICE, "registered %s", introduction.resource);
	else if (err != -ECONNREFUSED)
		plugin_log(LOG_ERR, "cannot register %s: %s", introduction.resource, vn_error());
	smp_store_release(&offer->registration, err ? UNREGISTERED : REGISTERED);
	return NULL;
}

static int serve_anew(struct offer *offer)
{
	int fd, err;

	offer_withdraw(offer);
	fd = socket_open(&offer->address, &offer->socket_file);
	if (fd < 0)
		return fd;
	err = server_start(&offer->server, fd);
	if (err)
		offer_withdraw(offer);
	return err;
}

/* A new file may get the old one's inode. */
static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && !memcmp(&a->st_ctim, &b->st_ctim, sizeof(a->st_ctim));
}

int offer_maintain(struct offer *offer)
{
	enum registration registration = smp_load_acquire(&offer->registration);
	bool served = socket_is_in_place(&offer->address, &offer->socket_file);
	char path[PATH_MAX];
	struct stat kubelet;
	pthread_t thread;
	int err;

	if (registration == REGISTERING)
		return 0;
	if (!served) {
		registration = offer->registration = UNREGISTERED;
		err = serve_anew(offer);
		if (err)
			return err;
	}
	snprintf(path, sizeof(path), "%s/" KUBELET_SOCKET, plugin.node.kubelet_folder);
	if (stat(path, &kubelet))
		return vn_fail(vn_errno(), "waiting for a kubelet to make %s", path);
	if (offer->unwatched_ticks)
		offer->unwatched_ticks = offer_is_watched(offer) ? 0 : offer->unwatched_ticks + 1;
	if (registration == REGISTERED && is_same_file(&kubelet, &offer->kubelet_file) &&
	    offer->unwatched_ticks <= PATIENCE_TICKS)
		return 0;

	offer->kubelet_file = kubelet;
	offer->unwatched_ticks = 0;
	offer->registration = REGISTERING;
	err = -pthread_create(&thread, NULL, introduce, offer);
	if (!err)
		return pthread_detach(thread);
	offer->registration = UNREGISTERED;
	return vn_fail(err, "cannot start a thread: %s", strerror(-err));
}

void offer_withdraw(struct offer *offer)
{
	socket_remove(&offer->address, &offer->socket_file);
	server_stop(&offer->server);
}
