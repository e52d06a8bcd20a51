// SPDX-License-Identifier: MIT
#include "tools/command.h"

#include <string.h>

static int bad_option(int letter, char **argv)
{
	const char *word = argv[optind - 1];

	if (letter == ':')
		return usage_error("%s needs a value", word);
	if (!strcmp(word, "--help") || optopt == 'h')
		return -EHELPED;
	if (optopt && strncmp(word, "--", 2) != 0)
		return usage_error("unknown option -%c", optopt);
	return usage_error("unknown option %s", word);
}

int parse_options(int argc, char **argv, const char *letters, const struct option *options,
		  int (*handle)(void *context, int letter, char *argument), void *context)
{
	char quiet_letters[32];
	int letter, err = 0;

	snprintf(quiet_letters, sizeof(quiet_letters), ":%s", letters);
	while (!err && (letter = getopt_long(argc, argv, quiet_letters, options, NULL)) != -1)
		err = letter == '?' || letter == ':' ? bad_option(letter, argv) :
						       handle(context, letter, optarg);
	return err;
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

bool has_suffix(const char *path, const char *suffix)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcasecmp(dot, suffix);
}
