// SPDX-License-Identifier: MIT
#include "collectives/link.h"

#include <netinet/in.h>
#include <poll.h>
#include <string.h>

#include "collectives/descriptors.h"
#include "collectives/root.h"
#include "common/error.h"

#define WARNING_NS (10 * NSEC_PER_SEC)
/* For whatever has rank 0's port to say that it is a rank 0 too. */
#define PROBE_NS NSEC_PER_SEC
#define SILENT "nothing answers there; see that rank 0 is running, and that this is its address"

#define note_obstacle(link, ...) snprintf((link)->obstacle, sizeof((link)->obstacle), __VA_ARGS__)

static int note_failure(struct cc_link *link, int err, const char *cause)
{
	if (!link->failure) {
		link->failure = err == -ETIMEDOUT || err == -EPROTO || err == -ENETDOWN ?
					err :
					-ECONNRESET;
		snprintf(link->cause, sizeof(link->cause), "%s", cause);
	}
	return link->failure;
}

int cc_link_fail(struct cc_link *link, int err)
{
	if (!link->failure && link->fd >= 0)
		cc_send(link->fd, (struct cc_message){ .type = CC_FAILED, .error = err },
			vn_error());
	note_failure(link, err, vn_error());
	return err;
}

/* Returns the type of the next message, having taken in any news, or else -EAGAIN or the like. */
static int hear(struct cc_link *link)
{
	const struct cc_message *message = &link->inbox.message;
	int result = link->fd < 0 ? 0 : cc_receive(link->fd, &link->inbox);

	if (result <= 0)
		return result ?: -EAGAIN;
	if (message->type == CC_FAILED)
		note_failure(link, message->error,
			     *message->text ? message->text : "a rank has failed; see its output");
	if ((message->type == CC_LEFT || message->type == CC_LOST) &&
	    message->rank < link->settings->size)
		link->fates[message->rank] = message->type == CC_LEFT ? CC_HAS_LEFT : CC_IS_LOST;
	if (message->type == CC_MISSING)
		note_obstacle(link, "it lacks %.120s; start every rank, with this address",
			      message->text);
	return message->type <= CC_FAILED ? (int)message->type : -EPROTO;
}

/* Up to a table, or to the end of what has come. */
static bool hear_all(struct cc_link *link)
{
	int type;

	do
		type = hear(link);
	while (type >= 0 && type != CC_TABLE);
	if (type < 0 && type != -EAGAIN) {
		cc_close(&link->fd);
		link->fates[0] = link->fates[0] ?: CC_IS_LOST;
	}
	return type == CC_TABLE;
}

static int check_job(const struct cc_link *link)
{
	return link->failure ? vn_fail(link->failure, "%s", link->cause) : 0;
}

int cc_link_listen(struct cc_link *link)
{
	hear_all(link);
	return check_job(link);
}

static int check_start(const struct cc_link *link)
{
	for (u32 fate = CC_IS_LOST; fate && !link->failure; fate--)
		for (u32 rank = 0; rank < link->settings->size; rank++)
			if (link->fates[rank] == fate)
				return vn_fail(-ECONNRESET,
					       "rank %u ended while the job was starting; see its "
					       "output, and start the job again",
					       rank);
	return check_job(link);
}

/* Sleeps for a slice, or until @fd has @events. Returns whether it has, or fails. */
static int pause_for(struct cc_link *link, int fd, short events)
{
	const struct cc_settings *settings = link->settings;
	u64 period_ns = min_t(u64, WARNING_NS, settings->join_ns / 4), waited_ns;
	int ready = poll(&(struct pollfd){ fd, events }, 1, CC_SLICE_MS) > 0;
	int err = settings->host.check(settings->host.context);

	waited_ns = vn_clock_ns(CLOCK_MONOTONIC) - link->began_ns;
	if (err || waited_ns < (link->warnings + 1) * period_ns)
		return err ?: ready;
	link->warnings = waited_ns / period_ns;
	vn_error_set("rank %u of %u has waited %.3g s for the job at %s: %s", settings->rank,
		     settings->size, (double)(link->warnings * period_ns) / NSEC_PER_SEC,
		     address_text(&settings->root).s, link->obstacle);
	if (waited_ns >= settings->join_ns) {
		vn_error_append(", or raise " CC_JOIN_VARIABLE);
		return -ETIMEDOUT;
	}
	if (settings->warn)
		settings->warn(vn_error());
	return ready;
}

