// SPDX-License-Identifier: MIT
/*
 * Both ends of the rendezvous. An input's first byte picks the end and the world's size. The rest
 * is a script of what the other side sends, mostly as messages that have the right form.
 */
#include <poll.h>
#include <unistd.h>

#include "collectives/descriptors.h"
#include "collectives/link.h"
#include "collectives/root.h"
#include "fuzz.h"

#define MAX_RANKS 4
#define CALLERS 72 /* more than the root has room for */
#define MAX_ACTIONS 200

static struct input script;
static struct cc_settings settings;

DECLARE_WRAPPED(poll);

/* A rank need not sleep, as its root acts whenever it looks up. */
int WRAP(poll)(struct pollfd *fds, nfds_t count, int timeout)
{
	return REAL(poll)(fds, count, min(timeout, 0));
}

static void say_a_message(int fd)
{
	struct cc_message message = { CC_MAGIC };
	struct input text;

	message.type = take(&script, u8);
	message.rank = (u32)(s32)take(&script, s8);
	message.world_size = settings.size + take(&script, s8);
	message.error = (s32)take(&script, s8);
	/* The longest has no end. */
	text = take_bytes(&script, take(&script, u8));
	memset(message.text, text.size == UINT8_MAX ? 'x' : 0, sizeof(message.text));
	memcpy(message.text, text.data, text.size);
	say(fd, &message, sizeof(message));
}

/* Returns false if the script hangs up. */
static bool speak(int fd)
{
	static const char cards[MAX_RANKS][CC_CARD_SIZE];
	u8 choice = take(&script, u8) % 8;
	struct input noise = take_bytes(&script, choice == 5 ? take(&script, u8) : 0);

	if (choice < 5)
		say_a_message(fd);
	else if (choice == 5)
		say(fd, noise.data, noise.size);
	else if (choice == 6)
		say(fd, cards, settings.size * sizeof(*cards));
	return choice < 7;
}

static int call_root(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	/* It may have let go of its port. */
	if (!connect(fd, &settings.root.any, settings.root.size))
		return fd;
	close(fd);
	return -1;
}

/* Or the root would wait for room to say more. */
static void listen_to(int fd)
{
	char ignored[4096];

	while (recv(fd, ignored, sizeof(ignored), MSG_DONTWAIT) > 0)
		;
}

/* The root drops a stranger in the round in which it hears all who have spoken before. */
static void let_root_catch_up(void)
{
	struct pollfd stranger = { call_root(), POLLIN };

	if (stranger.fd < 0)
		return;
	say(stranger.fd, "?", 1);
	/* libFuzzer keeps time with a signal. */
	must(TEMP_FAILURE_RETRY(REAL(poll)(&stranger, 1, 100000)) == 1);
	close(stranger.fd);
}

static void try_root(void)
{
	struct cc_root *root;
	int callers[CALLERS];

	memset(callers, -1, sizeof(callers));
	must(!cc_root_start(&settings, &callers[0], &root));
	for (u32 action = 0; action < MAX_ACTIONS && script.size; action++) {
		int *fd = &callers[take(&script, u8) % CALLERS];

		if (*fd < 0) {
			*fd = call_root();
		} else if (!speak(*fd)) {
			if (fd == callers)
				break;
			close(*fd);
			*fd = -1;
		}
		let_root_catch_up();
		for (u32 i = 0; i <= MAX_RANKS; i++)
			listen_to(callers[i]);
	}
	cc_close(&callers[0]);
	for (u32 i = 1; i < CALLERS; i++)
		close(callers[i]);
	cc_root_free(root);
}

struct impostor {
	int listener;
	int fd;
};

static int act_as_root(void *context)
{
	struct impostor *root = context;
	int newer = accept(root->listener, NULL, NULL);

	if (newer >= 0) {
		close(root->fd);
		root->fd = newer;
	}
	if (!script.size)
		return vn_fail(-EINTR, "the script is over");
	listen_to(root->fd);
	if (!speak(root->fd))
		shutdown(root->fd, SHUT_RDWR);
	return 0;
}

static void try_rank(void)
{
	struct impostor root = { address_listen(&settings.root), -1 };
	struct vn_blob table = copy_of((char[MAX_RANKS][CC_CARD_SIZE]){},
				       (size_t)settings.size * CC_CARD_SIZE);
	struct cc_link link = { &settings, .fd = -1 };
	const char card[CC_CARD_SIZE] = "";
	int err;

	settings.rank = 1;
	settings.host = (struct cc_host){ act_as_root, &root };
	err = cc_link_open(&link) ?: cc_link_gather(&link, card, table.data);
	while (!err)
		err = act_as_root(&root) ?: cc_link_listen(&link);
	must(err < 0);
	must_explain();
	cc_link_close(&link);
	close(root.listener);
	close(root.fd);
	free(table.data);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	u8 choice;

	script = (struct input){ data, size };
	choice = take(&script, u8);
	settings = (struct cc_settings){
		.size = 2 + choice / 4 % (MAX_RANKS - 1),
		.root = private_socket("root"),
		.job = "job",
		.shares_port = choice & 2,
		.join_ns = UINT64_MAX,
	};
	(choice & 1 ? try_rank : try_root)();
	return 0;
}
