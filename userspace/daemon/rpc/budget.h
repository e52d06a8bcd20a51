/* SPDX-License-Identifier: MIT */
/* One limit on the memory of messages and models in transit, however many clients send them. */
#ifndef VN_RTD_RPC_BUDGET_H
#define VN_RTD_RPC_BUDGET_H

#include "protocol/wire.h"

#define BUDGET_BYTES (4ULL << 30)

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