/* This and the next two return -EAGAIN if another try may do, with the obstacle noted. */
static int dial(struct cc_link *link)
{
	const struct address *root = &link->settings->root;
	int ready = 0, error = 0, on = 1;

	link->inbox.filled = 0;
	link->fd = cc_keep_from_children(
		socket(root->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	if (link->fd < 0)
		return vn_fail(vn_errno(), "cannot make a socket: %m");
	/* It may be given the very port that rank 0 is about to take. */
	setsockopt(link->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (connect(link->fd, &root->any, root->size) && errno != EINPROGRESS)
		error = errno;
	while (!error && !ready)
		ready = pause_for(link, link->fd, POLLOUT);
	if (ready < 0)
		return ready;
	if (!error)
		getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
	if (error == ENETUNREACH)
		return vn_fail(-EINVAL,
			       "this node has no route to %s; set " CC_ROOT_VARIABLE
			       " to an address of rank 0 that every node reaches",
			       address_text(root).s);
	if (error)
		note_obstacle(link, "rank 0 cannot be reached (%s); start it, with this address",
			      strerror(error));
	cc_tune_socket(link->fd);
	return error ? -EAGAIN : 0;
}

static int greet(struct cc_link *link, u64 patience_ns)
{
	const struct cc_settings *settings = link->settings;
	const struct cc_message *answer = &link->inbox.message;
	int type = -EAGAIN, ready = 0;

	cc_send(link->fd, (struct cc_message){ .type = CC_HELLO, settings->rank, settings->size },
		settings->job);
	for (u32 slices = 0; type == -EAGAIN && ready >= 0; slices++) {
		if (vn_clock_ns(CLOCK_MONOTONIC) - link->began_ns > patience_ns)
			return -EAGAIN;
		if (slices)
			note_obstacle(link, SILENT);
		ready = pause_for(link, link->fd, POLLIN);
		type = hear(link);
	}
	if (ready < 0)
		return ready;

	switch (type) {
	case CC_WELCOME:
		link->nonce = answer->nonce;
		return 0;
	case CC_LATER:
		note_obstacle(link, "%.440s; end that, or use another port", answer->text);
		return -EAGAIN;
	case CC_HELLO: /* our own: TCP can connect a socket to itself */
	case -ECONNRESET:
		return -EAGAIN;
	case CC_REFUSED:
		return vn_fail(answer->error == -EEXIST ? -EEXIST : -EINVAL,
			       "cannot join at %s: %s", address_text(&settings->root).s,
			       answer->text);
	default:
		return vn_fail(
			-EINVAL,
			"what answers at %s is no rank 0 of this version of vneuron; set " CC_ROOT_VARIABLE
			" to a free port on rank 0's node",
			address_text(&settings->root).s);
	}
}

static int open_root(struct cc_link *link)
{
	const struct cc_settings *settings = link->settings;
	int err = cc_root_start(settings, &link->fd, &link->root);

	if (!err)
		return greet(link, UINT64_MAX);
	if (err == -EADDRNOTAVAIL)
		return vn_fail(
			-EINVAL,
			"rank 0 is on a node that does not have the address %s; set " CC_ROOT_VARIABLE
			" to one that it has, or run rank 0 there",
			address_text(&settings->root).s);
	if (err != -EADDRINUSE)
		return err;
	note_obstacle(link, "the port is in use; end what has it");
	if (settings->shares_port)
		return -EAGAIN;
	if (!dial(link) && greet(link, PROBE_NS) == -EEXIST)
		return -EEXIST;
	return vn_fail(
		err,
		"the port of %s is in use; end what has it, or put a free one in " CC_ROOT_VARIABLE,
		address_text(&settings->root).s);
}

static void hang_up(struct cc_link *link)
{
	cc_close(&link->fd);
	cc_root_free(link->root);
	link->root = NULL;
}

int cc_link_open(struct cc_link *link)
{
	int err;

	link->began_ns = vn_clock_ns(CLOCK_MONOTONIC);
	note_obstacle(link, SILENT);
	for (;;) {
		err = link->settings->rank ? dial(link) ?: greet(link, UINT64_MAX) :
					     open_root(link);
		if (err)
			hang_up(link);
		if (err != -EAGAIN)
			return err;
		err = pause_for(link, -1, 0);
		if (err)
			return err;
	}
}

static int read_table(struct cc_link *link, void *table)
{
	size_t size = (size_t)link->settings->size * CC_CARD_SIZE, filled = 0;
	int result;

	while (!(result = cc_receive_bytes(link->fd, table, size, &filled))) {
		result = pause_for(link, link->fd, POLLIN);
		if (result < 0)
			return result;
	}
	if (result < 0)
		link->fates[0] = CC_IS_LOST;
	return check_start(link);
}

int cc_link_gather(struct cc_link *link, const void *card, void *table)
{
	struct cc_message message = { .type = CC_CARD };

	memcpy(message.text, card, CC_CARD_SIZE);
	cc_send(link->fd, message, NULL);
	for (u32 slices = 1; !hear_all(link); slices++) {
		int err = check_start(link) ?: pause_for(link, link->fd, POLLIN);

		if (err < 0)
			return err;
		if (slices % 8 == 2)
			cc_send(link->fd, (struct cc_message){ .type = CC_ASK }, NULL);
	}
	return read_table(link, table);
}

int cc_link_await(struct cc_link *link, int fd)
{
	int result;

	note_obstacle(link, "this node's first rank has not shared its memory; see that it runs");
	do {
		hear_all(link);
		result = check_start(link) ?: pause_for(link, fd, POLLIN);
	} while (!result);
	return min(result, 0);
}

int cc_link_address(const struct cc_link *link, struct address *address)
{
	struct sockaddr_in6 *six = (struct sockaddr_in6 *)&address->any;
	struct sockaddr_in *four = (struct sockaddr_in *)&address->any;

	*address = link->settings->root;
	if (address->any.sa_family == AF_INET ? !four->sin_addr.s_addr :
						IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr))
		return vn_fail(-EINVAL,
			       "a job on several nodes cannot meet at %s; set " CC_ROOT_VARIABLE
			       " to the address by which they reach rank 0",
			       address_text(address).s);
	if (link->settings->rank && getsockname(link->fd, &address->any, &address->size))
		return vn_fail(vn_errno(), "cannot find this node's address: %m");
	four->sin_port = 0;
	return 0;
}

void cc_link_close(struct cc_link *link)
{
	if (link->fd >= 0) {
		/* With something unread, closing would reset the connection. */
		hear_all(link);
		cc_send(link->fd, (struct cc_message){ .type = CC_LEAVING }, NULL);
	}
	hang_up(link);
}
