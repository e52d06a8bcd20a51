// SPDX-License-Identifier: MIT
/* Memory, threads and sleeping for the chip, in a process. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "chip/host.h"
#include "common/cgroup.h"
#include "common/thread.h"

/* How much may be taken on one look at the cgroup, and how much is left to the rest of the process. */
#define LOOK_EVERY (4 << 20)
#define MARGIN (2 * LOOK_EVERY)

static int touch(char *data, size_t size)
{
	size_t page_size = sysconf(_SC_PAGESIZE);

#ifdef MADV_POPULATE_WRITE
	if (!madvise(data, size, MADV_POPULATE_WRITE))
		return 0;
	if (errno != EINVAL)
		return -ENOMEM;
#endif
	for (size_t at = 0; at < size; at += page_size)
		WRITE_ONCE(data[at], 0);
	return 0;
}

/* Whether @step more bytes may be touched now, on the way to @left. */
static bool cgroup_has_room(size_t step, size_t left)
{
	static atomic64_t unseen = { LOOK_EVERY };

	if (atomic64_add_return((s64)step, &unseen) < LOOK_EVERY)
		return true;
	if (vn_cgroup_memory(VN_OWN_CGROUPS).room < left + MARGIN)
		return false;
	atomic64_set(&unseen, 0);
	return true;
}

struct range {
	char *data;
	size_t size;
	size_t step;
	int err;
};

static void *populate_range(void *context)
{
	struct range *range = context;

	for (size_t done = 0; done < range->size && !range->err; done += range->step) {
		size_t step = min_t(size_t, range->size - done, LOOK_EVERY);

		if (!cgroup_has_room(step, range->size - done) || touch(range->data + done, step))
			range->err = -ENOMEM;
	}
	return NULL;
}

/*
 * Memory is backed when it is allocated, as the module's is. A cgroup does not refuse
 * a page, but kills, so we ask first. And again as we go, since others take from it too.
 *
 * Zeroing the pages is a third of a model's load, so a second thread takes every other step.
 */
static int populate(char *data, size_t size)
{
	struct range odd = { data + LOOK_EVERY, size - LOOK_EVERY, 2 * LOOK_EVERY };
	struct range even = { data, size, LOOK_EVERY };
	pthread_t helper;

	if (size <= LOOK_EVERY || vn_start_thread(&helper, populate_range, &odd, "vneuron/zero")) {
		populate_range(&even);
		return even.err;
	}
	even.step = odd.step;
	populate_range(&even);
	pthread_join(helper, NULL);
	return even.err ? even.err : odd.err;
}

int vn_memory_alloc(struct vn_memory *memory, u64 size)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (data == MAP_FAILED)
		return -ENOMEM;
	/* Only a hint: weights stream faster with fewer TLB misses. */
	madvise(data, size, MADV_HUGEPAGE);
	if (madvise(data, size, MADV_DONTFORK) || populate(data, size)) {
		munmap(data, size);
		return -ENOMEM;
	}
	*memory = (struct vn_memory){ .data = data, .mapped_size = size };
	return 0;
}

/* Nothing to pin: the caller is libvneuron, which keeps its hugepages mapped meanwhile. */
int vn_memory_pin(struct vn_memory *memory, struct vn_device *device, u64 address, u64 size)
{
	*memory = (struct vn_memory){
		.data = u64_to_user_ptr(address),
		.flags = VNEURON_BUFFER_HUGEPAGES,
	};
	return 0;
}

void vn_memory_free(struct vn_memory *memory)
{
	if (memory->mapped_size)
		munmap(memory->data, memory->mapped_size);
}

/* A process has no sysfs to keep up, and no devcoredump: its caller gets the hang's message. */
void vn_note_memory(struct vn_device *device, u32 core, u32 use, s64 delta)
{
}

void vn_note_restore(struct vn_device *device)
{
}

void vn_note_fault(struct vn_device *device, u32 core, u32 kind, u32 rule)
{
}

void vn_note_hang(struct vn_device *device, const struct vn_hang *hang)
{
}

static void *thread_main(void *data)
{
	struct vn_thread *thread = data;

	thread->function(thread->data);
	return NULL;
}

int vn_thread_start(struct vn_thread *thread, void (*function)(void *), void *data, u32 index)
{
	char name[16];

	thread->function = function;
	thread->data = data;
	snprintf(name, sizeof(name), "vneuron/%hu", (unsigned short)index);
	return vn_start_thread(&thread->posix, thread_main, thread, name);
}

void vn_thread_join(struct vn_thread *thread)
{
	pthread_join(thread->posix, NULL);
}

/*
 * Each side changes its own word and then reads the other's, all in sequential
 * order: the waker sees the sleeper, or the futex sees the new sequence.
 */
void vn_wake(struct vn_waitqueue *queue, int count)
{
	__atomic_add_fetch(&queue->sequence, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&queue->sleepers, __ATOMIC_SEQ_CST))
		syscall(SYS_futex, &queue->sequence, FUTEX_WAKE_PRIVATE, count);
}

int vn_sleep(struct vn_waitqueue *queue, u32 sequence, u64 deadline_ns)
{
	struct timespec deadline = {
		.tv_sec = (time_t)(deadline_ns / NSEC_PER_SEC),
		.tv_nsec = (long)(deadline_ns % NSEC_PER_SEC),
	};
	bool timed_out;

	__atomic_add_fetch(&queue->sleepers, 1, __ATOMIC_SEQ_CST);
	timed_out = syscall(SYS_futex, &queue->sequence, FUTEX_WAIT_BITSET_PRIVATE, sequence,
			    deadline_ns < INT64_MAX ? &deadline : NULL, NULL,
			    FUTEX_BITSET_MATCH_ANY) &&
		    errno == ETIMEDOUT;
	__atomic_sub_fetch(&queue->sleepers, 1, __ATOMIC_RELAXED);
	return timed_out ? -ETIME : 0;
}
