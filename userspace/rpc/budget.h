/* SPDX-License-Identifier: MIT */
/* One limit on the memory of all that is in transit in this process, however many clients send them. */
#ifndef VN_RPC_BUDGET_H
#define VN_RPC_BUDGET_H

#include "rpc/wire.h"

#define BUDGET_BYTES (4ULL << 30)

/* For a service that charges more than messages: what a refusal calls all of it. */
void budget_describe(const char *contents);

/* False, with a message, if there is no room. */
bool budget_take(u64 size);
void budget_give(u64 size);

/* A buffer that is charged as it fills and drains. It must not move. */
struct budget_buffer {
	struct evbuffer *bytes;
	size_t charged;
	size_t largest_addition; /* since it was last empty */
};

bool budget_buffer_init(struct budget_buffer *buffer);
void budget_buffer_release(struct budget_buffer *buffer);
/* Whether it may hold @more than it does. If not, there is a message. */
bool budget_admits(const struct budget_buffer *buffer, size_t more);

#endif
