// SPDX-License-Identifier: MIT
/*
 * The rule that no work is stranded: a queue that is awake has an attendant, or
 * some thread holds a worker or has been called. Every thread that gives up its
 * worker restores that rule, in return_worker().
 */
#include "chip/scheduler.h"

#include "chip/job.h"
#include "chip/watchdog.h"

/* How long a thread stays with one queue while others are awake. */
#define SLICE_NS 250000
/* A stalled job is polled, since the reset that ends it may come from another process. */
#define TICK_NS 5000000
/* A tile that takes so long has a deputy called for each queue that has waited as long. */
#define PATIENCE_NS 20000000

struct vn_pool_member {
	struct vn_thread thread;
	struct list_head spare_link;
	struct vn_memory scratch;
	struct vn_worker worker;
};

static void set_asleep(struct vn_queue *queue)
{
	struct vn_turn *turn = &queue->turn;

	lockdep_assert_held(&queue->pool->lock);
	if (!turn->count)
		return;
	list_del_init(&turn->link);
	WRITE_ONCE(*turn->count, *turn->count - 1);
	turn->count = NULL;
}

static void move_to(struct vn_queue *queue, struct list_head *list, u32 *count)
{
	if (queue->turn.count == count)
		return;
	set_asleep(queue);
	list_add_tail(&queue->turn.link, list);
	WRITE_ONCE(*count, *count + 1);
	queue->turn.count = count;
}

static void set_awake(struct vn_queue *queue)
{
	struct vn_pool *pool = queue->pool;

	lockdep_assert_held(&pool->lock);
	queue->turn.last_work_ns = 0;
	vn_ring_wake(&queue->ring);
	move_to(queue, &pool->awake, &pool->awake_count);
}

/* Takes an unattended queue off the awake list. Returns false if it has work instead. */
static bool settle(struct vn_queue *queue)
{
	struct vn_pool *pool = queue->pool;

	if (queue->job.stalled) {
		move_to(queue, &pool->stalled, &pool->stalled_count);
		vn_wake_all(&pool->ticks);
		return true;
	}
	if (queue->job.running || !vn_ring_try_sleep(&queue->ring))
		return false;
	set_asleep(queue);
	return true;
}

static struct vn_pool_member *take_worker(struct vn_pool *pool)
{
	struct vn_pool_member *member;

	lockdep_assert_held(&pool->lock);
	if (!pool->spare_count)
		return NULL;
	member = list_first_entry(&pool->spare, struct vn_pool_member, spare_link);
	list_del_init(&member->spare_link);
	WRITE_ONCE(pool->spare_count, pool->spare_count - 1);
	WRITE_ONCE(pool->calls, min(pool->calls, pool->spare_count));
	return member;
}

static void return_worker(struct vn_pool *pool, struct vn_pool_member *member)
{
	struct vn_queue *queue, *next;
	u32 stranded = 0;

	lockdep_assert_held(&pool->lock);
	/* At the head, where the next taker finds its scratch still in the cache. */
	list_add(&member->spare_link, &pool->spare);
	WRITE_ONCE(pool->spare_count, pool->spare_count + 1);
	list_for_each_entry_safe(queue, next, &pool->awake, turn.link)
		if (!queue->turn.attendants && !settle(queue))
			stranded++;
	vn_pool_call_threads(pool, stranded);
	if (pool->closing)
		vn_wake_all(&pool->departures);
}

/* One thread's stay in the pool. */
struct shift {
	struct vn_worker *worker;
	struct vn_queue *queue;	    /* that it attends */
	const struct vn_goal *goal; /* NULL for the pool's own threads */
	u64 now;
	u64 last_work_ns;
	bool fruitless; /* its last turn ended for want of work */
	u64 overrun_ns; /* the length of that turn's last piece, if more than a slice */
};

/* The next in order, but for those that owe time. They get only a thread that would idle. */
static struct vn_queue *choose_queue(struct vn_pool *pool, const struct shift *shift)
{
	struct vn_queue *best = list_first_entry(&pool->awake, struct vn_queue, turn.link);
	struct vn_queue *queue, *next;

