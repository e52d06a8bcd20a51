// SPDX-License-Identifier: MIT
/* Each collective against its definition, with threads for ranks. */
#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "collectives/collectives.h"
#include "collectives/elements.h"
#include "collectives/ranks_text.h"
#include "common/address.h"
#include "common/error.h"
#include "rig.h"

#define RANKS 5
#define TIMEOUT_MS 60000
#define UNTOUCHED 0xa5

static char root[sizeof(struct address_text)];
static void (*play)(struct cc_world *world, u32 rank);
static int variant;

static int carry_on(void *context)
{
	return 0;
}

static void *be_rank(void *context)
{
	const struct vneuron_rank rank = { (uintptr_t)context, RANKS, root };
	struct cc_world *world;

	ck_assert_msg(!(cc_create(&rank, (struct cc_host){ carry_on }, &world) ?: cc_join(world)),
		      "%s", vn_error());
	play(world, rank.rank);
	cc_destroy(world);
	return NULL;
}

static void run_job(void (*part)(struct cc_world *world, u32 rank), int index)
{
	pthread_t threads[RANKS];
	struct address address;

	ck_assert_int_eq(address_parse_tcp(&address, "0"), 0);
	close(address_listen(&address));
	memcpy(root, address_text(&address).s, sizeof(root));
	play = part;
	variant = index;
	for (uintptr_t rank = RANKS; rank--;)
		ck_assert_int_eq(pthread_create(&threads[rank], NULL, be_rank, (void *)rank), 0);
	for (int rank = 0; rank < RANKS; rank++)
		pthread_join(threads[rank], NULL);
}

static int run(struct cc_world *world, struct vneuron_collective collective)
{
	int err;

	collective.timeout_ms = collective.timeout_ms ?: TIMEOUT_MS;
	err = cc_prepare(world, &collective);
	return err < 0 ? err : cc_run(world);
}

/* Of all magnitudes, so that another order of a sum gives other bits. */
static float element_of(u32 rank, u64 index)
{
	u64 x = (index * RANKS + rank + 1) * 0x9e3779b97f4a7c15ULL;

	return (float)((s32)(x >> 40) - (1 << 23)) / (float)(1 << (x >> 20 & 15));
}

static float expected_at(const struct vneuron_collective *collective, u32 position, u64 index)
{
	u64 count = collective->count,
	    start = collective->kind == VNEURON_ALL_REDUCE ? 0 : position * count;
	float sum = 0;

	if (collective->kind == VNEURON_SEND_RECEIVE)
		return element_of(collective->from, index);
	if (collective->kind == VNEURON_ALL_GATHER)
		return element_of(collective->group[index / count], index % count);
	if (collective->kind == VNEURON_ALL_TO_ALL)
		return element_of(collective->group[index / count], start + index % count);
	for (u32 i = 0; i < collective->group_size; i++)
		sum += element_of(collective->group[i], start + index);
	return sum;
}

static void check_collective(struct cc_world *world, struct vneuron_collective collective,
			     u32 position, bool in_place)
{
	u32 members = collective.group_size, kind = collective.kind;
	u64 all = collective.count * members, wrong = 0;
	u64 results = kind == VNEURON_ALL_GATHER || kind == VNEURON_ALL_TO_ALL ? all :
										 collective.count;
	float *input = calloc(all + 1, sizeof(float)),
	      *output = in_place ? input : calloc(results + 1, sizeof(float));

	for (u64 i = 0; i < all; i++)
		input[i] = element_of(collective.group[position], i);
	collective.input = input;
	collective.output = output;
	collective.to = collective.group[(position + 1) % members];
	collective.from = collective.group[(position + members - 1) % members];
	ck_assert_msg(!run(world, collective), "%s", vn_error());
	for (u64 i = 0; i < results; i++)
		wrong += output[i] != expected_at(&collective, position, i);
	ck_assert_msg(!wrong, "%llu wrong of %llu, among %u", wrong, results, members);
	if (!in_place)
		free(output);
	free(input);
}

