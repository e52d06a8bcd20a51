/* SPDX-License-Identifier: MIT */
/* What the libnrt tests share. Each test is a process of its own, on either backend. */
#ifndef NRT_TEST_HARNESS_H
#define NRT_TEST_HARNESS_H

#include <check.h>
#include <nrt/nrt_async.h>
#include <nrt/nrt_experimental.h>

#include "libvneuron/vneuron.h"
#include "models.h"

/* Loop tests take each nrt_tensor_placement_t as their index. */
#define PLACEMENTS 3

#define OK(call) ck_assert_msg((call) == NRT_SUCCESS, "%s: %s", #call, take_log())

/* The call gives @status, and logs one line that holds @words. */
#define FAILS(call, status, words)                                                            \
	do {                                                                                  \
		ck_assert_int_eq(call, status);                                               \
		ck_assert_msg(is_one_line_with(peek_log(), words), "logged: %s", peek_log()); \
		take_log();                                                                   \
	} while (0)

/* What has been logged since the last take_log(). */
const char *peek_log(void);
const char *take_log(void);
bool is_one_line_with(const char *text, const char *words);

/* Its tests fail if they leave a logged line unread. */
TCase *add_case(Suite *suite, const char *name, bool initialised);
NRT_STATUS init(void);

/* The runtime's devices, as another client sees them. */
struct vneuron *observer(void);
void close_observer(void);
struct drm_vneuron_device_info device_info(unsigned int device);
u64 device_memory_used(void);
/* These number cores over the machine. The first has a bit for each of the lowest 64. */
u64 claimed_cores(void);
struct drm_vneuron_counters counters_of(unsigned int core);

void inject_on(unsigned int core, struct drm_vneuron_fault_rule rule);
void await(nrta_seq_t sequence);

/* Frees @file. */
nrt_model_t *load(struct vn_blob file, int core);

/* The tensors and sets of one call of subtraction_model(). */
struct call {
	nrt_tensor_t *a, *b, *difference;
	nrt_tensor_set_t *inputs, *outputs;
};

struct call call_new(nrt_tensor_placement_t placement, int core);
void call_free(struct call *call);
/* Runs on inputs made from @seed. A wrong answer gives NRT_EXEC_COMPLETED_WITH_ERR. */
NRT_STATUS call_run(const struct call *call, nrt_model_t *model, int seed);

void add_abi_tests(Suite *suite);
void add_async_tests(Suite *suite);
void add_rank_tests(Suite *suite);
void add_sendrecv_tests(Suite *suite);
void add_core_list_tests(Suite *suite);
void add_execute_tests(Suite *suite);
void add_fault_tests(Suite *suite);
void add_model_tests(Suite *suite);
void add_profile_tests(Suite *suite);
void add_runtime_tests(Suite *suite);
void add_settings_tests(Suite *suite);
void add_tensor_tests(Suite *suite);
void add_trace_tests(Suite *suite);

#endif
