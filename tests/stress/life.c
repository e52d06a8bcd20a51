// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/atomic.h"
#include "stress.h"

struct life {
	int fd;
	u32 core;
	u32 program;
	struct drm_vneuron_queue_create queue;
	struct drm_vneuron_buffer_create output;
	struct drm_vneuron_buffer_pin input;
	void *rings;
	float *x;
	float *y;
};

static int map(void *result, size_t size, int flags, int fd, u64 offset)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, (off_t)offset);

	if (data == MAP_FAILED)
		return -errno;
	*(void **)result = data;
	return 0;
}

static int make_tensors(struct life *life)
{
	int err = map(&life->x, VNEURON_HUGEPAGE_SIZE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB,
		      -1, 0);

	/* That is what hugetlbfs says when it has no memory for an inode. */
	if (err == -ENOSPC)
		err = -ENOMEM;
	life->input = (struct drm_vneuron_buffer_pin){ (uintptr_t)life->x, VNEURON_HUGEPAGE_SIZE,
						       life->core };
	life->output = (struct drm_vneuron_buffer_create){ BYTES, life->core };
	if (!err)
		err = call(life->fd, BUFFER_PIN, &life->input);
	if (!err)
		err = call(life->fd, BUFFER_CREATE, &life->output);
	if (!err)
		err = map(&life->y, PAGE, MAP_SHARED, life->fd, life->output.mmap_offset);
	must(err || !memchr_inv(life->y, 0, PAGE));
	return err;
}

static int load(struct life *life)
{
	const struct program program = doubling_program();
	struct drm_vneuron_program_load args = { (uintptr_t)program.instructions,
						 (uintptr_t)program.slot_sizes, program.count,
						 SLOTS, life->core };
	int err = call(life->fd, PROGRAM_LOAD, &args);

	life->program = args.handle;
	life->queue = (struct drm_vneuron_queue_create){ life->core, 1, SLOTS };
	if (err)
		return err;
	err = try_ioctl(life->fd, LABEL, label, .model.program = life->program);
	if (err)
		return err;
	err = call(life->fd, QUEUE_CREATE, &life->queue);
	if (err)
		return err;
	return map(&life->rings, PAGE, MAP_SHARED, life->fd, life->queue.mmap_offset);
}

static int infer(struct life *life)
{
	struct drm_vneuron_submission *submission = life->rings + life->queue.sq_offset;
	struct drm_vneuron_completion *completion = life->rings + life->queue.cq_offset;
	struct drm_vneuron_binding *bindings = life->rings + life->queue.bindings_offset;
	struct drm_vneuron_rings *rings = life->rings;
	int err;

	fill_ramp(life->x, LENGTH, 5);
	bindings[SLOT_INPUT].buffer = life->input.handle;
	bindings[SLOT_OUTPUT].buffer = life->output.handle;
	submission->program = life->program;
	smp_store_release(&rings->sq_tail, 1);
	poll(&(struct pollfd){ life->fd, POLLIN }, 1, 1);
	err = try_ioctl(life->fd, WAIT, wait, life->queue.handle, 1, VNEURON_WAIT_FOREVER);
	if (!err)
		err = (int)completion->status;
	must(err || is_doubled_ramp(life->y, 5));
	return err;
}

static int ask_everything(struct life *life)
{
	static u8 records[2][PAGE];
	int err = 0;

	for (u32 type = 0; type <= VNEURON_QUERY_MODELS && !err; type++)
		err = try_ioctl(life->fd, QUERY, query, type, PAGE, ARRAY_SIZE(records), 0,
				(uintptr_t)records);
	return err;
}

static void unmap(void *data, size_t size)
{
	if (data)
		munmap(data, size);
}

int live_one_life(u32 device, u32 core)
{
	struct life life = { open_device(device, 0), core };
	int err;

	if (life.fd < 0)
		return life.fd;
	err = try_ioctl(life.fd, CLAIM, claim, BIT(core));
	if (!err)
		err = make_tensors(&life);
	if (!err)
		err = load(&life);
	if (!err)
		err = infer(&life);
	if (!err)
		err = ask_everything(&life);
	close(life.fd);
	unmap(life.x, VNEURON_HUGEPAGE_SIZE);
	unmap(life.y, PAGE);
	unmap(life.rings, PAGE);
	return err;
}
