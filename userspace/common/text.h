/* SPDX-License-Identifier: MIT */
/* Text for people, and numbers from them. */
#ifndef VN_TEXT_H
#define VN_TEXT_H

#include <stdio.h>

#include "common/util.h"

/* Returned by value, so that a call can stand in printf()'s arguments: vn_size_text(n).s */
struct vn_text {
	char s[112];
};

#define VN_BYTE_ORDER_MARK "\xef\xbb\xbf"

#define VN_ESCAPED_SIZE(length) (4 * (size_t)(length) + 1)

bool vn_is_utf8(const char *text);

/*
 * The bytes of control characters, invisible ones and invalid UTF-8 become \xNN, so that a name
 * cannot drive a terminal, reorder or break a line, or hide a part of itself.
 */
void vn_escape(char *out, size_t size, const char *text);
void vn_print_escaped(FILE *stream, const char *text);
/* The same, as a JSON string with its quotes. */
void vn_print_json_string(FILE *stream, const char *text);
/* "key":1.234, as traces count. From integers, since the locale may write a decimal comma. */
void vn_print_json_microseconds(FILE *stream, const char *key, u64 ns);

/* "12 B", "1.5 MiB" */
struct vn_text vn_size_text(u64 bytes);
/* How long ago CLOCK_BOOTTIME read @since_ns: "12 s", "3 min" */
struct vn_text vn_age_text(u64 since_ns);
/* The name, or else the number. */
struct vn_text vn_user_text(u32 uid);
/* "1x3x224x224", or "scalar" */
struct vn_text vn_shape_text(unsigned int rank, const u32 *dim);
/* 16 bytes, as 32 hexadecimal digits. */
struct vn_text vn_uuid_text(const u8 *uuid);
/* As NumPy names it. */
const char *vn_dtype_name(unsigned int dtype);

/* Reads decimal digits from *text and moves past them. False if none, or above @limit. */
bool vn_scan_number(const char **text, u64 limit, u64 *value);
/* The same, where the number must be all of @text. */
bool vn_parse_number(const char *text, u64 limit, u64 *value);

#endif
