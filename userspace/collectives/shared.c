// SPDX-License-Identifier: MIT
#include "collectives/shared.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "collectives/descriptors.h"
#include "common/atomic.h"
#include "common/error.h"
#include "common/parcel.h"
#include "vneuron_collective.h"

#define PAGE 4096UL
/* An abstract address that the kernel chose: a zero, and five digits. */
#define DOOR_SIZE (offsetof(struct sockaddr_un, sun_path) + 6)
/* The first rank sends as soon as it has connected. */
#define HANDOVER_MS 10000

/* The front of a box, in one cache line. Those that a rank reads lie together. */
struct cc_flap {
	u32 turn;
	u32 pad;
	struct cc_envelope envelope;
	char data[32]; /* instead of the box, if it is so little */
};

static size_t box_count(const struct cc_shared *shared)
{
	return 2UL * shared->places * shared->places;
}

static size_t flaps_start(const struct cc_shared *shared)
{
	return round_up(shared->places * sizeof(u32), PAGE);
}

static size_t boxes_start(const struct cc_shared *shared)
{
	return flaps_start(shared) + round_up(box_count(shared) * sizeof(struct cc_flap), PAGE);
}

static size_t memory_size(const struct cc_shared *shared)
{
	return boxes_start(shared) + box_count(shared) * shared->piece_size;
}

