// SPDX-License-Identifier: MIT
#include "rpc/budget.h"

#include "common/error.h"
#include "common/text.h"

/* Any buffer may hold this, so that a full budget stops no refusal, nor a call that frees some. */
#define ALLOWANCE 1024

static u64 used;
static const char *description = "messages";

void budget_describe(const char *contents)
{
	description = contents;
}

static bool has_room(u64 size)
{
	if (used + size <= BUDGET_BYTES)
		return true;
	return vn_fail(
		false,
		"%s in transit would come to %s, past the daemon's limit of %s; try again later",
		description, vn_size_text(used + size).s, vn_size_text(BUDGET_BYTES).s);
}

bool budget_take(u64 size)
{
	if (!has_room(size))
		return false;
	used += size;
	return true;
}

void budget_give(u64 size)
{
	used -= size;
}

/* What was added at once lies in one block, and that is held until its last byte has gone. */
static void count_change(struct evbuffer *bytes, const struct evbuffer_cb_info *change,
			 void *context)
{
	struct budget_buffer *buffer = context;
	size_t length = evbuffer_get_length(bytes);

	buffer->largest_addition = length ? max(buffer->largest_addition, change->n_added) : 0;
	used -= buffer->charged;
	buffer->charged = min(buffer->charged + change->n_added, length + buffer->largest_addition);
	used += buffer->charged;
}

bool budget_buffer_init(struct budget_buffer *buffer)
{
	*buffer = (struct budget_buffer){ evbuffer_new() };
	return buffer->bytes && evbuffer_add_cb(buffer->bytes, count_change, buffer);
}

void budget_buffer_release(struct budget_buffer *buffer)
{
	used -= buffer->charged;
	if (buffer->bytes)
		evbuffer_free(buffer->bytes);
}

bool budget_admits(const struct budget_buffer *buffer, size_t more)
{
	return buffer->charged + more <= ALLOWANCE || has_room(more);
}
