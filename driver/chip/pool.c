// SPDX-License-Identifier: MIT
#include "chip/pool.h"

/* How often a core's clock is written to. All of its threads read that cache line. */
#define LAP_NS 1000000

void vn_pool_init(struct vn_pool *pool, const struct vn_kernels *kernels, u32 size)
{
	*pool = (struct vn_pool){ .kernels = kernels, .size = size };
	mutex_init(&pool->setup_lock);
	mutex_init(&pool->lock);
	INIT_LIST_HEAD(&pool->awake);
	INIT_LIST_HEAD(&pool->stalled);
	INIT_LIST_HEAD(&pool->spare);
	vn_waitqueue_init(&pool->sleepers);
	vn_waitqueue_init(&pool->ticks);
	vn_waitqueue_init(&pool->departures);
}

void vn_pool_fini(struct vn_pool *pool)
{
	mutex_destroy(&pool->lock);
	mutex_destroy(&pool->setup_lock);
}

void vn_pool_call_threads(struct vn_pool *pool, u64 wanted)
{
	lockdep_assert_held(&pool->lock);
	for (; wanted && pool->calls < pool->spare_count; wanted--) {
		WRITE_ONCE(pool->calls, pool->calls + 1);
		vn_wake_one(&pool->sleepers);
	}
}

void vn_pool_offer(struct vn_pool *pool, const struct vn_turn *turn, u64 tiles)
{
	u32 attendants = READ_ONCE(turn->attendants);

	/* A stale answer costs only help: the caller goes on with the step itself. */
	if (tiles <= attendants || READ_ONCE(pool->calls) >= READ_ONCE(pool->spare_count))
		return;
	mutex_lock(&pool->lock);
	vn_pool_call_threads(pool, tiles - attendants);
	mutex_unlock(&pool->lock);
}

/*
 * Nothing tells a process that it was stopped. But attendants look at the clock after
 * every section, so it goes by laps, and one that is far too long is cut short.
 * An attendant that is overtaken here reads too little, which ends no job.
 */
u64 vn_pool_clock(struct vn_turn *turn, u64 host_ns)
{
	/* Before the lap. Pairs with the cmpxchg(), or one lap could be counted twice. */
	u64 clock = atomic64_read_acquire(&turn->clock_ns);
	u64 lap = READ_ONCE(turn->lap_ns);
	/* That sum changes only while there is no attendant to read it. */
	u64 now = host_ns - turn->unattended_ns;
	s64 gap = clamp_t(s64, now - lap, 0, VN_LONGEST_GAP_NS);

	if (gap >= LAP_NS && cmpxchg(&turn->lap_ns, lap, now) == lap)
		return atomic64_add_return(gap, &turn->clock_ns);
	return clock + gap;
}
