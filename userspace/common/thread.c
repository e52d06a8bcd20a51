// SPDX-License-Identifier: MIT
#include "common/thread.h"

#include <signal.h>

int vn_start_thread(pthread_t *thread, void *(*function)(void *), void *data, const char *name)
{
	sigset_t all, saved;
	int err;

	/* A blocked fault would be fatal, and the state file's guard handles this one. */
	sigfillset(&all);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	err = pthread_create(thread, NULL, function, data);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (!err)
		pthread_setname_np(*thread, name);
	return -err;
}
