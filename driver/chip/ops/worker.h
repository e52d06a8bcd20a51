/* SPDX-License-Identifier: MIT */
/*
 * What a thread needs to compute tiles, and the FPU sections that it does so in.
 *
 * A section cannot be preempted in the kernel, so it is bounded by work. Code that computes a tile
 * pays for each piece with vn_spend() before it does it, in cautious nanoseconds; when the budget
 * is gone, the worker leaves the section, yields the CPU and asks whether to go on.
 */
#ifndef VN_WORKER_H
#define VN_WORKER_H

#include "chip/kernels/kernels.h"

#define VN_SECTION_NS 100000
/* No piece may cost more. One that costs more than a section has a section to itself. */
#define VN_DEAREST_NS (2L * VN_SECTION_NS)
#define VN_SCRATCH_SIZE (1U << 20)
/* Reaching for memory that may be anywhere, and so in no cache and no TLB. */
#define VN_MISS_NS 80

/* One thread's place at the chip. */
struct vn_worker {
	const struct vn_kernels *kernels;
	u32 index; /* in the pool */
	/* Aligned to a cache line. It holds other clients' leftovers, so none may be read unwritten. */
	void *scratch;
	u8 *const *slots;		  /* where each slot of the running program starts */
	bool (*must_stop)(void *context); /* optional; asked between sections */
	void *context;
	long budget; /* what is left of this section */
	struct vn_fpu fpu;
	u32 cache_size; /* see vn_cache_size() */
};

void vn_section_begin(struct vn_worker *worker);
void vn_section_end(struct vn_worker *worker);
bool vn_section_renew(struct vn_worker *worker);

/* Returns false if the tile must be abandoned. @ns is at most VN_DEAREST_NS. */
static inline bool vn_spend(struct vn_worker *worker, long ns)
{
	if (unlikely(ns > worker->budget) && !vn_section_renew(worker))
		return false;
	worker->budget -= ns;
	return true;
}

/* The cost of reading or writing @count elements, @stride apart. */
static inline long vn_access_ns(long stride, u32 count)
{
	if (stride >= -1 && stride <= 1)
		return VN_MISS_NS + count / 2;
	return (long)count * VN_MISS_NS;
}

/* The element of @operand that lies @elements from its first. */
static inline void *vn_element(const struct vn_worker *worker,
			       const struct vneuron_operand *operand, long elements)
{
	return worker->slots[operand->slot] + operand->offset +
	       elements * (long)vneuron_dtype_size(operand->dtype);
}

static inline void *vn_optional_element(const struct vn_worker *worker,
					const struct vneuron_operand *operand, long elements)
{
	return operand->dtype ? vn_element(worker, operand, elements) : NULL;
}

/* The element of @operand, if it is present, whose first @axes indices are these and the rest 0. */
static inline void *vn_element_at(const struct vn_worker *worker,
				  const struct vneuron_operand *operand, const u32 *index, u32 axes)
{
	long elements = 0;

	for (u32 axis = 0; axis < axes; axis++)
		elements += (long)index[axis] * operand->stride[axis];
	return vn_optional_element(worker, operand, elements);
}

/* The best kernels that this CPU runs, up to the set named @limit; NULL for an unknown name. */
const struct vn_kernels *vn_kernels_select(const char *limit);

#endif