	list_for_each_entry_safe(queue, next, &pool->awake, turn.link) {
		if (shift->fruitless || best->turn.repaid_ns <= shift->now)
			break;
		if (queue->turn.repaid_ns < best->turn.repaid_ns)
			best = queue;
	}
	return best;
}

static void start_attending(struct vn_queue *queue, u64 now)
{
	lockdep_assert_held(&queue->pool->lock);
	if (!queue->turn.attendants && !queue->job.stalled)
		queue->turn.unattended_ns += now - queue->turn.unattended_since_ns;
	queue->turn.last_work_ns = queue->turn.last_work_ns ?: now;
	WRITE_ONCE(queue->turn.attendants, queue->turn.attendants + 1);
}

/*
 * A tile cannot be set aside, and the deepest outlast a thousand slices. So a queue
 * that overruns stands back until each of the others could have had as long.
 */
static void charge_overrun(struct vn_queue *queue, u64 overrun_ns, u64 now)
{
	struct vn_pool *pool = queue->pool;

	lockdep_assert_held(&pool->lock);
	if (overrun_ns && pool->awake_count > 1)
		queue->turn.repaid_ns = max(queue->turn.repaid_ns, now) +
					overrun_ns * (pool->awake_count - 1) / pool->size;
}

/* The shift's time is from before the wait for the lock, and so another's may be later. */
static void stop_attending(const struct shift *shift, bool worked)
{
	struct vn_queue *queue = shift->queue;
	struct vn_turn *turn = &queue->turn;

	lockdep_assert_held(&queue->pool->lock);
	if (worked || !turn->last_work_ns)
		turn->last_work_ns = max(turn->last_work_ns, shift->now);
	charge_overrun(queue, shift->overrun_ns, shift->now);
	turn->unattended_since_ns = max(turn->unattended_since_ns, shift->now);
	WRITE_ONCE(turn->attendants, turn->attendants - 1);
	if (!turn->attendants && turn->stopped)
		vn_wake_all(&queue->pool->departures);
	else if (!turn->attendants && shift->now > turn->last_work_ns + VN_SPIN_NS)
		settle(queue);
}

static bool shift_is_over(const struct shift *shift)
{
	const struct vn_goal *goal = shift->goal;

	if (goal && (goal->is_met(goal) || shift->now >= goal->deadline_ns))
		return true;
	return shift->now - shift->last_work_ns > VN_SPIN_NS;
}

static void call_deputies(struct vn_pool *pool);

static bool between_sections(void *context)
{
	const struct shift *shift = context;
	u64 now = ktime_get_ns();

	if (now - shift->now > PATIENCE_NS && READ_ONCE(shift->queue->pool->awake_count) > 1)
		call_deputies(shift->queue->pool);
	return vn_watchdog_objects(shift->queue, now);
}

/* Works on the shift's queue for one turn. Returns whether there was anything to do. */
static bool take_turn(struct shift *shift)
{
	struct vn_queue *queue = shift->queue;
	u64 slice_end = shift->now + SLICE_NS;
	bool worked = false, working;

	shift->worker->must_stop = between_sections;
	shift->worker->context = shift;
	do {
		u64 began = shift->now;

		working = vn_job_work(queue, shift->worker, shift->now);
		if (!working)
			cpu_relax();
		cond_resched();
		shift->now = ktime_get_ns();
		if (working)
			shift->last_work_ns = shift->now;
		shift->fruitless = !working;
		shift->overrun_ns = working && shift->now - began > SLICE_NS ? shift->now - began :
									       0;
		worked |= working;
		if (READ_ONCE(queue->pool->awake_count) > 1 && (!working || shift->now > slice_end))
			break;
	} while (!READ_ONCE(queue->turn.stopped) && !shift_is_over(shift));
	return worked;
}

