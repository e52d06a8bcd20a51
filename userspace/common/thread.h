/* SPDX-License-Identifier: MIT */
#ifndef VN_THREAD_H
#define VN_THREAD_H

#include <pthread.h>

/* A library's own thread, which takes none of the application's signals. Leaves no message. */
int vn_start_thread(pthread_t *thread, void *(*function)(void *), void *data, const char *name);

#endif
