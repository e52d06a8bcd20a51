/* SPDX-License-Identifier: MIT */
/* Buffers whose contents share one limit, however many clients fill them. */
#ifndef VN_RTD_RPC_BUDGET_H
#define VN_RTD_RPC_BUDGET_H

#include "protocol/wire.h"

#define BUDGET_BYTES (4ULL << 30)

struct evbuffer *budget_buffer_new(void);
void budget_buffer_free(struct evbuffer *buffer);
/* False, with a message, once they hold too much. */
bool budget_holds(void);

#endif
