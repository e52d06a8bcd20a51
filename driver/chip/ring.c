// SPDX-License-Identifier: MIT
#include "chip/ring.h"

static bool is_ring_size(u32 size, u32 limit)
{
	return is_power_of_2(size) && size <= limit;
}

int vn_ring_lay_out(struct drm_vneuron_queue_create *layout)
{
	if (!is_ring_size(layout->entries, VNEURON_MAX_QUEUE_ENTRIES) ||
	    !is_ring_size(layout->bindings, VNEURON_MAX_QUEUE_BINDINGS))
		return -EINVAL;

	layout->sq_offset = sizeof(struct drm_vneuron_rings);
	layout->cq_offset = layout->sq_offset +
			    layout->entries * sizeof(struct drm_vneuron_submission);
	layout->bindings_offset = layout->cq_offset +
				  layout->entries * sizeof(struct drm_vneuron_completion);
	layout->mmap_size = layout->bindings_offset +
			    layout->bindings * sizeof(struct drm_vneuron_binding);
	return 0;
}

void vn_ring_init(struct vn_ring *ring, void *memory, const struct drm_vneuron_queue_create *layout)
{
	*ring = (struct vn_ring){
		.shared = memory,
		.submissions = memory + layout->sq_offset,
		.completions = memory + layout->cq_offset,
		.bindings = memory + layout->bindings_offset,
		.entries = layout->entries,
		.binding_count = layout->bindings,
	};
	vn_ring_sleep(ring);
}

/*
 * The client's counts are only ever compared, never used as an index or a length:
 * the worst that a wild one does is to run stale entries of its own.
 */
bool vn_ring_is_ready(const struct vn_ring *ring)
{
	u32 completed = READ_ONCE(ring->completed);

	/* These pair with the client's release stores, after filling and after reading an entry. */
	return smp_load_acquire(&ring->shared->sq_tail) != completed &&
	       completed - smp_load_acquire(&ring->shared->cq_head) < ring->entries;
}

bool vn_ring_has_completions(const struct vn_ring *ring)
{
	return READ_ONCE(ring->shared->cq_head) != smp_load_acquire(&ring->completed);
}

struct drm_vneuron_submission vn_ring_read_submission(const struct vn_ring *ring)
{
	const struct drm_vneuron_submission *entry =
		&ring->submissions[ring->completed & (ring->entries - 1)];

	return (struct drm_vneuron_submission){
		.user_data = READ_ONCE(entry->user_data),
		.program = READ_ONCE(entry->program),
		.first_binding = READ_ONCE(entry->first_binding),
		.timeout_ms = READ_ONCE(entry->timeout_ms),
		.flags = READ_ONCE(entry->flags),
		.pad = READ_ONCE(entry->pad),
	};
}

struct drm_vneuron_binding vn_ring_read_binding(const struct vn_ring *ring, u32 index)
{
	const struct drm_vneuron_binding *entry =
		&ring->bindings[index & (ring->binding_count - 1)];

	return (struct drm_vneuron_binding){
		.buffer = READ_ONCE(entry->buffer),
		.pad = READ_ONCE(entry->pad),
		.offset = READ_ONCE(entry->offset),
	};
}

void vn_ring_consume(struct vn_ring *ring)
{
	/* Pairs with the client's acquire load, before it reuses the entry and its bindings. */
	smp_store_release(&ring->shared->sq_head, ring->completed + 1);
}

void vn_ring_complete(struct vn_ring *ring, const struct drm_vneuron_completion *completion)
{
	u32 completed = ring->completed;

	ring->completions[completed & (ring->entries - 1)] = *completion;
	/* Pairs with the client's acquire load; it publishes the outputs too. */
	smp_store_release(&ring->shared->cq_tail, completed + 1);
	/* Second, so that whoever returns from a wait finds the completion in the ring. */
	smp_store_release(&ring->completed, completed + 1);
}

void vn_ring_sleep(struct vn_ring *ring)
{
	WRITE_ONCE(ring->shared->flags, VNEURON_RING_NEED_DOORBELL);
}

bool vn_ring_try_sleep(struct vn_ring *ring)
{
	vn_ring_sleep(ring);
	/* Pairs with the client's barrier between storing sq_tail and loading the flags. */
	smp_mb();
	if (!vn_ring_is_ready(ring))
		return true;
	vn_ring_wake(ring);
	return false;
}

void vn_ring_wake(struct vn_ring *ring)
{
	WRITE_ONCE(ring->shared->flags, 0);
}
