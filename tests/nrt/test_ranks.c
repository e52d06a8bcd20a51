// SPDX-License-Identifier: MIT
/* AWS's two ways into collectives, with threads for ranks. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/address.h"
#include "harness.h"
#include "nrt/nrt_vneuron.h"

#define RANKS 3

/* The log is the main thread's to read. */
#define GOOD(call) ck_assert_msg((call) == NRT_SUCCESS, "%s: %s", #call, nrt_vneuron_error())
#define BAD(call, status, words)                                                                 \
	ck_assert_msg((call) == (status) && strstr(nrt_vneuron_error(), words), "%s: %s", #call, \
		      nrt_vneuron_error())

static void (*play)(u32 rank);

static void *be_rank(void *context)
{
	play((uintptr_t)context);
	return NULL;
}

static void choose_port(void)
{
	struct address address;

	ck_assert_int_eq(address_parse_tcp(&address, "0"), 0);
	close(address_listen(&address));
	setenv("NEURON_RT_ROOT_COMM_ID", address_text(&address).s, 1);
}

static void run_job(void (*part)(u32 rank))
{
	pthread_t threads[RANKS];

	choose_port();
	play = part;
	for (uintptr_t rank = 0; rank < RANKS; rank++)
		ck_assert_int_eq(pthread_create(&threads[rank], NULL, be_rank, (void *)rank), 0);
	for (int rank = 0; rank < RANKS; rank++)
		pthread_join(threads[rank], NULL);
}

static nrt_model_t *load_rank(int core, u32 rank)
{
	struct vn_blob file = summed_subtraction_model();
	nrt_model_t *model;

	GOOD(nrt_load_collectives(file.data, file.size, core, -1, rank, RANKS, &model));
	free(file.data);
	return model;
}

static void execute_together(u32 rank)
{
	nrt_model_t *model = load_rank(-1, rank);
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	u32 numbers[RANKS] = {};
	float sum;

	for (int turn = 0; turn < 3; turn++) {
		GOOD(nrt_tensor_write(call.a, &(float){ (float)(turn << rank) }, 0, sizeof(float)));
		GOOD(nrt_execute(model, call.inputs, call.outputs));
		GOOD(nrt_tensor_read(call.difference, &sum, 0, sizeof(sum)));
		ck_assert_float_eq(sum, 7.0f * (float)turn);
		GOOD(nrt_barrier(-1, rank, RANKS));
	}
	GOOD(nrt_all_gather(-1, rank, RANKS, sizeof(rank), &rank, numbers));
	for (u32 i = 0; i < RANKS; i++)
		ck_assert_uint_eq(numbers[i], i);
	call_free(&call);
}

START_TEST(a_model_sums_over_its_ranks_in_job_after_job)
{
	for (int job = 1; job <= 2; job++) {
		run_job(execute_together);
		ck_assert_uint_ge(counters_of(2).events[VNEURON_EVENT_COLLECTIVE], 7UL * job);
		nrt_close();
		OK(init());
	}
}

static nrt_tensor_t *tensor_of(u32 core, const s32 *values, size_t count)
{
	nrt_tensor_t *tensor;

	GOOD(nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_DEVICE, core, count * sizeof(s32), "t",
				 &tensor));
	if (values)
		GOOD(nrt_tensor_write(tensor, values, 0, count * sizeof(s32)));
	return tensor;
}

/* Frees the tensors, of which the outputs have @count elements each. */
static void expect(nrt_cc_comm_t *comm, nrt_cc_op_type_t kind, nrt_op_type_t reduction,
		   nrt_tensor_list_t inputs, nrt_tensor_list_t outputs, const s32 *expected,
		   size_t count)
{
	NRT_STATUS result = NRT_FAILURE;
	nrt_cc_context_t *context;
	nrta_seq_t sequence;

	GOOD(nrta_cc_prepare(comm, &inputs, &outputs, NRT_DTYPE_INT32, reduction, kind, &context));
	for (size_t i = 0; i < inputs.num_tensors; i++)
		nrt_tensor_free(&inputs.tensors[i]);
	GOOD(nrta_cc_schedule(&context, 0, &result, &sequence));
	ck_assert_ptr_null(context);
	await(sequence);
	GOOD(result);
	for (size_t i = 0; i < outputs.num_tensors; i++) {
		ck_assert(!memcmp(nrt_tensor_get_va(outputs.tensors[i]), expected + i * count,
				  count * sizeof(s32)));
		nrt_tensor_free(&outputs.tensors[i]);
	}
}

