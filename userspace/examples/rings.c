// SPDX-License-Identifier: MIT
/*
 * One inference with nothing but the uAPI: y = max(x * w, 0) in a pinned hugepage.
 *
 *	cc rings.c $(pkg-config --cflags vneuron) -o rings && ./rings /dev/neuron0
 *
 * It needs the module, a free core 0 and one hugepage (sysctl vm.nr_hugepages=1).
 */
#include <err.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <vneuron/vneuron_accel.h>

#define FLOAT_ONE 0x3f800000
#define FLOAT_INFINITY 0x7f800000

/* The program's only slot. */
struct tensors {
	float x[3], w[3][2], y[2];
};

#define TENSOR(name, width)                                                               \
	{                                                                                 \
		.offset = offsetof(struct tensors, name), .dtype = VNEURON_DTYPE_FLOAT32, \
		.stride = {                                                               \
			0,                                                                \
			0,                                                                \
			width,                                                            \
			1                                                                 \
		}                                                                         \
	}

static const struct vneuron_instruction layer = {
	.opcode = VNEURON_OP_MATMUL,
	.rank = 5,
	.dim = { 1, 1, 1, 2, 3 }, /* no batch; 1 row, 2 columns, 3 terms */
	.function = VNEURON_FN_CLIP,
	.param.matmul = { .scale = FLOAT_ONE, .scalars = { 0, FLOAT_INFINITY } },
	.dst = TENSOR(y, 2),
	.src = { TENSOR(x, 3), TENSOR(w, 2) },
};

static int fd;

#define CALL(name, argument)                                       \
	do {                                                       \
		if (ioctl(fd, DRM_IOCTL_VNEURON_##name, argument)) \
			err(1, #name);                             \
	} while (0)

static void *map(size_t size, int flags, int file, off_t offset, const char *what)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file, offset);

	if (data == MAP_FAILED)
		err(1, "cannot map %s", what);
	return data;
}

/* The queue has one entry, so every index into it is 0. */
static unsigned int execute(const struct drm_vneuron_queue_create *queue, void *base, __u32 program,
			    __u32 buffer)
{
	struct drm_vneuron_submission *submission = base + queue->sq_offset;
	struct drm_vneuron_completion *completion = base + queue->cq_offset;
	struct drm_vneuron_binding *binding = base + queue->bindings_offset;
	struct drm_vneuron_rings *rings = base;
	struct drm_vneuron_wait wait = { queue->handle, rings->sq_tail + 1, VNEURON_WAIT_FOREVER };
	unsigned int status;

	*binding = (struct drm_vneuron_binding){ .buffer = buffer };
	*submission = (struct drm_vneuron_submission){ .program = program };
	__atomic_store_n(&rings->sq_tail, wait.cq_tail, __ATOMIC_RELEASE);
	CALL(WAIT, &wait); /* It rings the doorbell too. */
	status = completion->status;
	__atomic_store_n(&rings->cq_head, wait.cq_tail, __ATOMIC_RELEASE);
	return status;
}

int main(int argc, char **argv)
{
	const char *node = argc > 1 ? argv[1] : "/dev/neuron0";
	const __u64 slot_size = sizeof(struct tensors);
	struct drm_vneuron_program_load program = {
		.instructions = (uintptr_t)&layer,
		.instruction_count = 1,
		.slot_sizes = (uintptr_t)&slot_size,
		.slot_count = 1,
	};
	struct drm_vneuron_queue_create queue = { .entries = 1, .bindings = 1 };
	struct drm_vneuron_buffer_pin pin = { .size = VNEURON_HUGEPAGE_SIZE };
	struct tensors *tensors;
	void *rings;

	fd = open(node, O_RDWR);
	if (fd < 0)
		err(1, "cannot open %s", node);
	CALL(CLAIM, &(struct drm_vneuron_claim){ .cores = 1 });

	tensors = map(pin.size, MAP_ANONYMOUS | MAP_HUGETLB, -1, 0, "a hugepage");
	pin.address = (uintptr_t)tensors;
	CALL(BUFFER_PIN, &pin);
	CALL(PROGRAM_LOAD, &program);
	CALL(QUEUE_CREATE, &queue);
	rings = map(queue.mmap_size, 0, fd, (off_t)queue.mmap_offset, "the rings");

	*tensors =
		(struct tensors){ { 1, 2, 3 }, { { 1, -1 }, { 10, -1 }, { 100, -1 } }, { 9, 9 } };
	if (execute(&queue, rings, program.handle, pin.handle) != VNEURON_STATUS_OK)
		errx(1, "the execution failed");
	printf("y = [%g, %g]\n", tensors->y[0], tensors->y[1]);
	if (tensors->y[0] != 321 || tensors->y[1] != 0)
		errx(1, "that should be [321, 0]");

	CALL(RESET, &(struct drm_vneuron_reset){ .cores = 1 });
	if (execute(&queue, rings, program.handle, pin.handle) != VNEURON_STATUS_RESET)
		errx(1, "the program outlived a reset");
	puts("after a reset, the program must be loaded again");
	return 0; /* Exit gives everything back. */
}