/* The pool's threads are deep in tiles. This one serves a single queue, until one of them comes. */
static void deputy_thread(void *data)
{
	struct vn_queue *queue = data;
	struct vn_pool *pool = queue->pool;
	struct vn_worker worker = { pool->kernels, .scratch = queue->turn.deputy_scratch.data,
				    .cache_size = vn_cache_size() };
	struct shift shift = { &worker, queue, .now = ktime_get_ns() };
	bool worked = false;

	shift.last_work_ns = shift.now;
	while (READ_ONCE(queue->turn.attendants) == 1 && !READ_ONCE(queue->turn.stopped) &&
	       !shift_is_over(&shift))
		worked |= take_turn(&shift);
	vn_memory_free(&queue->turn.deputy_scratch);
	mutex_lock(&pool->lock);
	stop_attending(&shift, worked);
	vn_pool_call_threads(pool, 1);
	mutex_unlock(&pool->lock);
}

/* Once the queue has no attendant. */
static void dismiss_deputy(struct vn_turn *turn)
{
	if (turn->has_deputy)
		vn_thread_join(&turn->deputy);
	turn->has_deputy = false;
}

/* Without memory or a thread, the queue waits for as long again. */
static void call_deputy(struct vn_queue *queue, u64 now)
{
	struct vn_turn *turn = &queue->turn;

	dismiss_deputy(turn);
	start_attending(queue, now);
	if (!vn_memory_alloc(&turn->deputy_scratch, VN_SCRATCH_SIZE)) {
		turn->has_deputy = !vn_thread_start(&turn->deputy, deputy_thread, queue,
						    queue->pool->size + 1);
		if (turn->has_deputy)
			return;
		vn_memory_free(&turn->deputy_scratch);
	}
	stop_attending(&(struct shift){ .queue = queue, .now = now }, false);
}

static void call_deputies(struct vn_pool *pool)
{
	struct vn_queue *queue, *next;
	u64 now;

	mutex_lock(&pool->lock);
	now = ktime_get_ns();
	list_for_each_entry_safe(queue, next, &pool->awake, turn.link)
		if (!queue->turn.attendants && now > queue->turn.unattended_since_ns + PATIENCE_NS)
			call_deputy(queue, now);
	mutex_unlock(&pool->lock);
}

/* Called with the pool's lock held, which it drops for each turn. Returns false if no worker is spare. */
static bool serve(struct vn_pool *pool, const struct vn_goal *goal)
{
	struct vn_pool_member *member = take_worker(pool);
	struct shift shift = { .goal = goal };

	if (!member)
		return false;
	shift.worker = &member->worker;
	for (bool over = false; !over && pool->awake_count; over = shift_is_over(&shift)) {
		bool worked;

		shift.now = ktime_get_ns();
		shift.last_work_ns = shift.last_work_ns ?: shift.now;
		shift.queue = choose_queue(pool, &shift);
		list_move_tail(&shift.queue->turn.link, &pool->awake);
		start_attending(shift.queue, shift.now);
		mutex_unlock(&pool->lock);
		worked = take_turn(&shift);
		mutex_lock(&pool->lock);
		stop_attending(&shift, worked);
	}
	return_worker(pool, member);
	return true;
}

static void pool_thread(void *data)
{
	struct vn_pool *pool = data;

	while (!READ_ONCE(pool->closing)) {
		vn_wait_idle(&pool->sleepers, READ_ONCE(pool->calls) || READ_ONCE(pool->closing));
		mutex_lock(&pool->lock);
		if (pool->calls) {
			WRITE_ONCE(pool->calls, pool->calls - 1);
			serve(pool, NULL);
		}
		mutex_unlock(&pool->lock);
	}
}

static void ticker_thread(void *data)
{
	struct vn_pool *pool = data;

	while (!READ_ONCE(pool->closing)) {
		u64 tick_ns;

		vn_wait_idle(&pool->ticks,
			     READ_ONCE(pool->stalled_count) || READ_ONCE(pool->closing));
		tick_ns = ktime_get_ns() + TICK_NS;
		(void)vn_wait_until(&pool->ticks, READ_ONCE(pool->closing), tick_ns);

		mutex_lock(&pool->lock);
		vn_pool_call_threads(pool, pool->stalled_count > 0);
		while (pool->stalled_count)
			set_awake(list_first_entry(&pool->stalled, struct vn_queue, turn.link));
		mutex_unlock(&pool->lock);
	}
}

void vn_scheduler_wake(struct vn_queue *queue)
{
	struct vn_pool *pool = queue->pool;

	mutex_lock(&pool->lock);
	if (!queue->turn.stopped) {
		set_awake(queue);
		vn_pool_call_threads(pool, !queue->turn.attendants);
	}
	mutex_unlock(&pool->lock);
}

