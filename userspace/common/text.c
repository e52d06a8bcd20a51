// SPDX-License-Identifier: MIT
#include "common/text.h"

#include <pwd.h>
#include <string.h>

#include "vneuron_isa.h"

#define ESCAPE_SIZE sizeof("\\x00")
#define UUID_SIZE 16

/* The length of the printable character at @text, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const u32 smallest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	u32 code = text[0] & (0x7f >> length);

	if (text[0] < 0x80)
		return text[0] >= ' ' && text[0] != 0x7f;
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

/* Writes the next character of *text as it may be shown, and moves past it. */
static size_t escape_next(char piece[ESCAPE_SIZE], const char **text)
{
	size_t length = printable_length((const unsigned char *)*text);

	if (!length)
		return snprintf(piece, ESCAPE_SIZE, "\\x%02x", (unsigned char)*(*text)++);
	memcpy(piece, *text, length);
	*text += length;
	return length;
}

void vn_escape(char *out, size_t size, const char *text)
{
	char piece[ESCAPE_SIZE];
	size_t used = 0;

	while (*text) {
		size_t length = escape_next(piece, &text);

		if (used + length >= size)
			break;
		memcpy(out + used, piece, length);
		used += length;
	}
	out[used] = '\0';
}

void vn_print_escaped(FILE *stream, const char *text)
{
	char piece[ESCAPE_SIZE];

	while (*text)
		fwrite(piece, 1, escape_next(piece, &text), stream);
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
