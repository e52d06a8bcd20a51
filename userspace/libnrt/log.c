// SPDX-License-Identifier: MIT
#include "libnrt/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/atomic.h"
#include "common/text.h"
#include "libnrt/settings.h"

#define LINE_SIZE 4096

/* In the order of &enum rt_level. */
static const struct vn_choice levels[] = {
	{ "QUIET", RT_QUIET }, { "ERROR", RT_ERROR }, { "WARN", RT_WARN },    { "INFO", RT_INFO },
	{ "DEBUG", RT_DEBUG }, { "TRACE", RT_TRACE }, { "WARNING", RT_WARN }, {},
};

static int threshold, to_syslog;
static bool configured;

/* Guards libc's own locks in localtime_r() and syslog(), which a fork must not copy while held. */
static pthread_mutex_t libc_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_libc(void)
{
	pthread_mutex_lock(&libc_lock);
}

static void unlock_libc(void)
{
	pthread_mutex_unlock(&libc_lock);
}

static __attribute__((constructor)) void watch_for_forks(void)
{
	pthread_atfork(lock_libc, unlock_libc, unlock_libc);
}

NRT_STATUS rt_log_configure(void)
{
	static const struct vn_choice locations[] = { { "console", false },
						      { "syslog", true },
						      {} };
	int level = RT_ERROR, location = false;
	NRT_STATUS status = rt_read_choice("NEURON_RT_LOG_LEVEL", levels, &level);

	if (!status)
		status = rt_read_choice("NEURON_RT_LOG_LOCATION", locations, &location);
	WRITE_ONCE(threshold, level);
	WRITE_ONCE(to_syslog, location);
	smp_store_release(&configured, true);
	return status;
}

/* A line from before nrt_init() obeys the variables too. A bad one is for nrt_init() to refuse. */
static void configure_early(void)
{
	char message[LINE_SIZE];

	snprintf(message, sizeof(message), "%s", vn_error());
	if (rt_log_configure())
		vn_error_set("%s", message);
}

/* glibc has gettid() only since 2.30. */
int rt_thread_id(void)
{
	return (int)syscall(SYS_gettid);
}

static void write_to_syslog(enum rt_level level, const char *function, const char *text)
{
	static const int priorities[] = {
		[RT_ERROR] = LOG_ERR,	[RT_WARN] = LOG_WARNING, [RT_INFO] = LOG_INFO,
		[RT_DEBUG] = LOG_DEBUG, [RT_TRACE] = LOG_DEBUG,
	};

	lock_libc();
	syslog(priorities[level], "%d:%d %s NRT:%s %s", getpid(), rt_thread_id(),
	       levels[level].word, function, text);
	unlock_libc();
}

static void write_to_console(enum rt_level level, const char *function, const char *text)
{
	struct timespec now;
	struct tm local = {};
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	lock_libc();
	localtime_r(&now.tv_sec, &local);
	strftime(date, sizeof(date), "%F %T", &local);
	unlock_libc();
	/* One call, so that the lines of two threads do not mix. */
	fprintf(stderr, "%s.%06ld %d:%d %s NRT:%s %s\n", date, now.tv_nsec / 1000, getpid(),
		rt_thread_id(), levels[level].word, function, text);
}

void rt_log(enum rt_level level, const char *function, const char *format, ...)
{
	char raw[LINE_SIZE], text[LINE_SIZE];
	va_list args;

	if (!smp_load_acquire(&configured))
		configure_early();
	if ((int)level > READ_ONCE(threshold))
		return;
	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	vn_escape(text, sizeof(text), raw);
	if (READ_ONCE(to_syslog))
		write_to_syslog(level, function, text);
	else
		write_to_console(level, function, text);
}