/* Groups that overlap and follow each other, with sizes about a line, a share and a piece. */
static void try_groups_and_sizes(struct cc_world *world, u32 rank)
{
	static const u32 groups[][1 + RANKS] = {
		{ 5, 0, 1, 2, 3, 4 }, { 2, 3, 0 }, { 3, 4, 1, 2 }, { 1, 2 }, { 4, 4, 0, 3, 1 }
	};
	static const u64 counts[] = { 0, 1, 8, 9, 17, 1400, 65537, 200003 };

	for (size_t size = 0; size < ARRAY_SIZE(counts); size++) {
		for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
			struct vneuron_collective collective = {
				variant,      VNEURON_DTYPE_FLOAT32,
				counts[size], .function = VNEURON_FN_ADD,
				groups[i][0], groups[i] + 1
			};

			if (counts[size] > 70000 && (variant != VNEURON_ALL_REDUCE || i != 2))
				continue;
			for (u32 position = 0; position < collective.group_size; position++)
				if (collective.group[position] == rank)
					check_collective(world, collective, position,
							 (size + i) % 2);
		}
	}
}

START_TEST(gives_what_its_definition_does)
{
	run_job(try_groups_and_sizes, _i);
}

static void pass_along(struct cc_world *world, u32 rank)
{
	u32 token = 100, received = 0;
	struct vneuron_collective step = { VNEURON_SEND_RECEIVE,
					   VNEURON_DTYPE_INT32,
					   1,
					   &token,
					   &received,
					   .to = VNEURON_NO_RANK,
					   .from = rank ? rank - 1 : VNEURON_NO_RANK };

	ck_assert_int_eq(run(world, step), 0);
	ck_assert_uint_eq(received, rank ? 99 + rank : 0);
	token = rank ? received + 1 : token;
	step.to = rank + 1 < RANKS ? rank + 1 : VNEURON_NO_RANK;
	step.from = VNEURON_NO_RANK;
	ck_assert_int_eq(run(world, step), 0);
}

START_TEST(sends_go_one_way)
{
	run_job(pass_along, 0);
}

static void meet_at_barriers(struct cc_world *world, u32 rank)
{
	static u32 arrivals;

	for (u32 turn = 1; turn <= 200; turn++) {
		__atomic_add_fetch(&arrivals, 1, __ATOMIC_RELAXED);
		ck_assert_int_eq(run(world, (struct vneuron_collective){ VNEURON_BARRIER }), 0);
		ck_assert_uint_ge(__atomic_load_n(&arrivals, __ATOMIC_RELAXED), turn * RANKS);
	}
}

START_TEST(none_passes_a_barrier_before_all_are_there)
{
	run_job(meet_at_barriers, 0);
}

static const struct vneuron_collective oddities[] = {
	{ VNEURON_BARRIER },
	{ VNEURON_ALL_GATHER, VNEURON_DTYPE_FLOAT32, 4 },
	{ VNEURON_ALL_REDUCE, VNEURON_DTYPE_INT32, 4, .function = VNEURON_FN_ADD },
	{ VNEURON_ALL_REDUCE, VNEURON_DTYPE_FLOAT32, 5, .function = VNEURON_FN_ADD },
	{ VNEURON_ALL_REDUCE, VNEURON_DTYPE_FLOAT32, 4, .function = VNEURON_FN_MAX },
	{ VNEURON_ALL_REDUCE, VNEURON_DTYPE_FLOAT32, 4, .function = VNEURON_FN_ADD, RANKS,
	  (const u32[]){ 0, 1, 2, 4, 3 } },
};

static void disagree(struct cc_world *world, u32 rank)
{
	struct vneuron_collective usual = { VNEURON_ALL_REDUCE, VNEURON_DTYPE_FLOAT32, 4,
					    .function = VNEURON_FN_ADD };
	struct vneuron_collective collective = rank == 3 ? oddities[variant] : usual;
	char input[128] = {}, output[128];

	collective.input = input;
	collective.output = memset(output, UNTOUCHED, sizeof(output));
	ck_assert_int_eq(run(world, collective), -EPROTO);
	ck_assert_msg(strstr(vn_error(), "disagree") && strstr(vn_error(), "rank 3"), "%s",
		      vn_error());
	ck_assert_ptr_null(memchr_inv(output, UNTOUCHED, sizeof(output)));
	ck_assert_int_eq(run(world, (struct vneuron_collective){ VNEURON_BARRIER }), -EPROTO);
}

