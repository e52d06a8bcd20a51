// SPDX-License-Identifier: MIT
/*
 * Two threads share one descriptor and guess at each other's handles. Each has mappings
 * of its own, so that neither faults on what the other has unmapped.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/atomic.h"
#include "lib/mutate_instruction.h"
#include "stress.h"

#define HANDLES 24
#define MAPPINGS 4
#define HUGE VNEURON_HUGEPAGE_SIZE

struct mapping {
	char *data;
	size_t size;
};

struct rioter {
	unsigned int seed;
	bool reopens;
	u32 core;
	u32 program;
	u32 buffer;
	struct drm_vneuron_queue_create queue;
	struct mapping rings;
	struct mapping mappings[MAPPINGS];
};

static struct tally *tally;
static u32 device_count;
static int shared_fd = -1;

static int fd(void)
{
	return READ_ONCE(shared_fd);
}

static int count(u32 command, int err)
{
	__atomic_add_fetch(err ? &tally->refused[command] : &tally->succeeded[command], 1,
			   __ATOMIC_RELAXED);
	return err;
}

#define counted(name, argument) count(DRM_VNEURON_##name, call(fd(), name, argument))
#define attempt(name, type, ...) counted(name, (&(struct drm_vneuron_##type){ __VA_ARGS__ }))

static u32 usually(u32 handle)
{
	return random_below(8) ? handle : random_below(HANDLES);
}

static void replace(struct mapping *mapping, void *data, size_t size)
{
	if (mapping->data)
		munmap(mapping->data, mapping->size);
	*mapping = (struct mapping){ data == MAP_FAILED ? NULL : data, size };
}

static void map(struct mapping *mapping, u64 offset, size_t size)
{
	size = round_up(size, PAGE);
	replace(mapping, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), (off_t)offset),
		size);
}

static struct mapping *any_mapping(struct rioter *rioter)
{
	return random_below(4) ? &rioter->mappings[random_below(MAPPINGS)] : &rioter->rings;
}

static void create_buffer(struct rioter *rioter)
{
	struct drm_vneuron_buffer_create args = {
		.size = random_below(6) ? 1 + random_below(4 * PAGE) : 40 * PAGE,
		.core = rioter->core,
		.use = random_below(VNEURON_USE_PINNED),
	};

	if (counted(BUFFER_CREATE, &args))
		return;
	rioter->buffer = args.handle;
	map(&rioter->mappings[random_below(MAPPINGS)], args.mmap_offset, args.size);
}

static void pin(struct rioter *rioter)
{
	void *data = mmap(NULL, HUGE, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
	struct drm_vneuron_buffer_pin args = { (uintptr_t)data, HUGE, rioter->core };

	/* The kernel's DMA debugging can count only seven mappings of a page, and warns at more. */
	for (u32 left = 1 + random_below(4); left; left--)
		if (!counted(BUFFER_PIN, &args))
			rioter->buffer = args.handle;
	replace(&rioter->mappings[random_below(MAPPINGS)], data, HUGE);
}

static void load_program(struct rioter *rioter)
{
	static struct program (*const kinds[])(void) = { doubling_program, doubling_program,
							 endless_program, lookup_program,
							 dense_program };
	struct program program = kinds[random_below(ARRAY_SIZE(kinds))]();
	struct drm_vneuron_program_load args = { (uintptr_t)program.instructions,
						 (uintptr_t)program.slot_sizes, program.count,
						 SLOTS, rioter->core };

	while (random_below(2))
		mutate_instruction(&program.instructions[random_below(program.count)]);
	if (!counted(PROGRAM_LOAD, &args))
		rioter->program = args.handle;
}

static void create_queue(struct rioter *rioter)
{
	struct drm_vneuron_queue_create args = { rioter->core, 1U << random_below(4),
						 2U << random_below(6) };

	if (counted(QUEUE_CREATE, &args))
		return;
	rioter->queue = args;
	map(&rioter->rings, args.mmap_offset, args.mmap_size);
}

static void claim(struct rioter *rioter)
{
	u32 core = random_below(4);

	if (attempt(CLAIM, claim, BIT(core), random_below(5) ? 0 : VNEURON_CLAIM_RELEASE))
		return;
	rioter->core = core;
	create_buffer(rioter);
	load_program(rioter);
	create_queue(rioter);
}

static void submit(struct rioter *rioter)
{
	const struct drm_vneuron_queue_create *queue = &rioter->queue;
	void *base = rioter->rings.data;
	struct drm_vneuron_rings *rings = base;
	struct drm_vneuron_submission *submissions = base + queue->sq_offset;
	struct drm_vneuron_binding *bindings = base + queue->bindings_offset;
	u32 tail;

	if (!base)
		return;
	tail = READ_ONCE(rings->sq_tail);
	for (u32 slot = 0; slot <= SLOTS; slot++)
		bindings[slot % queue->bindings] =
			(struct drm_vneuron_binding){ usually(rioter->buffer) };
	submissions[tail % queue->entries] = (struct drm_vneuron_submission){
		.program = usually(rioter->program),
		.timeout_ms = random_below(100),
		.flags = random_below(4),
	};
	smp_store_release(&rings->sq_tail, tail + 1);
	attempt(DOORBELL, doorbell, usually(queue->handle));
}

