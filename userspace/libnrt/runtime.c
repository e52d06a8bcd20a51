// SPDX-License-Identifier: MIT
#include "libnrt/runtime.h"

#include <pthread.h>

#include "common/atomic.h"
#include "libnrt/model.h"

enum state {
	UNINITIALIZED,
	OPEN,
	CLOSED,
	FORKED_CHILD,
};

/* Guards @current and changes of @state. It favours writers, or busy threads could stall a close. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct rt_runtime current;
static enum state state;

NRT_STATUS rt_check(void)
{
	switch (READ_ONCE(state)) {
	case OPEN:
		return NRT_SUCCESS;
	case UNINITIALIZED:
		return vn_fail(NRT_UNINITIALIZED,
			       "the runtime is not initialised; call nrt_init() first");
	case CLOSED:
		return vn_fail(NRT_CLOSED, "the runtime has been closed; call nrt_init() again");
	default:
		return vn_fail(
			NRT_FAILURE,
			"this process was forked after nrt_init() (NRT_STATE_CHILD), and the "
			"cores are its parent's; fork first, or start workers with spawn");
	}
}

bool rt_is_forked_child(void)
{
	return READ_ONCE(state) == FORKED_CHILD;
}

NRT_STATUS rt_enter(const struct rt_runtime **runtime)
{
	NRT_STATUS status;

	/* A thread that the child lacks may have held the lock. */
	if (rt_is_forked_child())
		return rt_check();
	pthread_rwlock_rdlock(&lock);
	status = rt_check();
	if (status)
		rt_leave();
	*runtime = &current;
	return status;
}

void rt_leave(void)
{
	pthread_rwlock_unlock(&lock);
}

static void disown_in_child(void)
{
	if (state == OPEN)
		state = FORKED_CHILD;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

static int claim_cores(struct rt_runtime *runtime)
{
	runtime->core_count = vneuron_core_count(runtime->machine);
	return vneuron_claim_free(runtime->machine, runtime->core_count, &runtime->first_core);
}

/* The statuses that speak of a model or an execution would mislead here. */
static NRT_STATUS open_status(int err)
{
	NRT_STATUS status = rt_status(err);

	return status == NRT_INVALID || status == NRT_RESOURCE ? status : NRT_FAILURE;
}

static NRT_STATUS open_runtime(void)
{
	struct rt_runtime runtime = { .epoch = current.epoch + 1 };
	NRT_STATUS status;
	int err;

	if (state == OPEN)
		return vn_fail(NRT_FAILURE,
			       "the runtime is initialised already; call nrt_close() first");
	err = vneuron_open(&runtime.machine) ?: claim_cores(&runtime);
	if (err) {
		status = open_status(err);
		vneuron_close(runtime.machine);
		return status;
	}
	current = runtime;
	WRITE_ONCE(state, OPEN);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_init(nrt_framework_type_t framework, const char *fw_version, const char *fal_version)
{
	NRT_STATUS status;

	if (rt_is_forked_child())
		return rt_report(rt_check());
	pthread_rwlock_wrlock(&lock);
	status = open_runtime();
	pthread_rwlock_unlock(&lock);
	return rt_report(status);
}

void nrt_close(void)
{
	if (rt_is_forked_child())
		return;
	pthread_rwlock_wrlock(&lock);
	if (state == OPEN) {
		WRITE_ONCE(state, CLOSED);
		rt_unload_all();
		vneuron_close(current.machine);
		current.machine = NULL;
	}
	pthread_rwlock_unlock(&lock);
}
