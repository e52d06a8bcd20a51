// SPDX-License-Identifier: MIT
/* What waiting costs, by counts that do not depend on the machine's speed. */
#include <pthread.h>
#include <sys/resource.h>

#include "common/atomic.h"
#include "faults.h"

#define THREADS 64
#define PAUSE_MS 2

static atomic64_t sleeps, failures;

static long sleeps_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void *wait_for_one(void *job)
{
	long before = sleeps_so_far();

	if (vneuron_wait(job, VNEURON_FOREVER, NULL))
		atomic64_add(1, &failures);
	atomic64_add(sleeps_so_far() - before, &sleeps);
	return NULL;
}

/* Each job pauses, so that all the waiters are asleep at each completion. */
START_TEST(a_completion_wakes_only_its_own_waiter)
{
	pthread_t threads[THREADS];

	inject(SLOW, .delay_ms = 500);
	inject(SLOW, .delay_ms = PAUSE_MS, .trigger = VNEURON_TRIGGER_CHANCE,
	       .chance = VNEURON_CERTAIN);
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_create(&threads[i], NULL, wait_for_one, submit(&victim)));
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_join(threads[i], NULL));
	assert_ok(atomic64_read(&failures));
	/* One each, and some for locks. Were all woken each time, it would be THREADS / 2 each. */
	ck_assert_int_le(atomic64_read(&sleeps), THREADS * THREADS / 8);
}
END_TEST

TCase *waiting_case(void)
{
	TCase *tests = faults_case("waiting");

	tcase_add_test(tests, a_completion_wakes_only_its_own_waiter);
	return tests;
}
