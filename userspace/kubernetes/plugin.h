/* SPDX-License-Identifier: MIT */
/* The device plugin. All of it runs on one event loop, but for the calls that register it. */
#ifndef VN_KUBERNETES_PLUGIN_H
#define VN_KUBERNETES_PLUGIN_H

#include <pthread.h>

#include "kubernetes/grant.h"
#include "rpc/server.h"
#include "rpc/socket.h"

#define PLUGIN_NAME "neuron-device-plugin"

enum registration {
	UNREGISTERED,
	REGISTERING, /* a thread is at it, which alone changes this */
	REGISTERED,
};

/**
 * struct offer - one resource, on a socket of its own
 * @resource: which
 * @server: on @address, once @socket_file is made
 * @address: in the kubelet's folder
 * @socket_file: for socket_open()
 * @registration: with the kubelet whose socket is @kubelet_file
 * @kubelet_file: as it was when we last began to register
 * @unwatched_ticks: since a kubelet's stream ended with no other left; 0 unless one did
 * @listed: the units, as the streams last had them
 * @healthy: and those of them that could be given
 */
struct offer {
	enum resource resource;
	struct server server;
	struct address address;
	struct stat socket_file;
	enum registration registration;
	struct stat kubelet_file;
	unsigned int unwatched_ticks;
	struct units listed;
	struct units healthy;
};

extern struct plugin {
	struct node node;
	struct stock stock;
	struct offer offers[RESOURCES];
	struct event *second_look; /* once the kubelet has noted an allocation */
} plugin;

/* main.c */
void plugin_log(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Brings the node, and all that depends on it, up to date. Fails if no kubelet answers. */
int plugin_look(void);

/* service.c */
extern const struct method plugin_methods[];
bool offer_is_watched(const struct offer *offer);
/* Tells the kubelet, if there is news. */
void offer_update(struct offer *offer);

/* registration.c */
int offer_init(struct offer *offer, enum resource resource, struct event_base *events);
/* Serves and registers, for the first time or after the kubelet has restarted. Called each second. */
int offer_maintain(struct offer *offer);
void offer_withdraw(struct offer *offer);

#endif
