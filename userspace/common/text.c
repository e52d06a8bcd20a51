// SPDX-License-Identifier: MIT
#include "common/text.h"

#include <pwd.h>
#include <string.h>

#include "vneuron_isa.h"

#define UUID_SIZE 16
/* One character, of which each byte may be escaped. */
#define PIECE_SIZE VN_ESCAPED_SIZE(4)

struct range {
	u32 first, last;
};

/*
 * Controls, format characters and separators of lines (Unicode's Cc, Cf, Zl and Zp), and the
 * rest of what it tells a renderer to draw as nothing (Default_Ignorable_Code_Point).
 */
static const struct range unseen[] = {
	{ 0x0000, 0x001f },   { 0x007f, 0x009f },   { 0x00ad, 0x00ad },	  { 0x034f, 0x034f },
	{ 0x0600, 0x0605 },   { 0x061c, 0x061c },   { 0x06dd, 0x06dd },	  { 0x070f, 0x070f },
	{ 0x0890, 0x0891 },   { 0x08e2, 0x08e2 },   { 0x115f, 0x1160 },	  { 0x17b4, 0x17b5 },
	{ 0x180b, 0x180f },   { 0x200b, 0x200f },   { 0x2028, 0x202e },	  { 0x2060, 0x206f },
	{ 0x3164, 0x3164 },   { 0xfe00, 0xfe0f },   { 0xfeff, 0xfeff },	  { 0xffa0, 0xffa0 },
	{ 0xfff0, 0xfffb },   { 0x110bd, 0x110bd }, { 0x110cd, 0x110cd }, { 0x13430, 0x1343f },
	{ 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
};

/*
 * Those of them that only shape the letter before: joiners and variation selectors. Persian,
 * the scripts of India, Mongolian and emoji are spelt with them.
 */
static const struct range shapers[] = {
	{ 0x180b, 0x180f },
	{ 0x200c, 0x200d },
	{ 0xfe00, 0xfe0f },
	{ 0xe0100, 0xe01ef },
};

/* The ranges are in order. */
static bool is_among(u32 code, const struct range *ranges, size_t count)
{
	for (size_t i = 0; i < count && code >= ranges[i].first; i++)
		if (code <= ranges[i].last)
			return true;
	return false;
}

/* Returns the length of the character at @text, or 0 if that is not UTF-8. */
static size_t decode(const char *text, u32 *code)
{
	static const u32 smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const u8 *bytes = (const u8 *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

bool vn_is_utf8(const char *text)
{
	size_t length = 1;
	u32 code;

	for (; *text && length; text += length)
		length = decode(text, &code);
	return length;
}

struct escaper {
	const char *text;
	bool may_shape; /* the last character was visible, and not ASCII */
};

/* Writes the next character as it may be shown, and moves past it. */
static size_t escape_next(struct escaper *escaper, char piece[PIECE_SIZE])
{
	const char *text = escaper->text;
	u32 code;
	size_t length = decode(text, &code), used = 0;
	bool visible = length && !is_among(code, unseen, ARRAY_SIZE(unseen));
	bool shapes = length && escaper->may_shape && is_among(code, shapers, ARRAY_SIZE(shapers));

	escaper->text += max_t(size_t, length, 1);
	escaper->may_shape = visible && length > 1;
	if (visible || shapes) {
		memcpy(piece, text, length);
		return length;
	}
	for (; text < escaper->text; text++)
		used += snprintf(piece + used, PIECE_SIZE - used, "\\x%02x", (u8)*text);
	return used;
}

void vn_escape(char *out, size_t size, const char *text)
{
	struct escaper escaper = { text };
	char piece[PIECE_SIZE];
	size_t used = 0;

	while (*escaper.text) {
		size_t length = escape_next(&escaper, piece);

		if (used + length >= size)
			break;
		memcpy(out + used, piece, length);
		used += length;
	}
	out[used] = '\0';
}

void vn_print_escaped(FILE *stream, const char *text)
{
	struct escaper escaper = { text };
	char piece[PIECE_SIZE];

	while (*escaper.text)
		fwrite(piece, 1, escape_next(&escaper, piece), stream);
}

void vn_print_json_string(FILE *stream, const char *text)
{
	struct escaper escaper = { text };
	char piece[PIECE_SIZE];

	fputc('"', stream);
	/* The pieces are valid UTF-8 with no control characters, which leaves two to escape. */
	while (*escaper.text) {
		size_t size = escape_next(&escaper, piece);

		for (const char *at = piece; at < piece + size; at++) {
			if (*at == '"' || *at == '\\')
				fputc('\\', stream);
			fputc(*at, stream);
		}
	}
	fputc('"', stream);
}

void vn_print_json_microseconds(FILE *stream, const char *key, u64 ns)
{
	fprintf(stream, "\"%s\":%llu.%03llu,", key, ns / 1000, ns % 1000);
}

struct vn_text vn_size_text(u64 bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double size = (double)bytes;
	struct vn_text text;
	size_t unit = 0;

	for (; size >= 1024; unit++)
		size /= 1024;
	snprintf(text.s, sizeof(text.s), "%.*f %s", unit > 0, size, units[unit]);
	return text;
}

struct vn_text vn_age_text(u64 since_ns)
{
	u64 now = vn_clock_ns(CLOCK_BOOTTIME), seconds = (now - min(now, since_ns)) / NSEC_PER_SEC;
	struct vn_text text;

	if (seconds < 120)
		snprintf(text.s, sizeof(text.s), "%llu s", seconds);
	else if (seconds < 7200)
		snprintf(text.s, sizeof(text.s), "%llu min", seconds / 60);
	else
		snprintf(text.s, sizeof(text.s), "%llu h", seconds / 3600);
	return text;
}

struct vn_text vn_user_text(u32 uid)
{
	struct passwd storage, *user = NULL;
	struct vn_text text;
	char names[4096];

	getpwuid_r(uid, &storage, names, sizeof(names), &user);
	if (user)
		snprintf(text.s, sizeof(text.s), "%s", user->pw_name);
	else
		snprintf(text.s, sizeof(text.s), "%u", uid);
	return text;
}

struct vn_text vn_uuid_text(const u8 *uuid)
{
	struct vn_text text;

	for (size_t i = 0; i < UUID_SIZE; i++)
		snprintf(text.s + 2 * i, 3, "%02x", uuid[i]);
	return text;
}

struct vn_text vn_shape_text(unsigned int rank, const u32 *dim)
{
	struct vn_text text = { "scalar" };
	size_t used = 0;

	for (unsigned int axis = 0; axis < rank && used < sizeof(text.s); axis++)
		used += snprintf(text.s + used, sizeof(text.s) - used, "%s%u", axis ? "x" : "",
				 dim[axis]);
	return text;
}

const char *vn_dtype_name(unsigned int dtype)
{
	static const char *const names[] = {
		[VNEURON_DTYPE_NONE] = "unknown",    [VNEURON_DTYPE_FLOAT32] = "float32",
		[VNEURON_DTYPE_FLOAT16] = "float16", [VNEURON_DTYPE_BFLOAT16] = "bfloat16",
		[VNEURON_DTYPE_INT8] = "int8",	     [VNEURON_DTYPE_UINT8] = "uint8",
		[VNEURON_DTYPE_INT32] = "int32",     [VNEURON_DTYPE_INT64] = "int64",
		[VNEURON_DTYPE_BOOL] = "bool",
	};

	return names[dtype < ARRAY_SIZE(names) ? dtype : VNEURON_DTYPE_NONE];
}

bool vn_scan_number(const char **text, u64 limit, u64 *value)
{
	const char *digit = *text;
	u64 number = 0;

	for (; *digit >= '0' && *digit <= '9'; digit++)
		if (check_mul_overflow(number, 10, &number) ||
		    check_add_overflow(number, *digit - '0', &number) || number > limit)
			return false;
	if (digit == *text)
		return false;
	*text = digit;
	*value = number;
	return true;
}

bool vn_parse_number(const char *text, u64 limit, u64 *value)
{
	return vn_scan_number(&text, limit, value) && !*text;
}
