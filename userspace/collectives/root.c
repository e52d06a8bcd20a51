// SPDX-License-Identifier: MIT
#include "collectives/root.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "collectives/descriptors.h"
#include "collectives/protocol.h"
#include "collectives/ranks_text.h"
#include "common/error.h"
#include "common/thread.h"

/* Room for connections that have not said who they are, beyond one for each rank. */
#define SPARE_CALLERS 64

struct caller {
	int fd;
	u32 rank; /* VNEURON_NO_RANK until it is welcome */
	u64 number;
	bool is_leaving;
	struct cc_inbox inbox;
};

/**
 * struct cc_root - all of it the thread's alone
 * @settings: rank 0's
 * @thread: likewise
 * @listener: or -1
 * @nonce: see CC_WELCOME
 * @calls: connections so far, which numbers them
 * @is_over: a rank has gone, and so whoever calls now is of a later job
 * @has_failed: and all have been told
 * @cards: how many the table has
 * @lacks_card: by rank, as are the next two
 * @is_present: connected
 * @table: so far
 * @capacity: of @callers
 * @heard: those that are connected
 * @polled: for each of those, and then the listener
 * @callers: where a free place has no descriptor. The first is rank 0's.
 */
struct cc_root {
	struct cc_settings settings;
	pthread_t thread;
	int listener;
	u64 nonce;
	u64 calls;
	bool is_over;
	bool has_failed;
	u32 cards;
	bool lacks_card[VNEURON_MAX_RANKS];
	bool is_present[VNEURON_MAX_RANKS];
	char table[VNEURON_MAX_RANKS][CC_CARD_SIZE];
	u32 capacity;
	struct caller *heard[VNEURON_MAX_RANKS + SPARE_CALLERS];
	struct pollfd polled[VNEURON_MAX_RANKS + SPARE_CALLERS + 1];
	struct caller callers[];
};

#define for_each_caller(caller, root)                                                              \
	for (struct caller *caller = (root)->callers; caller < (root)->callers + (root)->capacity; \
	     caller++)

static bool is_member(const struct caller *caller)
{
	return caller->fd >= 0 && caller->rank != VNEURON_NO_RANK;
}

static void tell_all(struct cc_root *root, struct cc_message message, const char *text)
{
	for_each_caller(caller, root)
		if (is_member(caller))
			cc_send(caller->fd, message, text);
}

static void fail(struct cc_root *root, int error, const char *text)
{
	if (!root->has_failed)
		tell_all(root, (struct cc_message){ .type = CC_FAILED, .error = error }, text);
	root->has_failed = true;
}

static void drop(struct cc_root *root, struct caller *caller)
{
	cc_close(&caller->fd);
	if (caller->rank == VNEURON_NO_RANK)
		return;
	root->is_present[caller->rank] = false;
	root->is_over = true;
	tell_all(root,
		 (struct cc_message){ .type = caller->is_leaving ? CC_LEFT : CC_LOST,
				      caller->rank },
		 NULL);
}

/* Returns the answer, and leaves the reason for one that is no welcome. */
static struct cc_message judge(const struct cc_root *root, const struct cc_message *hello)
{
	const struct cc_settings *settings = &root->settings;
	struct cc_message later = { .type = CC_LATER }, refused = { .type = CC_REFUSED };

	if (*settings->job && *hello->text && strcmp(settings->job, hello->text) != 0)
		return vn_fail(later,
			       "the rank 0 there is of the job '%s', and this one of '%.200s'",
			       settings->job, hello->text);
	if (root->is_over)
		return vn_fail(later, "the rank 0 there is of a job that is ending");
	if (settings->shares_port && hello->rank < settings->size && root->is_present[hello->rank])
		return vn_fail(later, "the rank 0 there is meeting another");
	refused.error = -EINVAL;
	if (hello->world_size != settings->size || hello->rank >= settings->size)
		return vn_fail(refused,
			       "the rank 0 there has a world of %u, and rank %u one of %u; give "
			       "all ranks one size, and each job its own port",
			       settings->size, hello->rank, hello->world_size);
	refused.error = -EEXIST;
	if (root->is_present[hello->rank])
		return vn_fail(refused,
			       "another rank %u has joined already; give each rank its own number, "
			       "and each job its own port",
			       hello->rank);
	return (struct cc_message){ .type = CC_WELCOME, .nonce = root->nonce };
}

static bool greet(struct cc_root *root, struct caller *caller, const struct cc_message *hello)
{
	struct cc_message answer = judge(root, hello);

	if (answer.type != CC_WELCOME) {
		cc_send(caller->fd, answer, vn_error());
		return false;
	}
	caller->rank = hello->rank;
	root->is_present[caller->rank] = true;
	return cc_send(caller->fd, answer, NULL);
}

static void start_table(struct cc_root *root)
{
	root->cards = 0;
	memset(root->lacks_card, true, sizeof(root->lacks_card));
}

