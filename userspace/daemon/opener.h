/* SPDX-License-Identifier: MIT */
/*
 * Each path that a client names is opened by a process of its own. On a hung mount any
 * call can outlast SIGKILL, even close(). A thread that was caught so would keep the daemon
 * from ending, and its cores from being freed.
 *
 * So the daemon gets only descriptors that cannot hang: of shared memory, or of a pipe.
 */
#ifndef VN_RTD_OPENER_H
#define VN_RTD_OPENER_H

#include "daemon/access.h"

enum opener_kind {
	OPEN_MODEL, /* gives a pipe that does not block, and sends the file through it */
	OPEN_SHM,   /* by a name for shm_open() */
	OPEN_HUGETLB,
};

struct opener_question {
	enum opener_kind kind;
	bool to_write;
	const struct peer *peer;
	const char *path; /* shorter than PATH_MAX */
};

struct opener_answer {
	int fd;
	u64 size;
	u64 page_size; /* on a hugetlbfs, and otherwise 1 */
};

/* Starts the openers' parent. Call it while there is no thread, socket or device to inherit. */
int openers_start(bool without_capabilities);
void openers_stop(void);

/*
 * These two never wait, and return a status code. The opener is killed when its @socket is
 * shut down for writing or closed, and the socket reads as ended once the opener has gone.
 */
int opener_ask(const struct opener_question *question, int *socket);
/* Once the socket is readable. OPENER_GONE at its end. */
int opener_receive(int socket, struct opener_answer *answer);

#define OPENER_GONE (-1)

#endif
