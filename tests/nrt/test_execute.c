// SPDX-License-Identifier: MIT
/* nrt_execute(), alone and in threads. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "harness.h"

#define THREADS 4
#define ROUNDS 200

START_TEST(a_model_computes_on_tensors_from_any_core)
{
	int last = (int)vneuron_core_count(observer()) - 1;
	nrt_model_t *models[] = { load(subtraction_model(), 0), load(subtraction_model(), last) };
	struct call call = call_new(_i, 0);

	for (int seed = 0; seed < 4; seed++)
		OK(call_run(&call, models[seed % 2], seed));
	call_free(&call);
}

START_TEST(tensors_must_match_the_model)
{
	nrt_model_t *model = load(subtraction_model(), 0);
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	u64 refused = counters_of(0).events[VNEURON_EVENT_BAD_INPUT];
	nrt_tensor_t *small;

	FAILS(nrt_execute(model, NULL, call.outputs), NRT_INVALID, "input set is NULL");
	FAILS(nrt_execute(model, call.inputs, NULL), NRT_INVALID, "output set is NULL");
	FAILS(nrt_execute(model, call.outputs, call.outputs), NRT_INVALID, "input 'a' is missing");
	FAILS(nrt_execute(model, call.inputs, call.inputs), NRT_INVALID,
	      "output set holds 'b', 'a'");

	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, 4, "small", &small));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "spare", small));
	OK(call_run(&call, model, 1));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "b", small));
	FAILS(call_run(&call, model, 2), NRT_INVALID, "'b' has 4 bytes, and the model needs 24");
	nrt_tensor_free(&small);
	FAILS(call_run(&call, model, 3), NRT_INVALID, "input 'b': tensor 'small' has been freed");
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "b", call.b));
	OK(call_run(&call, model, 4));
	ck_assert_uint_eq(counters_of(0).events[VNEURON_EVENT_BAD_INPUT], refused + 6);
	call_free(&call);
}

START_TEST(an_index_out_of_range_fails_that_execution_alone)
{
	static const float table[OPERAND_LENGTH] = { 10, 11, 12, 13, 14, 15 };
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrt_model_t *model = load(lookup_model(), 0);
	nrt_tensor_t *index, *value;
	float result;

	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, sizeof(s32), NULL, &index));
	OK(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, -1, sizeof(result), NULL, &value));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "table", call.a));
	OK(nrt_add_tensor_to_tensor_set(call.inputs, "index", index));
	OK(nrt_add_tensor_to_tensor_set(call.outputs, "value", value));
	OK(nrt_tensor_write(call.a, table, 0, sizeof(table)));

	OK(nrt_tensor_write(index, &(s32){ OPERAND_LENGTH }, 0, sizeof(s32)));
	FAILS(nrt_execute(model, call.inputs, call.outputs), NRT_EXEC_OOB, "out of range");
	OK(nrt_tensor_write(index, &(s32){ 4 }, 0, sizeof(s32)));
	OK(nrt_execute(model, call.inputs, call.outputs));
	OK(nrt_tensor_read(value, &result, 0, sizeof(result)));
	ck_assert_float_eq(result, 14);
	nrt_tensor_free(&index);
	nrt_tensor_free(&value);
	call_free(&call);
}

/* On the kernel backend, this reset needs root. */
START_TEST(a_reset_ends_a_model_and_the_next_load_works)
{
	struct call call = call_new(NRT_TENSOR_PLACEMENT_DEVICE, 0);
	nrt_model_t *model = load(subtraction_model(), 0);

	ck_assert_msg(!vneuron_reset_core(observer(), 0), "%s", vneuron_error());
	FAILS(call_run(&call, model, 1), NRT_HW_ERROR, "load the model again");
	OK(nrt_unload(model));
	OK(call_run(&call, load(subtraction_model(), 0), 2));
	call_free(&call);
}

struct worker {
	pthread_t thread;
	nrt_model_t *model;
	struct call call;
	int seed;
	sem_t *warm; /* posted after ROUNDS right answers, or a failure before that */
	int rounds;
	NRT_STATUS status;
};

static void *run_until_failure(void *argument)
{
	struct worker *worker = argument;

	do {
		worker->status = call_run(&worker->call, worker->model,
					  worker->seed + worker->rounds % ROUNDS);
		if (!worker->status && ++worker->rounds == ROUNDS)
			sem_post(worker->warm);
	} while (!worker->status);
	if (worker->rounds < ROUNDS)
		sem_post(worker->warm);
	return NULL;
}

/* Every thread gets its own right answers until @stop, and then @status. */
static void share_a_model(void (*stop)(nrt_model_t *model), NRT_STATUS status, int replicas)
{
	struct vn_blob file = subtraction_model();
	nrt_model_t *model;
	struct worker workers[THREADS];
	sem_t warm;

	OK(nrt_load(file.data, file.size, 0, replicas, &model));
	free(file.data);
	sem_init(&warm, 0, 0);
	for (int i = 0; i < THREADS; i++)
		workers[i] = (struct worker){
			.model = model,
			.call = call_new(i % PLACEMENTS, 0),
			.seed = i * ROUNDS,
			.warm = &warm,
		};
	for (int i = 0; i < THREADS; i++)
		ck_assert(
			!pthread_create(&workers[i].thread, NULL, run_until_failure, &workers[i]));
	for (int i = 0; i < THREADS; i++)
		sem_wait(&warm);
	stop(model);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(workers[i].thread, NULL);
		ck_assert_int_ge(workers[i].rounds, ROUNDS);
		ck_assert_int_eq(workers[i].status, status);
		call_free(&workers[i].call);
	}
	take_log();
	ck_assert_uint_eq(device_memory_used(), 0);
}

static void unload(nrt_model_t *model)
{
	ck_assert_int_eq(nrt_unload(model), NRT_SUCCESS);
}

static void close_runtime(nrt_model_t *model)
{
	nrt_close();
}

START_TEST(threads_share_a_model_until_it_is_unloaded)
{
	share_a_model(unload, NRT_INVALID_HANDLE, _i);
}

START_TEST(threads_share_a_model_until_the_runtime_is_closed)
{
	share_a_model(close_runtime, NRT_CLOSED, _i);
}

void add_execute_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "execute", true);

	tcase_add_loop_test(tests, a_model_computes_on_tensors_from_any_core, 0, PLACEMENTS);
	tcase_add_test(tests, tensors_must_match_the_model);
	tcase_add_test(tests, an_index_out_of_range_fails_that_execution_alone);
	tcase_add_test(tests, a_reset_ends_a_model_and_the_next_load_works);
	tcase_add_loop_test(tests, threads_share_a_model_until_it_is_unloaded, 1, 3);
	tcase_add_loop_test(tests, threads_share_a_model_until_the_runtime_is_closed, 1, 3);
}
