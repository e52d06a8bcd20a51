// SPDX-License-Identifier: MIT
#include "tools/shared/command.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* @before is optind as it was. It has not moved if the letter was not the last of its word. */
static int bad_option(int letter, char **argv, int before)
{
	const char *word = argv[optind == before ? optind : optind - 1];

	if (letter == ':')
		return usage_error("%s needs a value", word);
	if (!strcmp(word, "--help") || optopt == 'h')
		return -EHELP;
	if (!strcmp(word, "--version"))
		return -EVERSION;
	if (optopt && strncmp(word, "--", 2) != 0)
		return usage_error("unknown option -%c", optopt);
	return usage_error("unknown option %s", word);
}

int parse_options(int argc, char **argv, const char *letters, const struct option *options,
		  int (*handle)(void *context, int letter, char *argument), void *context)
{
	char quiet_letters[32];
	int letter, err = 0;

	snprintf(quiet_letters, sizeof(quiet_letters), "%s:%s", *letters == '+' ? "+" : "",
		 letters + (*letters == '+'));
	for (int before = optind;
	     !err && (letter = getopt_long(argc, argv, quiet_letters, options, NULL)) != -1;
	     before = optind)
		err = letter == '?' || letter == ':' ? bad_option(letter, argv, before) :
						       handle(context, letter, optarg);
	return err;
}

int no_operands(int argc, char **argv)
{
	return optind < argc ? usage_error("'%s' is not an option", argv[optind]) : 0;
}

int help_or_version(const char *word)
{
	if (!strcmp(word, "--help") || !strcmp(word, "-h"))
		return -EHELP;
	return strcmp(word, "--version") ? 0 : -EVERSION;
}

int no_such_action(const char *command, const char *word, const char *actions)
{
	int err = help_or_version(word);

	if (err)
		return err;
	if (*word)
		return usage_error("'%s' is followed by %s, not '%s'", command, actions, word);
	return usage_error("say what to do: %s", actions);
}

int parse_count(const char *option, const char *text, u64 low, u64 high, u64 *value)
{
	if (vn_parse_number(text, high, value) && *value >= low)
		return 0;
	return usage_error("%s takes a whole number from %llu to %llu, not '%s'", option, low, high,
			   text);
}

int model_operand(int argc, char **argv, const char **path)
{
	if (optind == argc)
		return usage_error("no model is given");
	if (optind + 1 < argc)
		return usage_error("one model is enough, and '%s' would be a second",
				   argv[optind + 1]);
	*path = argv[optind];
	return 0;
}

int own_folder(char *folder)
{
	if (!realpath("/proc/self/exe", folder))
		return vn_fail(vn_errno(),
			       "cannot tell where vneuron is installed: %m; mount /proc");
	*strrchr(folder, '/') = '\0';
	return 0;
}

bool has_suffix(const char *path, const char *suffix)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcasecmp(dot, suffix);
}

int flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		return vn_fail(-EIO, "cannot write to standard output: %s", strerror(errno));
	return 0;
}

/* @subcommand is NULL if @err came from the program itself. */
static int conclude(const char *program, const char *subcommand, int err)
{
	if (err == -EVERSION)
		printf("%s " VNEURON_VERSION "\n", program);
	if (!err || err == -EHELP || err == -EVERSION)
		err = flush_output();
	if (!err)
		return EXIT_SUCCESS;

	if (err == -EUSAGE)
		vn_error_append("; see '%s%s%s --help'", program, subcommand ? " " : "",
				subcommand ?: "");
	fprintf(stderr, "%s: %s\n", program, vn_error());
	return err == -EUSAGE ? EXIT_USAGE : EXIT_FAILURE;
}

int command_main(const char *program, const struct command *command, int argc, char **argv)
{
	int err;

	/* A write past 'ulimit -f' must fail with a message, and not end the program. */
	signal(SIGXFSZ, SIG_IGN);
	err = command->run(argc, argv);
	if (err == -EHELP)
		fputs(command->help, stdout);
	return conclude(program, strcmp(program, command->name) != 0 ? command->name : NULL, err);
}

static void print_overview(const struct program *program, FILE *stream)
{
	fprintf(stream, "Usage: %s COMMAND [ARGUMENT]...\n\n%s\n\n", program->name,
		program->purpose);
	for (const struct command *const *command = program->commands; *command; command++)
		fprintf(stream, "  %-12s %s\n", (*command)->name, (*command)->summary);
	fprintf(stream,
		"\n'%s COMMAND --help' says more, and '%s --version' which release this is.\n\n"
		"Example: %s\n",
		program->name, program->name, program->example);
}

static int without_subcommand(const struct program *program, const char *word)
{
	if (!strcmp(word, "--version"))
		return -EVERSION;
	if (strcmp(word, "--help") != 0 && strcmp(word, "-h") != 0 && strcmp(word, "help") != 0)
		return usage_error("unknown command '%s'", word);
	print_overview(program, stdout);
	return 0;
}

int program_main(const struct program *program, int argc, char **argv)
{
	if (argc < 2) {
		print_overview(program, stderr);
		return EXIT_USAGE;
	}
	for (const struct command *const *command = program->commands; *command; command++)
		if (!strcmp((*command)->name, argv[1]))
			return command_main(program->name, *command, argc - 1, argv + 1);
	return conclude(program->name, NULL, without_subcommand(program, argv[1]));
}
