// SPDX-License-Identifier: MIT
#include "libnrt/runtime.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/atomic.h"
#include "libnrt/claim.h"
#include "libnrt/inspect.h"
#include "libnrt/model.h"
#include "libnrt/profile.h"
#include "libnrt/rank.h"
#include "libnrt/sendrecv.h"
#include "libnrt/settings.h"
#include "libnrt/units.h"

enum state {
	UNINITIALIZED,
	OPEN,
	CLOSED,
	FORKED_CHILD,
};

/*
 * Guards @current, and changes of @state and @changing. It favours writers, or busy
 * threads could stall a close.
 */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct rt_runtime current;
static enum state state;
/* While nrt_init() or nrt_close() is half done. */
static bool changing;
static bool exiting;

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
	if (state == OPEN || changing)
		state = FORKED_CHILD;
	/* A thread that the child lacks may have held the lock. */
	lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

NRT_STATUS rt_need_cores(const struct rt_runtime *runtime, NRT_STATUS status)
{
	if (runtime->cores.count)
		return NRT_SUCCESS;
	return vn_fail(status, "this process holds no cores, as NEURON_RT_VISIBLE_CORES was empty "
			       "at nrt_init(); name some there, or unset it");
}

NRT_STATUS rt_check_core(const struct rt_runtime *runtime, s64 core)
{
	if (core >= 0 && core < runtime->cores.count)
		return NRT_SUCCESS;
	return rt_need_cores(runtime, NRT_INVALID) ?:
						     vn_fail(NRT_INVALID,
							     "there is no core %lld; this process holds cores 0 to %u", core,
							     runtime->cores.count - 1);
}

NRT_STATUS rt_open_machine(struct rt_runtime *runtime)
{
	int err = vneuron_open(&runtime->machine);
	NRT_STATUS status;

	if (!err)
		err = vneuron_query(runtime->machine, 0, VNEURON_QUERY_DEVICE, &runtime->device,
				    sizeof(runtime->device), 1);
	if (err >= 0)
		return NRT_SUCCESS;
	status = rt_status(err);
	/* The statuses that speak of a model or an execution would mislead here. */
	return status == NRT_INVALID || status == NRT_RESOURCE ? status : NRT_FAILURE;
}

static NRT_STATUS read_nan_check(bool *check)
{
	static const struct vn_choice choices[] = { { "none", false }, { "critical", true }, {} };
	int critical = false;
	NRT_STATUS status = rt_read_choice("NEURON_RT_NUMERICAL_ERRORS_VERBOSITY", choices,
					   &critical);

	if (!status)
		status = rt_read_flag("NEURON_FAIL_ON_NAN", check);
	*check |= critical;
	return status;
}

static void log_cores(const struct rt_runtime *runtime)
{
	const struct vn_core_list *cores = &runtime->cores;

	rt_log(cores->count ? RT_INFO : RT_WARN, "nrt_init",
	       "holding %u of the %u cores of a virtual %s, on the %s backend", cores->count,
	       vneuron_core_count(runtime->machine), runtime->device.profile,
	       vneuron_backend(runtime->machine));
	for (unsigned int i = 0; i < cores->count; i++)
		rt_log(RT_DEBUG, "nrt_init", "core %u is the machine's core %u", i, cores->ids[i]);
}

static NRT_STATUS open_runtime(void)
{
	struct rt_runtime runtime = { .epoch = current.epoch + 1 };
	NRT_STATUS status;

	if (state == OPEN)
		return vn_fail(NRT_FAILURE,
			       "the runtime is initialised already; call nrt_close() first");
	status = rt_log_configure();
	if (!status)
		status = read_nan_check(&runtime.check_nan);
	if (!status)
		status = rt_open_machine(&runtime);
	if (!status)
		status = rt_claim(runtime.machine, &runtime.cores);
	if (!status)
		status = rt_inspect_if_enabled();
	if (status) {
		vneuron_close(runtime.machine);
		return status;
	}
	current = runtime;
	WRITE_ONCE(state, OPEN);
	log_cores(&current);
	return NRT_SUCCESS;
}

static void begin_change(void)
{
	pthread_rwlock_wrlock(&lock);
	WRITE_ONCE(changing, true);
	smp_mb();
}

static void end_change(void)
{
	smp_store_release(&changing, false);
	pthread_rwlock_unlock(&lock);
}

static void note_exit(void)
{
	exiting = true;
	/* Most programs never call nrt_close(). */
	rt_report_as("exit", rt_inspect_finish());
}

/* exit() runs such handlers before a library's destructors, and dlclose() after them. */
static void watch_for_exit(void)
{
	atexit(note_exit);
}

/*
 * After dlclose(), nobody could give the cores back. At exit they go by themselves,
 * and threads that are still at work must not find the runtime closed. An nrt_init()
 * from before main() hides the exit from us, but no dlclose() has a call under way.
 */
static __attribute__((destructor)) void close_at_unloading(void)
{
	if (exiting || pthread_rwlock_trywrlock(&lock))
		return;
	pthread_rwlock_unlock(&lock);
	if (!atomic64_read(&rt_calls_on_models))
		nrt_close();
}

NRT_STATUS nrt_init(nrt_framework_type_t framework, const char *fw_version, const char *fal_version)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	NRT_STATUS status;

	if (rt_is_forked_child())
		return rt_report(rt_check());
	pthread_once(&once, watch_for_exit);
	begin_change();
	status = open_runtime();
	end_change();
	return rt_report(status);
}

void nrt_close(void)
{
	struct rt_queues queues = SLIST_HEAD_INITIALIZER();

	begin_change();
	if (state == OPEN) {
		WRITE_ONCE(state, CLOSED);
		rt_report(rt_inspect_finish());
		rt_finish_profiles();
		rt_unload_all();
		vneuron_close(current.machine);
		current.machine = NULL;
		rt_retire_units(&queues);
		rt_retire_communicators(&queues);
		rt_forget_ranks();
		rt_log(RT_INFO, __func__, "the cores are free again");
	}
	end_change();
	/* Their requests need the lock, if only to find the runtime closed. */
	rt_destroy_queues(&queues);
}
