/* SPDX-License-Identifier: MIT */
/*
 * A function that fails returns a negative errno and leaves one line for the user,
 * which names the cause and the remedy. Each thread has its own line. Names from
 * files go in as they are: whatever is not printable text is escaped here.
 */
#ifndef VN_ERROR_H
#define VN_ERROR_H

#include <errno.h>
#include <stddef.h>

void vn_error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));
void vn_error_append(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Puts "<where>: " in front. */
void vn_error_locate(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *vn_error(void);
/* What is appended from here on is of use only to someone at a command line. */
void vn_error_start_advice(void);
/* Of the line without that. */
size_t vn_error_cause_length(void);

#define vn_fail(err, ...) (vn_error_set(__VA_ARGS__), (err))
#define vn_fail_at(err, ...) (vn_error_locate(__VA_ARGS__), (err))
#define vn_out_of_memory() vn_fail(-ENOMEM, "out of host memory")

/* Beside the errnos: a mistake in what the user typed, for which a program points to its help. */
#define EUSAGE 10000
#define usage_error(...) vn_fail(-EUSAGE, __VA_ARGS__)

/* errno as a result, which is negative even if errno was left unset. */
static inline int vn_errno(void)
{
	int saved = errno;

	return saved > 0 ? -saved : -EIO;
}

#endif