static int map(struct cc_shared *shared, int fd)
{
	char *memory = mmap(NULL, memory_size(shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return vn_fail(vn_errno(), "cannot map the ranks' shared memory: %m");
	madvise(memory, memory_size(shared), MADV_DONTFORK);
	shared->memory = shared->sleepers = (u32 *)memory;
	shared->flaps = (struct cc_flap *)(memory + flaps_start(shared));
	shared->boxes = memory + boxes_start(shared);
	cc_close(&shared->door);
	return 0;
}

int cc_shared_open_door(struct cc_shared *shared, struct cc_door *door)
{
	struct sockaddr_un address = { AF_UNIX };

	shared->door = cc_keep_from_children(
		socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	if (shared->door < 0 ||
	    bind(shared->door, (struct sockaddr *)&address, sizeof(sa_family_t)) ||
	    listen(shared->door, SOMAXCONN) ||
	    getsockname(shared->door, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }))
		return vn_fail(vn_errno(), "cannot make a socket for this node's ranks: %m");
	memcpy(door->name, address.sun_path, sizeof(door->name));
	return 0;
}

/* Anyone on the node can reach an abstract socket, or take the name of one that has gone. */
static bool is_own_user(int fd)
{
	struct ucred peer;

	errno = EACCES;
	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.uid == geteuid();
}

/* A rank that has ended is no error here: the root tells of that. */
static int hand_over(int memory, const struct cc_door *door)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err = 0;
	struct sockaddr_un address = { AF_UNIX };

	memcpy(address.sun_path + 1, door->name + 1, sizeof(door->name) - 1);
	if ((fd < 0 || connect(fd, (struct sockaddr *)&address, DOOR_SIZE) || !is_own_user(fd) ||
	     vn_parcel_send(fd, &(struct iovec){ "", 1 }, 1, memory)) &&
	    errno != ECONNREFUSED && errno != EPIPE && errno != ECONNRESET)
		err = vn_fail(vn_errno(), "cannot share memory with a rank of this node: %m");
	if (fd >= 0)
		close(fd);
	return err;
}

int cc_shared_create(struct cc_shared *shared, const struct cc_door *doors)
{
	int fd = cc_keep_from_children(
		memfd_create("vneuron-collectives", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	int err = 0;

	if (fd < 0 || fchmod(fd, 0600) || ftruncate(fd, (off_t)memory_size(shared)) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		err = vn_fail(vn_errno(), "cannot make the ranks' shared memory: %m");
	for (u32 place = 1; place < shared->places && !err; place++)
		err = hand_over(fd, &doors[place]);
	if (!err)
		err = map(shared, fd);
	cc_close(&fd);
	return err;
}

static int receive_memory(int connection)
{
	struct pollfd arrival = { connection, POLLIN };
	int fd = -1;

	if (is_own_user(connection) && TEMP_FAILURE_RETRY(poll(&arrival, 1, HANDOVER_MS)) > 0)
		vn_parcel_receive(connection, &(char){ 0 }, 1, &fd);
	return fd;
}

int cc_shared_accept(struct cc_shared *shared)
{
	int connection = accept4(shared->door, NULL, NULL, SOCK_CLOEXEC), fd, err = -EAGAIN;
	struct stat status;

	if (connection < 0)
		return errno == EAGAIN ? err :
					 vn_fail(vn_errno(), "cannot take the shared memory: %m");
	fd = receive_memory(connection);
	close(connection);
	if (fd < 0)
		return err;
	if (!fstat(fd, &status) && (size_t)status.st_size == memory_size(shared))
		err = map(shared, fd);
	close(fd);
	return err;
}

void cc_shared_close(struct cc_shared *shared)
{
	cc_close(&shared->door);
	if (shared->memory)
		munmap(shared->memory, memory_size(shared));
	shared->memory = NULL;
}

static size_t box_number(const struct cc_shared *shared, u32 from, u32 to, u32 turn)
{
	return (2UL * to + turn % 2) * shared->places + from;
}

static void *data_in(const struct cc_shared *shared, size_t box, size_t size)
{
	struct cc_flap *flap = &shared->flaps[box];

	return size <= sizeof(flap->data) ? flap->data : shared->boxes + box * shared->piece_size;
}

void cc_shared_post(const struct cc_shared *shared, u32 to, const struct cc_letter *letter)
{
	size_t box = box_number(shared, shared->place, to, letter->turn);

	if (letter->size)
		memcpy(data_in(shared, box, letter->size), letter->data, letter->size);
	shared->flaps[box].envelope = letter->envelope;
	smp_store_release(&shared->flaps[box].turn, letter->turn);
}

/* A sleeper's word says for whom it waits, from 1. */
void cc_shared_wake(const struct cc_shared *shared, u32 place, u32 heir, u32 heir_turn)
{
	u32 *sleeper = &shared->sleepers[place], awaited = shared->place + 1;

	if (READ_ONCE(*sleeper) != awaited)
		return;
	if (heir != VNEURON_NO_RANK && heir != place &&
	    cmpxchg(sleeper, awaited, heir + 1) == awaited) {
		/* An heir that has posted meanwhile may not have seen this. */
		if (!cc_shared_peek(shared, heir, heir_turn))
			return;
		awaited = heir + 1;
	}
	if (cmpxchg(sleeper, awaited, 0) == awaited)
		syscall(SYS_futex, sleeper, FUTEX_WAKE, 1);
}

const struct cc_envelope *cc_shared_peek(const struct cc_shared *shared, u32 from, u32 turn)
{
	const struct cc_flap *flap = &shared->flaps[box_number(shared, from, shared->place, turn)];

	return smp_load_acquire(&flap->turn) == turn ? &flap->envelope : NULL;
}

const void *cc_shared_data(const struct cc_shared *shared, u32 from, u32 turn, size_t size)
{
	return data_in(shared, box_number(shared, from, shared->place, turn), size);
}

void cc_shared_sleep(const struct cc_shared *shared, u32 from, u32 turn, u32 ms)
{
	u32 *sleeper = &shared->sleepers[shared->place];

	WRITE_ONCE(*sleeper, from + 1);
	smp_mb();
	if (!cc_shared_peek(shared, from, turn))
		syscall(SYS_futex, sleeper, FUTEX_WAIT, from + 1,
			&(struct timespec){ .tv_nsec = ms * NSEC_PER_MSEC });
	WRITE_ONCE(*sleeper, 0);
}
