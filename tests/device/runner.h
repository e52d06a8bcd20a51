/* SPDX-License-Identifier: MIT */
/* Running the test cases, and other processes within a test. */
#ifndef TEST_RUNNER_H
#define TEST_RUNNER_H

#include <check.h>
#include <sys/types.h>

#include "common/util.h"

/* Several devices, so that the tests can cross from one to another. */
#define PROFILE "inf1.6xlarge"
#define DEVICES 4
#define CORES 4 /* of each */
#define ALL_CORES (BIT(CORES) - 1)

#define assert_ok(result) ck_assert_int_eq(result, 0)

TCase *bus_errors_case(void);
TCase *claims_case(void);
TCase *damage_case(void);
TCase *eviction_case(void);
TCase *fault_kinds_case(void);
TCase *fault_rules_case(void);
TCase *holders_case(void);
TCase *inference_case(void);
TCase *interruptions_case(void);
TCase *isolation_case(void);
TCase *kills_case(void);
TCase *lifetimes_case(void);
TCase *limits_case(void);
TCase *looks_case(void);
TCase *memory_case(void);
TCase *messages_case(void);
TCase *queries_case(void);
TCase *rings_case(void);
TCase *shortage_case(void);
TCase *statuses_case(void);
TCase *stops_case(void);
TCase *tenancies_case(void);
TCase *tensors_case(void);
TCase *traces_case(void);
TCase *unplug_case(void);
TCase *waiting_case(void);
TCase *plans_case(void);
TCase *endings_case(void);

/* Returns the exit status for main(). */
int run_suite(const char *name, TCase *const *cases, size_t count);
/* The embedded backend's, while a suite runs. */
const char *state_file(void);

/* fork(), for a test that may have loaded a model. */
pid_t fork_child(void);
/* Runs @function in a forked child, which must pass its assertions. */
void run_in_child(void (*function)(void));
/* Likewise, but the child then stays, with all that it holds, until kill_child(). */
pid_t start_child(void (*function)(void));
void kill_child(pid_t child);
/* As a message names it. The next call overwrites it. */
const char *pid_text(pid_t pid);

/* 0 where there is no pool. */
u64 free_hugepages(void);

/* Check's limit on the whole test ends a wait that would never end. */
#define await(condition)     \
	while (!(condition)) \
	pause_briefly()
void pause_briefly(void);

#endif