#define LIST(...)                                                \
	((nrt_tensor_list_t){ (nrt_tensor_t *[]){ __VA_ARGS__ }, \
			      sizeof((void *[]){ __VA_ARGS__ }) / sizeof(void *) })
#define VALUES(...) ((const s32[]){ __VA_ARGS__ })

static void call_from_the_host(u32 rank)
{
	nrt_cc_comm_t all = { (u32[]){ 0, 1, 2 }, rank, RANKS, rank, RANKS, rank };
	nrt_cc_comm_t pair = { (u32[]){ 2, 0 }, !rank, 2, rank, RANKS, rank };
	const s32 r = (s32)rank, own[] = { r, -r, 10 * r };

	GOOD(nrt_cc_global_comm_init(rank, rank, RANKS));
	expect(&all, NRT_CC_ALLREDUCE, NRT_OP_MIN,
	       LIST(tensor_of(rank, own, 2), tensor_of(rank, own + 1, 2)),
	       LIST(tensor_of(rank, NULL, 2), tensor_of(rank, NULL, 2)), VALUES(0, -2, -2, 0), 2);
	expect(&all, NRT_CC_REDUCESCATTER, NRT_OP_ADD, LIST(tensor_of(rank, own, 3)),
	       LIST(tensor_of(rank, NULL, 1)), VALUES(3, -3, 30) + rank, 1);
	if (rank == 1)
		return;
	expect(&pair, NRT_CC_ALLGATHER, NRT_OP_INVALID, LIST(tensor_of(rank, own, 2)),
	       LIST(tensor_of(rank, NULL, 4)), VALUES(2, -2, 0, 0), 4);
	expect(&pair, NRT_CC_ALLGATHER, NRT_OP_INVALID, LIST(tensor_of(rank, own, 2)),
	       LIST(tensor_of(rank, NULL, 2), tensor_of(rank, NULL, 2)), VALUES(2, -2, 0, 0), 2);
	expect(&pair, NRT_CC_REDUCESCATTER, NRT_OP_MAX,
	       LIST(tensor_of(rank, own, 2), tensor_of(rank, own + 1, 2)),
	       LIST(tensor_of(rank, NULL, 2)), rank ? VALUES(2, 0) : VALUES(0, 20), 2);
}

START_TEST(the_host_calls_collectives_on_tensors)
{
	run_job(call_from_the_host);
}

static void meet_a_stall(u32 rank)
{
	GOOD(nrt_build_global_comm(rank, rank, RANKS));
	BAD(nrt_barrier(rank, rank, RANKS), NRT_TIMEOUT, "for 2 s, rank 1 (process");
	BAD(nrt_barrier(rank, rank, RANKS), NRT_TIMEOUT, "missed collective 1 of rank");
}

START_TEST(a_stalled_rank_is_named_on_all)
{
	setenv("NEURON_RT_EXEC_TIMEOUT", "2", 1);
	inject_on(1, (struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_STALL });
	run_job(meet_a_stall);
	take_log();
	ck_assert_uint_eq(counters_of(0).events[VNEURON_EVENT_COLLECTIVE_TIMEOUT], 2);
}

static void meet_a_fault(u32 rank)
{
	nrt_model_t *model = load_rank((int)rank, rank);
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);

	if (rank == 2)
		BAD(nrt_execute(model, call.inputs, call.outputs), NRT_EXEC_HW_ERR_DMA_ABORT,
		    "DMA abort");
	else
		BAD(nrt_execute(model, call.inputs, call.outputs), NRT_EXEC_HW_ERR_COLLECTIVES,
		    "failed on rank 2: a DMA abort");
	call_free(&call);
}

