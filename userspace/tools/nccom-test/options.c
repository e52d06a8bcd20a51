// SPDX-License-Identifier: MIT
/* AWS's command line, in which some options take all the words that follow. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "tools/nccom-test/nccom.h"

#define DEFAULT_SIZE (32U << 20)
#define MAX_SIZE BIT_ULL(40)
#define MAX_ITERATIONS 10000000
#define NO_SIZE UINT64_MAX

static const struct operation operations[] = {
	{ "all_reduce", "allr", VNEURON_ALL_REDUCE, .passes = 2 },
	{ "all_gather", "allg", VNEURON_ALL_GATHER, .wide_output = true, .passes = 1 },
	{ "reduce_scatter", "redsct", VNEURON_REDUCE_SCATTER, .wide_input = true, .passes = 1 },
	{ "alltoall", "alltoall", VNEURON_ALL_TO_ALL, true, true, 1 },
	{ "sendrecv", "permute", VNEURON_SEND_RECEIVE },
	{ "barrier", "barrier", VNEURON_BARRIER },
};

static const struct element_type types[] = {
	{ "uint8", VNEURON_DTYPE_UINT8, 1 },   { "int8", VNEURON_DTYPE_INT8, 1 },
	{ "fp8", VNEURON_HOST_FLOAT8, 1 },     { "uint16", VNEURON_HOST_UINT16, 2 },
	{ "int16", VNEURON_HOST_INT16, 2 },    { "fp16", VNEURON_DTYPE_FLOAT16, 2 },
	{ "bf16", VNEURON_DTYPE_BFLOAT16, 2 }, { "uint32", VNEURON_HOST_UINT32, 4 },
	{ "int32", VNEURON_DTYPE_INT32, 4 },   { "fp32", VNEURON_DTYPE_FLOAT32, 4 },
};

struct reader {
	struct test *test;
	int argc;
	char **argv;
};

static const struct operation *find_operation(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (!strcasecmp(name, operations[i].name) ||
		    !strcasecmp(name, operations[i].short_name))
			return &operations[i];
	return NULL;
}

static char *further_word(const struct reader *reader)
{
	char *word = optind < reader->argc ? reader->argv[optind] : NULL;

	if (!word || *word == '-' || find_operation(word))
		return NULL;
	optind++;
	return word;
}

static int parse_size(const char *option, const char *text, u64 *size)
{
	static const char units[] = "kmg";
	const char *rest = text, *unit;

	if (vn_scan_number(&rest, MAX_SIZE, size)) {
		unit = *rest ? strchr(units, tolower(*rest)) : NULL;
		if (unit && *size <= MAX_SIZE >> 10 * (unit - units + 1)) {
			*size <<= 10 * (unit - units + 1);
			rest += 1 + (tolower(rest[1]) == 'i');
		}
		if (*size && !rest[tolower(*rest) == 'b'])
			return 0;
	}
	return usage_error("%s takes a size from 1 to 1024G, such as 4096 or 32M, not '%s'", option,
			   text);
}

static int parse_type(struct test *test, const char *name)
{
	for (test->type = types; test->type < types + ARRAY_SIZE(types); test->type++)
		if (!strcasecmp(name, test->type->name))
			return 0;
	return usage_error("there is no type '%s'", name);
}

static int parse_check(struct test *test, const char *data)
{
	test->check = data && !strcasecmp(data, "all_ones") ? CHECK_ONES : CHECK_RANDOM;
	if (data && test->check == CHECK_RANDOM && strcasecmp(data, "random") != 0)
		return usage_error("--check takes random or all_ones, not '%s'", data);
	return 0;
}

static int add_statistic(struct test *test, const char *name)
{
	double percentile = !strcmp(name, "min") ? 0 : !strcmp(name, "max") ? 100 : -1;
	char *end = NULL;

	if (*name == 'p' && isdigit(name[1]))
		percentile = strtod(name + 1, &end);
	if (end ? *end || percentile > 100 : percentile < 0 && strcmp(name, "avg") != 0)
		return usage_error("there is no statistic '%s'; take avg, min, max, or p0 to p100",
				   name);
	if (test->statistic_count == MAX_STATISTICS)
		return usage_error("--stats takes %d names at most", MAX_STATISTICS);
	test->statistics[test->statistic_count++] = (struct statistic){ name, percentile };
	return 0;
}

static int add_host(struct test *test, const char *host)
{
	char *hosts;

	if (*host == '-')
		return usage_error("'%s' is no host", host);
	if (asprintf(&hosts, "%s%s%s", test->hosts ?: "", test->hosts ? "," : "", host) < 0)
		return vn_out_of_memory();
	free(test->hosts);
	test->hosts = hosts;
	return 0;
}

/* As in MPI's, what follows a name on its line is of no account here. */
static int read_hosts(struct test *test, const char *path)
{
	struct vn_blob file;
	char *text, *line;
	int err = vn_file_read(path, &file), count = 0;

	if (err)
		return err;
	text = file.data;
	text += strncmp(text, VN_BYTE_ORDER_MARK, 3) ? 0 : 3;
	if (strlen(file.data) != file.size)
		err = vn_fail(-EINVAL, "%s is not plain text; save it as UTF-8", path);
	while (!err && (line = strsep(&text, "\r\n"))) {
		line += strspn(line, " \t");
		line[strcspn(line, " \t#")] = '\0';
		if (*line)
			err = count++ < VNEURON_MAX_RANKS ?
				      add_host(test, line) :
				      vn_fail(-EINVAL, "%s has over %d hosts; list fewer", path,
					      VNEURON_MAX_RANKS);
	}
	free(file.data);
	return err || count ? err :
			      vn_fail(-EINVAL, "%s names no host; put one on each line", path);
}

