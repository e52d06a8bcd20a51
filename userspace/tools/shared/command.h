/* SPDX-License-Identifier: MIT */
/* What every program shares in reading its command line, and in ending. */
#ifndef VN_PROGRAM_COMMAND_H
#define VN_PROGRAM_COMMAND_H

#include <getopt.h>

#include "common/error.h"
#include "common/text.h"
#include "libvneuron/vneuron.h"

/* Beside the errnos and EUSAGE: a call for --help or --version. */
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

/* One that has subcommands. */
struct program {
	const char *name;
	const char *purpose;
	const char *example;
	const struct command *const *commands; /* up to a NULL */
};

/* Runs the subcommand that argv[1] names. Returns the exit status. */
int program_main(const struct program *program, int argc, char **argv);
/* Runs @command, which is @program or a subcommand of it. Returns the exit status. */
int command_main(const char *program, const struct command *command, int argc, char **argv);
int flush_output(void);

/*
 * Calls @handle for each option, and leaves the operands from argv[optind] on.
 * A long option's value is its letter; @letters lists those that may stand alone.
 * If it starts with '+', the first operand ends the options.
 */
int parse_options(int argc, char **argv, const char *letters, const struct option *options,
		  int (*handle)(void *context, int letter, char *argument), void *context);
int no_operands(int argc, char **argv);
/* Returns -EHELP or -EVERSION if @word calls for one of them, or else 0. */
int help_or_version(const char *word);
/* For a command that is followed by one of @actions, and got @word, which may be --help. */
int no_such_action(const char *command, const char *word, const char *actions);
int parse_count(const char *option, const char *text, u64 low, u64 high, u64 *value);
/* For a command whose one operand is a model. */
int model_operand(int argc, char **argv, const char **path);

/* Where the running program is, in PATH_MAX bytes. */
int own_folder(char *folder);
/* In either case of letters. */
bool has_suffix(const char *path, const char *suffix);

/* Takes over the message of a libvneuron call that failed. */
static inline int from_runtime(int result)
{
	return result < 0 ? vn_fail(result, "%s", vneuron_error()) : result;
}

#define query(machine, device, type, records, capacity)                            \
	from_runtime(vneuron_query(machine, device, VNEURON_QUERY_##type, records, \
				   sizeof(*(records)), capacity))

#endif