START_TEST(an_execution_that_fails_ends_the_job)
{
	inject_on(2, (struct drm_vneuron_fault_rule){ .kind = VNEURON_FAULT_DMA_ABORT });
	run_job(meet_a_fault);
	take_log();
}

static void wait_in_vain(u32 rank)
{
	if (rank < 2) {
		BAD(nrt_barrier(rank, rank, RANKS), NRT_CLOSED, "closed");
		return;
	}
	usleep(100000);
	nrt_close();
}

START_TEST(closing_ends_a_wait_for_the_others)
{
	run_job(wait_in_vain);
	take_log();
	ck_assert_uint_eq(claimed_cores(), 0);
}

START_TEST(mistakes_are_refused)
{
	nrt_tensor_t *two = tensor_of(0, NULL, 2), *three = tensor_of(0, NULL, 3);
	nrt_cc_comm_t comm = { (u32[]){ 0 }, 0, 1, 0, 1, 0 };
	struct call call = call_new(NRT_TENSOR_PLACEMENT_HOST, -1);
	nrt_cc_context_t *context = NULL;

#define PREPARE(inputs, outputs, dtype, reduction)                                           \
	nrta_cc_prepare(&comm, &(inputs), &(outputs), NRT_DTYPE_##dtype, NRT_OP_##reduction, \
			NRT_CC_ALLREDUCE, &context)
	FAILS(nrt_execute(load(summed_subtraction_model(), 0), call.inputs, call.outputs),
	      NRT_INVALID, "nrt_load_collectives()");
	FAILS(PREPARE(LIST(two), LIST(two), INT32, ADD), NRT_INVALID,
	      "nrt_cc_global_comm_init() first");
	FAILS(nrt_build_global_comm(0, 0, VNEURON_MAX_RANKS + 1), NRT_INVALID, "too large");
	FAILS(nrt_build_global_comm(999, 0, 1), NRT_INVALID, "no core 999");
	OK(nrt_build_global_comm(0, 0, 1));
	FAILS(nrt_build_global_comm(0, 1, 2), NRT_INVALID, "is rank 0 of 1");
	FAILS(PREPARE(LIST(two), LIST(three), INT32, ADD), NRT_INVALID, "call for 12");
	FAILS(PREPARE(LIST(three), LIST(three), INT64, ADD), NRT_INVALID, "no whole number");
	FAILS(PREPARE(LIST(two, two), LIST(two), INT32, ADD), NRT_INVALID,
	      "2 inputs do not go with 1");
	FAILS(PREPARE(LIST(two), LIST(two), INT32, FMA), NRT_INVALID, "not supported");
	FAILS(PREPARE(LIST(two), LIST(NULL), INT32, ADD), NRT_INVALID, "NULL");
	FAILS(PREPARE(LIST(two), LIST(two), UNKNOWN, ADD), NRT_INVALID, "no type 0");
	comm.ctx_device_id = 1;
	FAILS(PREPARE(LIST(two), LIST(two), INT32, ADD), NRT_INVALID, "does not hold rank 1");
	FAILS(nrta_cc_schedule(&context, 0, NULL, NULL), NRT_INVALID, "NULL");
	FAILS(nrt_cc_create_stream(2), NRT_RESOURCE, "one stream");
	nrt_tensor_free(&two);
	nrt_tensor_free(&three);
	call_free(&call);
}

void add_rank_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "ranks", true);

	tcase_add_test(tests, a_model_sums_over_its_ranks_in_job_after_job);
	tcase_add_test(tests, the_host_calls_collectives_on_tensors);
	tcase_add_test(tests, a_stalled_rank_is_named_on_all);
	tcase_add_test(tests, an_execution_that_fails_ends_the_job);
	tcase_add_test(tests, closing_ends_a_wait_for_the_others);
	tcase_add_test(tests, mistakes_are_refused);
}
