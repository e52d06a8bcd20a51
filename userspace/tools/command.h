/* SPDX-License-Identifier: MIT */
/* The commands, and what they share in reading a command line. */
#ifndef VN_TOOL_COMMAND_H
#define VN_TOOL_COMMAND_H

#include <getopt.h>

#include "common/error.h"
#include "common/text.h"
#include "libvneuron/vneuron.h"

/* Beside the errnos: a mistake on the command line, and a call for --help or --version. */
#define EUSAGE 10000
#define EHELP 10001
#define EVERSION 10002

#define EXIT_USAGE 2

struct command {
	const char *name;
	const char *summary; /* of a subcommand */
	const char *help;
	/* argv[0] is its name. Returns 0, or a negative code with a message. */
	int (*run)(int argc, char **argv);
};

extern const struct command compile_command;
extern const struct command run_command;
extern const struct command bench_command;
extern const struct command inspect_command;
extern const struct command load_command;
extern const struct command unload_command;
extern const struct command reset_command;
extern const struct command fault_command;
extern const struct command unplug_command;
extern const struct command plug_command;
extern const struct command status_command;
extern const struct command watch_command;
extern const struct command doctor_command;

/* Runs @command, which is @program or a subcommand of it. Returns the exit status. */
int command_main(const char *program, const struct command *command, int argc, char **argv);
int flush_output(void);

#define usage_error(...) vn_fail(-EUSAGE, __VA_ARGS__)

/*
 * Calls @handle for each option, and leaves the operands from argv[optind] on.
 * A long option's value is its letter; @letters lists those that may stand alone.
 */
int parse_options(int argc, char **argv, const char *letters, const struct option *options,
		  int (*handle)(void *context, int letter, char *argument), void *context);
int no_operands(int argc, char **argv);
int parse_count(const char *option, const char *text, u64 low, u64 high, u64 *value);
/* For a command whose one operand is a model. */
int model_operand(int argc, char **argv, const char **path);

/* In either case of letters. */
bool has_suffix(const char *path, const char *suffix);

/* Takes over the message of a libvneuron call that failed. */
static inline int from_runtime(int result)
{
	return result < 0 ? vn_fail(result, "%s", vneuron_error()) : result;
}

#endif
