// SPDX-License-Identifier: MIT
#include "libnrt/pinned.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "libnrt/tensor.h"

struct block {
	uintptr_t start;
	size_t size; /* never 0 */
	u64 epoch;
	struct vneuron_tensor *storage;
	size_t padding; /* of that, before the first whole page */
};

/* Guards @blocks, a tsearch() tree. It may be taken inside rt_enter(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks;

static void unlock_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}

/* Blocks that overlap are equal, so any of a block's bytes finds it. */
static int by_address(const void *a, const void *b)
{
	const struct block *left = a, *right = b;

	if (left->start < right->start)
		return right->start - left->start < left->size ? 0 : -1;
	return left->start - right->start < right->size ? 0 : 1;
}

static struct block *find(const void *address)
{
	struct block **node = tfind(&(struct block){ (uintptr_t)address, 1 }, &blocks, by_address);

	return node ? *node : NULL;
}

static NRT_STATUS enter(const struct rt_runtime *runtime, struct vneuron_tensor *storage,
			size_t size, void **memory)
{
	uintptr_t data = (uintptr_t)vneuron_tensor_data(storage);
	uintptr_t start = round_up(data, getpagesize());
	struct block *block = malloc(sizeof(*block));
	bool added;

	if (!block)
		return rt_out_of_memory();
	*block = (struct block){ start, size, runtime->epoch, storage, start - data };
	pthread_mutex_lock(&lock);
	added = tsearch(block, &blocks, by_address);
	pthread_mutex_unlock(&lock);
	if (!added) {
		free(block);
		return rt_out_of_memory();
	}
	*memory = (void *)start;
	return NRT_SUCCESS;
}

static NRT_STATUS allocate(const struct rt_runtime *runtime, size_t size,
			   nrt_pinned_alloc_type_t type, void **memory)
{
	struct vneuron_tensor *storage = NULL;
	NRT_STATUS status;
	size_t padded;

	if ((unsigned int)type > NRT_PINNED_HUGEPAGE_1G)
		return vn_fail(NRT_INVALID, "%d is no kind of pinned memory; use NRT_PINNED_MALLOC",
			       type);
	if (!size)
		return vn_fail(NRT_INVALID, "the size is 0; ask for at least one byte");
	if (check_add_overflow(size, getpagesize() - 1, &padded))
		return rt_out_of_memory();
	status = rt_need_cores(runtime, NRT_INVALID);
	if (!status)
		status = rt_status(rt_allocate_on_host(runtime, -1, padded, &storage));
	if (!status)
		status = enter(runtime, storage, size, memory);
	if (status)
		vneuron_tensor_free(storage);
	return status;
}

void *nrt_pinned_malloc(size_t size, nrt_pinned_alloc_type_t type)
{
	void *memory = NULL;

	rt_report(rt_with(runtime, allocate(runtime, size, type, &memory)));
	return memory;
}

static struct block *take_out(const void *memory)
{
	struct block *block;

	pthread_mutex_lock(&lock);
	block = find(memory);
	if (block && block->start == (uintptr_t)memory)
		tdelete(block, &blocks, by_address);
	else
		block = NULL;
	pthread_mutex_unlock(&lock);
	return block;
}

void nrt_pinned_free(void *memory)
{
	struct block *block;

	/* A child has none of the memory, and perhaps a tree that was being changed. */
	if (!memory || rt_is_forked_child())
		return;
	block = take_out(memory);
	if (!block) {
		rt_report(
			vn_fail(NRT_INVALID,
				"%p is not pinned memory; pass what nrt_pinned_malloc() gave, once",
				memory));
		return;
	}
	vneuron_tensor_free(block->storage);
	free(block);
}

static NRT_STATUS wrap(const struct rt_runtime *runtime, void *buffer, size_t size,
		       struct vneuron_tensor **storage)
{
	const struct block *block = find(buffer);
	size_t offset;

	if (!block)
		return rt_status(vneuron_tensor_wrap(runtime->machine, runtime->cores.ids[0],
						     buffer, size, storage));
	if (block->epoch != runtime->epoch)
		return vn_fail(NRT_INVALID,
			       "the pinned memory dates from before nrt_close(); free it "
			       "and allocate more");
	offset = (uintptr_t)buffer - block->start;
	if (size > block->size - offset)
		return vn_fail(
			NRT_INVALID,
			"%zu bytes at offset %zu do not fit in the pinned memory; stay within "
			"its %zu bytes",
			size, offset, block->size);
	return rt_status(
		vneuron_tensor_slice(block->storage, offset + block->padding, size, storage));
}

NRT_STATUS rt_wrap_buffer(const struct rt_runtime *runtime, void *buffer, size_t size,
			  struct vneuron_tensor **storage)
{
	NRT_STATUS status;

	pthread_mutex_lock(&lock);
	status = wrap(runtime, buffer, size, storage);
	pthread_mutex_unlock(&lock);
	return status;
}
