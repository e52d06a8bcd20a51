// SPDX-License-Identifier: MIT
/* The grammar of NEURON_RT_VISIBLE_CORES, on a machine of 16 cores. */
#include <string.h>

#include "common/error.h"
#include "harness.h"
#include "common/core_list.h"

#define TOTAL 16

static u32 mask_of(const struct vn_core_list *list)
{
	u32 mask = 0;

	for (unsigned int i = 0; i < list->count; i++) {
		if (list->ids[i] >= TOTAL || mask >> list->ids[i])
			ck_abort_msg("id %u is unknown, repeated or out of order", list->ids[i]);
		mask |= BIT(list->ids[i]);
	}
	return mask;
}

START_TEST(ids_ranges_and_lists_are_read)
{
	static const struct {
		const char *text;
		u32 mask;
	} cases[] = {
		{ "", 0 },	     { " \t", 0 },	     { "0", 1 },
		{ "15", 0x8000 },    { "0-0", 1 },	     { "3-6", 0x78 },
		{ "3,4,5,6", 0x78 }, { "3-5,6", 0x78 },	     { "3,1,2", 0xe },
		{ "4-7,0-3", 0xff }, { " 2 , 0 - 1 \n", 7 }, { "0-2,1-3,3", 0xf },
		{ "010", 0x400 },    { "0-15", 0xffff },
	};
	struct vn_core_list list;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_msg(!vn_parse_cores(cases[i].text, TOTAL, false, &list), "%s",
			      vn_error());
		ck_assert_uint_eq(mask_of(&list), cases[i].mask);
	}
	ck_assert_int_eq(vn_parse_cores("9,0,4-5", TOTAL, true, &list), 0);
	ck_assert_uint_eq(mask_of(&list), 0x231);
}

START_TEST(a_refusal_quotes_the_token)
{
	static const char *const cases[][2] = {
		{ "3,5,6", "'5' leaves a gap after core 3" },
		{ " 4-5 ,0-1", "'4-5' leaves a gap after core 1" },
		{ "0,3-1", "'3-1' is a reversed range" },
		{ "15,16", "'16' names a core that is not there" },
		{ "0-16", "'0-16' names a core" },
		{ "4294967296", "'4294967296' names a core" },
		{ "18446744073709551616", "'18446744073709551616' names a core" },
		{ "0,all", "'all' is neither" },
		{ "-1", "'-1' is neither" },
		{ "1-", "'1-' is neither" },
		{ "0-1-2", "'0-1-2' is neither" },
		{ "0 1", "'0 1' is neither" },
		{ "+1", "'+1' is neither" },
		{ "0x1", "'0x1' is neither" },
		{ "\033[2J", "'\\x1b[2J' is neither" },
		{ "0,", "empty" },
		{ ",0", "empty" },
		{ "0, ,1", "empty" },
	};
	struct vn_core_list list;
	char long_token[5000] = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_int_eq(vn_parse_cores(cases[i][0], TOTAL, false, &list), -EINVAL);
		ck_assert_msg(strstr(vn_error(), cases[i][1]), "%s", vn_error());
	}
	memset(long_token, 'x', sizeof(long_token) - 1);
	ck_assert_int_eq(vn_parse_cores(long_token, TOTAL, false, &list), -EINVAL);
	ck_assert_ptr_nonnull(strstr(vn_error(), "x...' is neither"));
}

/* Whether the text is a list. If so, it passes without the gap rule lifted only if it is a run. */
static bool check_text(const char *text)
{
	struct vn_core_list loose, strict;
	bool is_run;

	if (vn_parse_cores(text, TOTAL, true, &loose))
		return false;
	is_run = !mask_of(&loose) || loose.ids[loose.count - 1] - loose.ids[0] == loose.count - 1;
	if (vn_parse_cores(text, TOTAL, false, &strict) != (is_run ? 0 : -EINVAL))
		ck_abort_msg("the gap rule is wrong about '%s'", text);
	return true;
}

START_TEST(every_short_text_gives_a_sound_list_or_an_error)
{
	static const char alphabet[] = "013,- x";
	unsigned int lists = 0;

	/* The terminator is a letter too, which gives the shorter texts. */
	for (u32 code = 0; code < BIT(15); code++) {
		char text[6] = {};

		for (u32 i = 0; i < sizeof(text) - 1; i++)
			text[i] = alphabet[code >> 3 * i & 7];
		lists += check_text(text);
	}
	ck_assert_uint_gt(lists, 1000);
}

void add_core_list_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "core_list", false);

	tcase_add_test(tests, ids_ranges_and_lists_are_read);
	tcase_add_test(tests, a_refusal_quotes_the_token);
	tcase_add_test(tests, every_short_text_gives_a_sound_list_or_an_error);
}
