// SPDX-License-Identifier: MIT
#include "daemon/rpc/budget.h"

#include "common/error.h"
#include "common/text.h"

static u64 buffered;

static void count_change(struct evbuffer *buffer, const struct evbuffer_cb_info *change,
			 void *unused)
{
	buffered += change->n_added - change->n_deleted;
}

struct evbuffer *budget_buffer_new(void)
{
	struct evbuffer *buffer = evbuffer_new();

	if (!buffer || evbuffer_add_cb(buffer, count_change, NULL))
		return buffer;
	evbuffer_free(buffer);
	return NULL;
}

void budget_buffer_free(struct evbuffer *buffer)
{
	if (!buffer)
		return;
	buffered -= evbuffer_get_length(buffer);
	evbuffer_free(buffer);
}

bool budget_holds(void)
{
	return buffered <= BUDGET_BYTES ||
	       vn_fail(false,
		       "the daemon holds %s of messages and models in transit; try again later",
		       vn_size_text(BUDGET_BYTES).s);
}