START_TEST(ranks_that_disagree_are_told_and_take_no_data)
{
	run_job(disagree, _i);
}

static void leave_early(struct cc_world *world, u32 rank)
{
	const u32 pairs[] = { 1, 2, 3, 4 };

	if (!rank)
		return;
	ck_assert_int_eq(run(world, (struct vneuron_collective){ .group_size = 2,
								 pairs + (rank - 1) / 2 * 2UL }),
			 0);
	ck_assert_int_eq(run(world, (struct vneuron_collective){ VNEURON_BARRIER }), -ECONNRESET);
	ck_assert_msg(strstr(vn_error(), "rank 0 (process") && strstr(vn_error(), "has left"), "%s",
		      vn_error());
}

START_TEST(a_rank_that_leaves_fails_only_those_who_need_it)
{
	run_job(leave_early, 0);
}

static void ask_for_nonsense(struct cc_world *world, u32 rank)
{
	float data[8] = {};
	const u32 f = VNEURON_DTYPE_FLOAT32, other = (rank + 1) % RANKS;
	const struct {
		struct vneuron_collective collective;
		const char *words;
	} cases[] = {
		{ { 6, f }, "kind 6" },
		{ { VNEURON_ALL_GATHER, 63 }, "no type 63" },
		{ { VNEURON_ALL_GATHER, f, UINT64_MAX }, "no memory holds" },
		{ { VNEURON_ALL_GATHER, f, 1, data }, "NULL" },
		{ { VNEURON_ALL_REDUCE, f, 1, data, data, VNEURON_FN_MUL }, "no reduction" },
		{ { VNEURON_ALL_REDUCE, VNEURON_HOST_FLOAT8, 1, data, data, VNEURON_FN_ADD },
		  "float8" },
		{ { VNEURON_ALL_REDUCE, f, 2, data, data + 1, VNEURON_FN_ADD }, "overlap" },
		{ { .group_size = RANKS + 1 }, "does not fit" },
		{ { .group_size = 2, (const u32[]){ rank, RANKS } }, "no rank 5" },
		{ { .group_size = 2, (const u32[]){ rank, rank } }, "twice" },
		{ { .group_size = 1, &other }, "not in the group" },
		{ { VNEURON_SEND_RECEIVE, f, .to = rank, other }, "itself" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_int_eq(run(world, cases[i].collective), -EINVAL);
		ck_assert_msg(strstr(vn_error(), cases[i].words), "%s", vn_error());
	}
	ck_assert_int_eq(run(world, (struct vneuron_collective){ VNEURON_BARRIER }), 0);
}

START_TEST(a_refusal_harms_nothing)
{
	run_job(ask_for_nonsense, 0);
}

#define REDUCES(type, dtype, a, b, c, sum, least, greatest)                               \
	do {                                                                              \
		const type values[] = { a, b, c }, expected[] = { sum, least, greatest }; \
		type results[3];                                                          \
                                                                                          \
		reduce_three_ways(dtype, values, results, sizeof(type));                  \
		ck_assert_mem_eq(results, expected, sizeof(results));                     \
	} while (0)

static void reduce_three_ways(u32 dtype, const void *values, void *results, size_t size)
{
	const u32 functions[] = { VNEURON_FN_ADD, VNEURON_FN_MIN, VNEURON_FN_MAX };
	const void *terms[] = { values, (const char *)values + size,
				(const char *)values + 2 * size };

	ck_assert_uint_eq(cc_dtype_size(dtype), size);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		cc_reduce(dtype, functions[i], (char *)results + i * size, terms, 3, 1);
}

/* Another rank's thread may have another mode. */
START_TEST(subnormals_are_zero_in_any_callers_mode)
{
	const float tiny = 0x1p-140f;
	float sum;

	cc_reduce(VNEURON_DTYPE_FLOAT32, VNEURON_FN_ADD, &sum, (const void *[]){ &tiny, &tiny }, 2,
		  1);
	ck_assert_uint_eq(bits_of(sum), 0);
}
END_TEST

START_TEST(each_type_is_reduced_in_its_own_way)
{
	REDUCES(float, VNEURON_DTYPE_FLOAT32, 1, -2, 4, 3, -2, 4);
	REDUCES(float, VNEURON_DTYPE_FLOAT32, 1, NAN, 4, NAN, NAN, NAN);
	REDUCES(float, VNEURON_DTYPE_FLOAT32, NAN, 1, 4, NAN, NAN, NAN);
	/* 2048 + 1 + 1, and 256 + 1 + 1: rounded at each term, the ones would be lost. */
	REDUCES(u16, VNEURON_DTYPE_FLOAT16, 0x6800, 0x3c00, 0x3c00, 0x6801, 0x3c00, 0x6800);
	REDUCES(u16, VNEURON_DTYPE_BFLOAT16, 0x4380, 0x3f80, 0x3f80, 0x4381, 0x3f80, 0x4380);
	REDUCES(u8, VNEURON_DTYPE_BOOL, 0, 2, 1, 1, 0, 1);
	REDUCES(s8, VNEURON_DTYPE_INT8, 127, -1, 2, -128, -1, 127);
	REDUCES(u8, VNEURON_DTYPE_UINT8, 255, 1, 2, 2, 1, 255);
	REDUCES(short, VNEURON_HOST_INT16, INT16_MAX, -1, 2, INT16_MIN, -1, INT16_MAX);
	REDUCES(u16, VNEURON_HOST_UINT16, UINT16_MAX, 1, 2, 2, 1, UINT16_MAX);
	REDUCES(s32, VNEURON_DTYPE_INT32, INT32_MAX, 2, -1, INT32_MIN, -1, INT32_MAX);
	REDUCES(u32, VNEURON_HOST_UINT32, UINT32_MAX, 1, 2, 2, 1, UINT32_MAX);
	REDUCES(s64, VNEURON_DTYPE_INT64, INT64_MAX, 2, -1, INT64_MIN, -1, INT64_MAX);
	REDUCES(u64, VNEURON_HOST_UINT64, UINT64_MAX, 1, 2, 2, 1, UINT64_MAX);
}

START_TEST(any_set_of_ranks_has_a_short_text)
{
	bool chosen[VNEURON_MAX_RANKS] = { [3] = true };

	ck_assert_str_eq(cc_ranks_text(chosen, 8).s, "rank 3");
	chosen[5] = chosen[6] = chosen[7] = true;
	ck_assert_str_eq(cc_ranks_text(chosen, 8).s, "ranks 3, 5-7");
	for (int rank = 0; rank < VNEURON_MAX_RANKS; rank++)
		chosen[rank] = rank >= 1000 && rank % 3;
	ck_assert_str_eq(
		cc_ranks_text(chosen, VNEURON_MAX_RANKS).s,
		"ranks 1000-1001, 1003-1004, 1006-1007, 1009-1010, 1012-1013, 1015-1016, 1018-1019 and 2 more");
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, gives_what_its_definition_does, VNEURON_ALL_REDUCE,
			    VNEURON_SEND_RECEIVE + 1);
	tcase_add_test(tests, sends_go_one_way);
	tcase_add_test(tests, none_passes_a_barrier_before_all_are_there);
	tcase_add_loop_test(tests, ranks_that_disagree_are_told_and_take_no_data, 0,
			    ARRAY_SIZE(oddities));
	/* Often, since its last question to the root may still be unanswered. */
	tcase_add_loop_test(tests, a_rank_that_leaves_fails_only_those_who_need_it, 0, 20);
	tcase_add_test(tests, a_refusal_harms_nothing);
	tcase_add_test(tests, subnormals_are_zero_in_any_callers_mode);
	tcase_add_test(tests, each_type_is_reduced_in_its_own_way);
	tcase_add_test(tests, any_set_of_ranks_has_a_short_text);
}