static bool take_card(struct cc_root *root, u32 rank, const char *card)
{
	if (!root->lacks_card[rank])
		return false;
	root->lacks_card[rank] = false;
	memcpy(root->table[rank], card, CC_CARD_SIZE);
	if (++root->cards < root->settings.size)
		return true;

	if (root->settings.shares_port)
		cc_close(&root->listener);
	for_each_caller(caller, root)
		if (is_member(caller) &&
		    cc_send(caller->fd, (struct cc_message){ .type = CC_TABLE }, NULL))
			cc_send_bytes(caller->fd, root->table, (size_t)root->cards * CC_CARD_SIZE);
	start_table(root);
	return true;
}

/* Returns whether to keep the connection. */
static bool answer(struct cc_root *root, struct caller *caller, const struct cc_message *message)
{
	if (caller->rank == VNEURON_NO_RANK)
		return message->type == CC_HELLO && greet(root, caller, message);
	switch (message->type) {
	case CC_CARD:
		return take_card(root, caller->rank, message->text);
	case CC_ASK:
		/* It may have gone since it asked. What it said after that tells how. */
		cc_send(caller->fd, (struct cc_message){ .type = CC_MISSING },
			cc_ranks_text(root->lacks_card, root->settings.size).s);
		return true;
	case CC_FAILED:
		fail(root, message->error, message->text);
		return true;
	default:
		caller->is_leaving = message->type == CC_LEAVING;
		return false;
	}
}

static void serve(struct cc_root *root, struct caller *caller)
{
	int result = cc_receive(caller->fd, &caller->inbox);

	if (result < 0 || (result && !answer(root, caller, &caller->inbox.message)))
		drop(root, caller);
}

/* A rank that loses its place this way calls again. */
static struct caller *drop_oldest_stranger(struct cc_root *root)
{
	struct caller *oldest = NULL;

	for_each_caller(caller, root)
		if (caller > root->callers && caller->fd >= 0 && !is_member(caller) &&
		    (!oldest || caller->number < oldest->number))
			oldest = caller;
	if (oldest)
		drop(root, oldest);
	return oldest;
}

static void take_call(struct cc_root *root)
{
	int fd = cc_keep_from_children(accept4(root->listener, NULL, NULL, SOCK_CLOEXEC));
	struct caller *place = NULL;

	if (fd < 0) {
		if ((errno != EMFILE && errno != ENFILE) || drop_oldest_stranger(root))
			return;
		fail(root, -ECONNRESET,
		     "rank 0 has no descriptors for more ranks; raise its limit with 'ulimit -n'");
		cc_close(&root->listener);
		return;
	}
	for_each_caller(caller, root)
		if (caller->fd < 0)
			place = caller;
	place = place ?: drop_oldest_stranger(root);
	cc_tune_socket(fd);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): members never fill the places */
	*place = (struct caller){ fd, VNEURON_NO_RANK, root->calls++ };
}

static void *run(void *context)
{
	struct cc_root *root = context;
	struct pollfd *polled = root->polled;

	while (root->callers[0].fd >= 0) {
		u32 count = 0;

		/* Only those that are open, as poll() refuses more than a process may have. */
		for_each_caller(caller, root) {
			if (caller->fd >= 0) {
				root->heard[count] = caller;
				polled[count++] = (struct pollfd){ caller->fd, POLLIN };
			}
		}
		polled[count] = (struct pollfd){ root->listener, POLLIN };
		if (poll(polled, count + 1, -1) < 0 && errno != EINTR)
			break;
		/* Rank 0 comes last, so that all hear of what may have made it leave. */
		for (u32 i = count; i--;)
			if (polled[i].revents)
				serve(root, root->heard[i]);
		if (polled[count].revents && root->listener >= 0 && root->callers[0].fd >= 0)
			take_call(root);
	}
	cc_close(&root->listener);
	for_each_caller(caller, root)
		cc_close(&caller->fd);
	return NULL;
}

static int start_thread(struct cc_root *root, int *fd)
{
	int pair[2];

	if (getrandom(&root->nonce, sizeof(root->nonce), 0) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return vn_fail(vn_errno(), "cannot start the rendezvous: %m");
	root->callers[0].fd = cc_keep_from_children(pair[0]);
	*fd = cc_keep_from_children(pair[1]);
	cc_tune_socket(root->callers[0].fd);
	if (*fd >= 0 && root->callers[0].fd >= 0 &&
	    !vn_start_thread(&root->thread, run, root, "vneuron/root"))
		return 0;
	cc_close(fd);
	cc_close(&root->callers[0].fd);
	return vn_out_of_memory();
}

int cc_root_start(const struct cc_settings *settings, int *fd, struct cc_root **result)
{
	u32 capacity = settings->size + SPARE_CALLERS;
	struct cc_root *root = calloc(1, sizeof(*root) + capacity * sizeof(*root->callers));
	int err;

	if (!root)
		return vn_out_of_memory();
	root->settings = *settings;
	root->capacity = capacity;
	for_each_caller(caller, root)
		*caller = (struct caller){ -1, VNEURON_NO_RANK };
	start_table(root);

	root->listener = cc_keep_from_children(address_listen(&root->settings.root));
	err = root->listener < 0 ? root->listener : start_thread(root, fd);
	if (err) {
		cc_close(&root->listener);
		free(root);
		return err;
	}
	*result = root;
	return 0;
}

void cc_root_free(struct cc_root *root)
{
	if (root)
		pthread_join(root->thread, NULL);
	free(root);
}