static int add_all(const struct reader *reader, const char *word,
		   int (*add)(struct test *, const char *))
{
	int err;

	do
		err = add(reader->test, word);
	while (!err && (word = further_word(reader)));
	return err;
}

static int handle(void *context, int letter, char *argument)
{
	const struct reader *reader = context;
	struct test *test = reader->test;

	switch (letter) {
	case 'r':
		return parse_count("--nworkers", argument, 1, VNEURON_MAX_RANKS, &test->ranks);
	case 'N':
		return parse_count("--nnodes", argument, 1, VNEURON_MAX_RANKS, &test->nodes);
	case 'R':
		return parse_count("--node-rank", argument, 0, VNEURON_MAX_RANKS - 1, &test->node);
	case 'b':
		return parse_size("--minbytes", argument, &test->least);
	case 'e':
		return parse_size("--maxbytes", argument, &test->most);
	case 'i':
		return parse_size("--stepbytes", argument, &test->step);
	case 'f':
		return parse_count("--stepfactor", argument, 2, 1024, &test->factor);
	case 'n':
		return parse_count("--iters", argument, 1, MAX_ITERATIONS, &test->iterations);
	case 'w':
		return parse_count("--warmup_iters", argument, 0, MAX_ITERATIONS, &test->warm_ups);
	case 'D':
		return parse_count("--seed", argument, 0, UINT64_MAX, &test->seed);
	case 'd':
		return parse_type(test, argument);
	case 'c':
		return parse_check(test, argument ?: further_word(reader));
	case 't':
		return add_all(reader, argument, add_statistic);
	case 's':
		return add_all(reader, argument, add_host);
	case 'H':
		return read_hosts(test, argument);
	case 'J':
		test->report = argument;
		return 0;
	default:
		test->under_slurm |= letter == 'S';
		test->shows_algorithm |= letter == 'A';
		test->shows_sides |= letter == 'O';
		return 0;
	}
}

static int settle(struct test *test)
{
	if (test->least == NO_SIZE)
		test->least = min_t(u64, test->most, DEFAULT_SIZE);
	if (test->most == NO_SIZE)
		test->most = max_t(u64, test->least, DEFAULT_SIZE);
	if (test->operation->kind == VNEURON_BARRIER)
		test->least = test->most = 0;
	if (!test->statistic_count)
		add_statistic(test, "avg");
	if (!test->ranks)
		return usage_error("say how many ranks, with -r N");
	if (test->least > test->most)
		return usage_error("--minbytes is above --maxbytes");
	if (test->step && test->factor)
		return usage_error("give --stepbytes or --stepfactor, not both");
	if (test->ranks % test->nodes)
		return usage_error("%llu ranks cannot be shared evenly among %llu nodes",
				   test->ranks, test->nodes);
	if (test->node != NO_NODE && test->node >= test->nodes)
		return usage_error("there is no node %llu of %llu; count them from 0", test->node,
				   test->nodes);
	if (test->type->dtype == VNEURON_HOST_FLOAT8 &&
	    (test->operation->kind == VNEURON_ALL_REDUCE ||
	     test->operation->kind == VNEURON_REDUCE_SCATTER))
		return usage_error("fp8 cannot be reduced; take another type");
	test->step = test->step ?:
				  DIV_ROUND_UP(test->most - test->least + !(test->most - test->least),
					       10);
	return 0;
}

int read_test(struct test *test, int argc, char **argv)
{
	static const struct option options[] = {
		{ "nworkers", required_argument, NULL, 'r' },
		{ "nnodes", required_argument, NULL, 'N' },
		{ "node-rank", required_argument, NULL, 'R' },
		{ "minbytes", required_argument, NULL, 'b' },
		{ "maxbytes", required_argument, NULL, 'e' },
		{ "stepbytes", required_argument, NULL, 'i' },
		{ "stepfactor", required_argument, NULL, 'f' },
		{ "iters", required_argument, NULL, 'n' },
		{ "warmup_iters", required_argument, NULL, 'w' },
		{ "datatype", required_argument, NULL, 'd' },
		{ "check", optional_argument, NULL, 'c' },
		{ "seed", required_argument, NULL, 'D' },
		{ "stats", required_argument, NULL, 't' },
		{ "hosts", required_argument, NULL, 's' },
		{ "hosts-file", required_argument, NULL, 'H' },
		{ "slurm-mode", no_argument, NULL, 'S' },
		{ "report-to-json-file", required_argument, NULL, 'J' },
		{ "show-algorithm", no_argument, NULL, 'A' },
		{ "show-input-output-size", no_argument, NULL, 'O' },
		{ "non-interactive", no_argument, NULL, 'I' },
		{},
	};
	struct reader reader = { test, argc, argv };
	int err;

	*test = (struct test){ .type = types,
			       .nodes = 1,
			       .node = NO_NODE,
			       .least = NO_SIZE,
			       .most = NO_SIZE,
			       .iterations = 20,
			       .warm_ups = 5 };
	err = parse_options(argc, argv, "r:N:b:e:i:f:n:w:d:ct:s:S", options, handle, &reader);
	if (err)
		return err;
	if (optind == argc)
		return usage_error("name an operation, such as all_reduce");
	test->operation = find_operation(argv[optind++]);
	if (!test->operation)
		return usage_error("there is no operation '%s'", argv[optind - 1]);
	return no_operands(argc, argv) ?: settle(test);
}
