// SPDX-License-Identifier: MIT
#include "collectives/descriptors.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Guards the other two, and is held across a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int *kept;
static size_t count;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

static void close_in_child(void)
{
	while (count)
		close(kept[--count]);
	drop_lock();
}

static void watch_for_forks(void)
{
	pthread_atfork(take_lock, drop_lock, close_in_child);
}

int cc_keep_from_children(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int *grown;

	if (fd < 0)
		return fd;
	pthread_once(&once, watch_for_forks);
	take_lock();
	grown = reallocarray(kept, count + 1, sizeof(*kept));
	if (grown) {
		kept = grown;
		kept[count++] = fd;
	} else {
		close(fd);
	}
	drop_lock();
	return grown ? fd : -1;
}

void cc_close(int *fd)
{
	take_lock();
	for (size_t i = 0; i < count; i++) {
		if (kept[i] == *fd) {
			close(*fd);
			kept[i] = kept[--count];
			break;
		}
	}
	drop_lock();
	*fd = -1;
}
