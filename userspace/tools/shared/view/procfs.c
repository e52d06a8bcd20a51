// SPDX-License-Identifier: MIT
#include "tools/shared/view/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
#define FIELD_COMMAND 2
#define FIELD_USER_TIME 14
#define FIELD_SYSTEM_TIME 15
#define FIELD_START_TIME 22

static u64 next_number(const char **text)
{
	u64 number = 0;

	*text += strspn(*text, " ");
	vn_scan_number(text, UINT64_MAX, &number);
	return number;
}

static const char *after(const char *line, const char *prefix)
{
	return strncmp(line, prefix, strlen(prefix)) ? NULL : line + strlen(prefix);
}

static void read_cpu(struct host *host, const char *text)
{
	struct cpu_times *cpu = &host->all_cpus;

	if (*text != ' ') {
		if (host->cpu_count == ARRAY_SIZE(host->cpus))
			return;
		cpu = &host->cpus[host->cpu_count++];
		cpu->id = next_number(&text);
	}
	for (int state = 0; state < CPU_STATES; state++)
		cpu->ticks[state] = next_number(&text);
}

static void read_stat_line(struct host *host, const char *line)
{
	const char *cpu = after(line, "cpu"), *switches = after(line, "ctxt");

	if (cpu)
		read_cpu(host, cpu);
	if (switches)
		host->context_switches = next_number(&switches);
}

static u64 bytes_after(const char *line, const char *prefix)
{
	const char *text = after(line, prefix);

	return text ? next_number(&text) << 10 : 0;
}

static void read_meminfo_line(struct host *host, const char *line)
{
	host->memory_total += bytes_after(line, "MemTotal:");
	host->memory_used += bytes_after(line, "MemTotal:") - bytes_after(line, "MemAvailable:");
	host->swap_total += bytes_after(line, "SwapTotal:");
	host->swap_used += bytes_after(line, "SwapTotal:") - bytes_after(line, "SwapFree:");
}

static void read_lines(struct host *host, const char *path,
		       void (*take)(struct host *host, const char *line))
{
	FILE *stream = fopen(path, "re");
	char *line = NULL;
	size_t size;

	if (!stream)
		return;
	while (getline(&line, &size, stream) > 0)
		take(host, line);
	free(line);
	fclose(stream);
}

void procfs_host(struct host *host)
{
	*host = (struct host){};
	gethostname(host->name, sizeof(host->name) - 1);
	read_lines(host, "/proc/stat", read_stat_line);
	read_lines(host, "/proc/meminfo", read_meminfo_line);
}

/* Returns the length. A zero byte follows. */
static size_t read_process_file(u32 pid, const char *name, char *text, size_t size)
{
	size_t length = 0;
	char path[64];
	FILE *stream;

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	stream = fopen(path, "re");
	if (stream) {
		length = fread(text, 1, size - 1, stream);
		fclose(stream);
	}
	text[length] = '\0';
	return length;
}

static u64 time_field(const char *stat, int field)
{
	/* The command may hold spaces and brackets of its own. */
	const char *text = strrchr(stat, ')');

	for (int i = FIELD_COMMAND; text && i < field; i++)
		text = strchr(text + 1, ' ');
	return text ? next_number(&text) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK)) : 0;
}

struct process_times procfs_times(u32 pid)
{
	char stat[1024];

	read_process_file(pid, "stat", stat, sizeof(stat));
	return (struct process_times){
		.started_ns = time_field(stat, FIELD_START_TIME),
		.user_ns = time_field(stat, FIELD_USER_TIME),
		.system_ns = time_field(stat, FIELD_SYSTEM_TIME),
	};
}

bool procfs_command(u32 pid, char *command, size_t size)
{
	size_t length = read_process_file(pid, "cmdline", command, size);

	while (length && !command[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		if (!command[i])
			command[i] = ' ';
	return length;
}
