// SPDX-License-Identifier: MIT
/* Text for people, and the error line that is made of it. */
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "suite.h"
#include "vneuron_isa.h"

static const char *const escapes[][2] = {
	{ "", "" },
	{ "/conv1/Relu:0 ~", "/conv1/Relu:0 ~" },
	{ "\u00e9 \u20ac \U0001f600", "\u00e9 \u20ac \U0001f600" },
	{ "\x1b[2J\n\t\x7f", "\\x1b[2J\\x0a\\x09\\x7f" },
	/* The one-character form of ESC [, raw and as UTF-8. */
	{ "\x9b \xc2\x9b", "\\x9b \\xc2\\x9b" },
	/* Overlong, a surrogate, past the last code point, and cut short. */
	{ "\xc0\xaf \xe0\x80\xaf", "\\xc0\\xaf \\xe0\\x80\\xaf" },
	{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
	{ "\xf4\x90\x80\x80\xff", "\\xf4\\x90\\x80\\x80\\xff" },
	{ "\xe2\x82", "\\xe2\\x82" },
	/* An override and its end, a line separator, a soft hyphen and a tag. */
	{ "a\u202ez\u202c", "a\\xe2\\x80\\xaez\\xe2\\x80\\xac" },
	{ "\u00e9\u2028\u00ad", "\u00e9\\xe2\\x80\\xa8\\xc2\\xad" },
	{ "\U000e0041", "\\xf3\\xa0\\x81\\x81" },
	/* One joiner or selector is spelling after a letter of such a script, and nowhere else. */
	{ "\u06cc\u200c\u062e \u2764\ufe0f", "\u06cc\u200c\u062e \u2764\ufe0f" },
	{ "\u200dx\u200c", "\\xe2\\x80\\x8dx\\xe2\\x80\\x8c" },
	{ "\u06cc\u200c\u200c", "\u06cc\u200c\\xe2\\x80\\x8c" },
};

START_TEST(only_printable_text_passes)
{
	char out[64], *printed = NULL;
	size_t size;
	FILE *stream = open_memstream(&printed, &size);

	vn_escape(out, sizeof(out), escapes[_i][0]);
	ck_assert_str_eq(out, escapes[_i][1]);
	vn_print_escaped(stream, escapes[_i][0]);
	fclose(stream);
	ck_assert_str_eq(printed, escapes[_i][1]);
	free(printed);

	/* A message is escaped again each time that it is passed on. */
	vn_escape(out, sizeof(out), escapes[_i][1]);
	ck_assert_str_eq(out, escapes[_i][1]);
}
END_TEST

START_TEST(a_short_buffer_splits_no_character)
{
	static const size_t lengths[] = { 0, 1, 1, 1, 4, 4, 4, 4, 8, 9, 9 };

	for (size_t room = 0; room < ARRAY_SIZE(lengths); room++) {
		char *out = allocate(room + 1);

		vn_escape(out, room + 1, "a\u20ac\nz");
		ck_assert_uint_eq(strlen(out), lengths[room]);
		free(out);
	}
}
END_TEST

/* The text is a temporary, which would not outlive the first statement of Check's macro. */
static void expect_text(struct vn_text text, const char *expected)
{
	ck_assert_str_eq(text.s, expected);
}

START_TEST(sizes_shapes_and_types)
{
	u32 dim[16] = { 1, 3, 224 };

	expect_text(vn_size_text(0), "0 B");
	expect_text(vn_size_text(1023), "1023 B");
	expect_text(vn_size_text(3 << 19), "1.5 MiB");
	expect_text(vn_size_text(UINT64_MAX), "16.0 EiB");
	expect_text(vn_shape_text(0, NULL), "scalar");
	expect_text(vn_shape_text(3, dim), "1x3x224");
	memset(dim, 0xff, sizeof(dim));
	ck_assert_uint_eq(strlen(vn_shape_text(16, dim).s), sizeof(struct vn_text) - 1);
	ck_assert_str_eq(vn_dtype_name(VNEURON_DTYPE_BFLOAT16), "bfloat16");
	ck_assert_str_eq(vn_dtype_name(VNEURON_DTYPE_BOOL + 1), "unknown");
}
END_TEST

START_TEST(numbers_are_plain_digits_within_a_limit)
{
	static const char *const refused[] = {
		"", "-1", "+1", " 1", "1 ", "0x1", "18446744073709551616", "99999999999999999999",
	};
	const char *text = "12x3";
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		ck_assert_msg(!vn_parse_number(refused[i], UINT64_MAX, &value), "%s", refused[i]);
	ck_assert(vn_parse_number("18446744073709551615", UINT64_MAX, &value) &&
		  value == UINT64_MAX);
	ck_assert(vn_parse_number("010", 10, &value) && value == 10);
	ck_assert(!vn_parse_number("11", 10, &value));
	ck_assert(vn_scan_number(&text, 100, &value) && value == 12);
	ck_assert_str_eq(text, "x3");
}
END_TEST

START_TEST(an_error_is_one_escaped_line)
{
	ck_assert_int_eq(vn_fail(-EINVAL, "no input '%s'", "a\nb"), -EINVAL);
	vn_error_append("; try %d", 2);
	vn_error_locate("%s", "model.onnx");
	ck_assert_str_eq(vn_error(), "model.onnx: no input 'a\\x0ab'; try 2");

	vn_error_set("short");
	vn_error_set("too %s", vn_error());
	ck_assert_str_eq(vn_error(), "too short");
}
END_TEST

START_TEST(a_long_error_is_cut)
{
	vn_error_set("%10000s", "");
	vn_error_append("more");
	vn_error_locate("here");
	ck_assert_uint_lt(strlen(vn_error()), 10000);
	ck_assert(!strncmp(vn_error(), "here:  ", 7));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, only_printable_text_passes, 0, ARRAY_SIZE(escapes));
	tcase_add_test(tests, a_short_buffer_splits_no_character);
	tcase_add_test(tests, sizes_shapes_and_types);
	tcase_add_test(tests, numbers_are_plain_digits_within_a_limit);
	tcase_add_test(tests, an_error_is_one_escaped_line);
	tcase_add_test(tests, a_long_error_is_cut);
}