bool vn_scheduler_help(struct vn_queue *queue, const struct vn_goal *goal)
{
	struct vn_pool *pool = queue->pool;
	bool helped = false;

	if (!VN_WAITERS_COMPUTE) {
		vn_scheduler_wake(queue);
		return false;
	}
	mutex_lock(&pool->lock);
	if (!queue->turn.stopped) {
		set_awake(queue);
		helped = serve(pool, goal);
	}
	mutex_unlock(&pool->lock);
	return helped;
}

/* Stops the ticker and the first @count members. */
static void stop_members(struct vn_pool *pool, u32 count)
{
	lockdep_assert_held(&pool->setup_lock);
	mutex_lock(&pool->lock);
	WRITE_ONCE(pool->closing, true);
	mutex_unlock(&pool->lock);
	vn_wake_all(&pool->sleepers);
	vn_wake_all(&pool->ticks);
	vn_thread_join(&pool->ticker);
	for (u32 i = 0; i < count; i++)
		vn_thread_join(&pool->members[i].thread);
	/* A waiter whose queue has just been destroyed may still hold a worker. */
	vn_wait(&pool->departures, READ_ONCE(pool->spare_count) == count);

	mutex_lock(&pool->lock);
	while (take_worker(pool))
		;
	WRITE_ONCE(pool->closing, false);
	mutex_unlock(&pool->lock);

	for (u32 i = 0; i < count; i++)
		vn_memory_free(&pool->members[i].scratch);
	vn_free(pool->members);
	pool->members = NULL;
}

static int start_member(struct vn_pool *pool, u32 index)
{
	struct vn_pool_member *member = &pool->members[index];
	int err = vn_memory_alloc(&member->scratch, VN_SCRATCH_SIZE);

	if (err)
		return err;
	member->worker.kernels = pool->kernels;
	member->worker.cache_size = vn_cache_size();
	member->worker.index = index;
	member->worker.scratch = member->scratch.data;
	err = vn_thread_start(&member->thread, pool_thread, pool, index);
	if (err) {
		vn_memory_free(&member->scratch);
		return err;
	}
	mutex_lock(&pool->lock);
	return_worker(pool, member);
	mutex_unlock(&pool->lock);
	return 0;
}

static int start_members(struct vn_pool *pool)
{
	int err;

	lockdep_assert_held(&pool->setup_lock);
	pool->members = vn_alloc(pool->size * sizeof(*pool->members));
	if (!pool->members)
		return -ENOMEM;
	err = vn_thread_start(&pool->ticker, ticker_thread, pool, pool->size);
	if (err) {
		vn_free(pool->members);
		return err;
	}

	for (u32 i = 0; i < pool->size; i++) {
		err = start_member(pool, i);
		if (err) {
			stop_members(pool, i);
			return err;
		}
	}
	return 0;
}

int vn_scheduler_join(struct vn_queue *queue)
{
	struct vn_pool *pool = queue->pool;
	int err = 0;

	INIT_LIST_HEAD(&queue->turn.link);
	queue->turn.unattended_since_ns = ktime_get_ns();

	mutex_lock(&pool->setup_lock);
	if (!pool->queue_count)
		err = start_members(pool);
	if (!err)
		pool->queue_count++;
	mutex_unlock(&pool->setup_lock);
	return err;
}

void vn_scheduler_leave(struct vn_queue *queue)
{
	struct vn_pool *pool = queue->pool;

	mutex_lock(&pool->lock);
	WRITE_ONCE(queue->turn.stopped, true);
	set_asleep(queue);
	while (queue->turn.attendants) {
		mutex_unlock(&pool->lock);
		vn_wait(&pool->departures, !READ_ONCE(queue->turn.attendants));
		mutex_lock(&pool->lock);
	}
	mutex_unlock(&pool->lock);
	dismiss_deputy(&queue->turn);

	mutex_lock(&pool->setup_lock);
	if (!--pool->queue_count)
		stop_members(pool, pool->size);
	mutex_unlock(&pool->setup_lock);
}