static void reap(struct rioter *rioter)
{
	void *base = rioter->rings.data;
	struct drm_vneuron_completion *completions = base + rioter->queue.cq_offset;
	struct drm_vneuron_rings *rings = base;
	u32 head, status;

	if (!base)
		return;
	head = READ_ONCE(rings->cq_head);
	if (attempt(WAIT, wait, usually(rioter->queue.handle), head + 1,
		    (s64)vn_clock_ns(CLOCK_MONOTONIC) + random_below(20) * NSEC_PER_MSEC))
		return;
	status = READ_ONCE(completions[head % rioter->queue.entries].status);
	__atomic_add_fetch(&tally->statuses[status % VNEURON_MAX_STATUSES], 1, __ATOMIC_RELAXED);
	smp_store_release(&rings->cq_head, head + 1);
}

static void scribble(struct rioter *rioter)
{
	struct mapping *mapping = any_mapping(rioter);
	u32 *words = (u32 *)mapping->data;

	for (u32 left = random_below(8); words && left; left--) {
		u32 *word =
			&words[random_below(random_below(2) ? 128 : mapping->size / sizeof(u32))];

		WRITE_ONCE(*word, vary(READ_ONCE(*word)));
	}
}

static void disturb_mapping(struct rioter *rioter)
{
	struct mapping *mapping = any_mapping(rioter);

	if (!mapping->data)
		return;
	switch (random_below(5)) {
	case 0:
		replace(mapping, MAP_FAILED, 0);
		break;
	case 1:
		if (mapping->size > PAGE && !munmap(mapping->data, PAGE))
			*mapping = (struct mapping){ mapping->data + PAGE, mapping->size - PAGE };
		break;
	case 2:
		madvise(mapping->data, mapping->size, MADV_DONTNEED);
		break;
	case 3:
		madvise(mapping->data, mapping->size, MADV_DOFORK);
		break;
	default:
		map(&rioter->mappings[0], (u64)random_below(HANDLES) << 16, PAGE);
	}
}

static void destroy(struct rioter *rioter)
{
	attempt(DESTROY, destroy, random_below(HANDLES));
}

static void reset(struct rioter *rioter)
{
	if (!attempt(RESET, reset, BIT(rioter->core)))
		load_program(rioter);
}

static void look_around(struct rioter *rioter)
{
	static _Thread_local char records[2 * PAGE];
	char path[64];

	attempt(QUERY, query, random_below(8), random_below(PAGE), 2, 0, (uintptr_t)records);
	attempt(LABEL, label, .model.program = usually(rioter->program));
	attempt(REPORT, report, rioter->core, random_below(8));
	poll(&(struct pollfd){ fd(), POLLIN }, 1, 0);
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd());
	vn_file_read_line(path, records, sizeof(records));
}

/* No word is large enough for the address of anything, or for a wait that does not end. */
static void talk_nonsense(struct rioter *rioter)
{
	u32 words[160] = {}, command = random_below(DRM_VNEURON_LABEL + 3);
	u32 size = random_below(2) ? sizeof(words) : random_below(64);
	int err;

	for (u32 i = 0; i < 16; i++)
		words[i] = random_below(2) ? 0 : (u32)vary(1);
	if (command == DRM_VNEURON_WAIT)
		words[3] = 0;
	err = ioctl(fd(), _IOC(random_below(4), 'd', 0x40 + command, size), words);
	if (command <= DRM_VNEURON_LABEL)
		count(command, err);
}

static void fork_child(struct rioter *rioter)
{
	pid_t child = fork();

	if (!child) {
		must(try_ioctl(fd(), CLAIM, claim, BIT(0)));
		usleep(random_below(20000));
		_exit(0);
	}
}

static void reopen(struct rioter *rioter)
{
	if (!rioter->reopens)
		return;
	close(fd());
	WRITE_ONCE(shared_fd, open_device(random_below(device_count), 0));
	claim(rioter);
}

static const struct {
	void (*act)(struct rioter *rioter);
	u32 weight;
} actions[] = {
	{ submit, 50 },
	{ reap, 40 },
	{ scribble, 12 },
	{ create_buffer, 10 },
	{ load_program, 10 },
	{ destroy, 16 },
	{ claim, 8 },
	{ create_queue, 8 },
	{ talk_nonsense, 16 },
	{ disturb_mapping, 6 },
	{ look_around, 6 },
	{ reset, 3 },
	{ pin, 2 },
	{ reopen, 3 },
	{ fork_child, 1 },
};

static void *riot(void *data)
{
	struct rioter *rioter = data;

	seed_random(rioter->seed);
	reopen(rioter);
	for (;;) {
		u32 choice = random_below(ARRAY_SIZE(actions));

		if (random_below(50) < actions[choice].weight)
			actions[choice].act(rioter);
	}
	return NULL;
}

void run_riot(u32 devices, struct tally *shared)
{
	struct rioter first = { random_below(UINT32_MAX), true };
	struct rioter second = { random_below(UINT32_MAX) };
	pthread_t thread;

	tally = shared;
	device_count = devices;
	must(!pthread_create(&thread, NULL, riot, &second));
	riot(&first);
	abort();
}
