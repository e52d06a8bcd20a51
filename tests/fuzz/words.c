// SPDX-License-Identifier: MIT
/*
 * What users type, and what /proc says of it. An input's first byte says which grammar
 * the rest is in. Zero bytes divide a command line's words.
 */
#include "common/core_list.h"
#include "fuzz.h"
#include "tools/nccom-test/nccom.h"
#include "tools/shared/files/source.h"
#include "tools/shared/view/procfs.h"

#define MAX_WORDS 2048

/* Between inputs it is empty, and the fuzzer's own files can be read. */
static struct vn_blob current;

DECLARE_WRAPPED(fopen);
DECLARE_WRAPPED(vn_file_read);

/* Each file of /proc holds the input. */
FILE *WRAP(fopen)(const char *path, const char *mode)
{
	return current.data ? fmemopen(current.data, current.size, mode) : REAL(fopen)(path, mode);
}

/* A file of hosts holds its own name, so that no path that an input makes up is opened. */
int WRAP(vn_file_read)(const char *path, struct vn_blob *blob)
{
	if (!current.data)
		return REAL(vn_file_read)(path, blob);
	*blob = copy_of(path, strlen(path) + 1);
	blob->size--;
	return 0;
}

/* In blocks of their own, for ASan. */
static int split(struct input input, char **words)
{
	int count = 0;

	for (; input.size && count < MAX_WORDS; count++) {
		must((words[count] = strndup((const char *)input.data, input.size)));
		take_bytes(&input, strlen(words[count]) + 1);
	}
	words[count] = NULL;
	return count;
}

static void free_words(char **words)
{
	while (*words)
		free(*words++);
}

/* By another road than the parser's: in a text that it accepts, whatever is no digit divides. */
static bool is_named(const char *text, unsigned int id)
{
	while (*(text += strcspn(text, "0123456789"))) {
		char *rest;
		unsigned long first = strtoul(text, &rest, 10), last = first;

		rest += strspn(rest, " \t\r\n");
		if (*rest == '-')
			last = strtoul(rest + 1, &rest, 10);
		if (id >= first && id <= last)
			return true;
		text = rest;
	}
	return false;
}

static void check(int err, const char *text, unsigned int total, const struct vn_core_list *list)
{
	unsigned int count = 0;

	if (err) {
		must(err == -EINVAL);
		must_explain();
		return;
	}
	for (unsigned int id = 0; id < VN_MAX_LISTED_CORES; id++)
		if (is_named(text, id))
			must(id < total && count < list->count && list->ids[count++] == id);
	must(count == list->count);
}

/* How many there are, and then the text. */
static void try_cores(struct input input)
{
	unsigned int total = take(&input, u16) % (2 * VN_MAX_LISTED_CORES);
	char *text = strndup((const char *)input.data, input.size);
	struct vn_core_list list;
	int err;

	must(text);
	check(vn_parse_cores(text, total, true, &list), text, total, &list);

	err = vn_parse_cores(text, total, false, &list);
	check(err, text, total, &list);
	must(err || !list.count || list.ids[list.count - 1] - list.ids[0] == list.count - 1);

	err = vn_parse_devices(text, total, &list);
	if (strcasecmp(text, "all") != 0)
		check(err, text, total, &list);
	else
		must(!err && list.count == min_t(unsigned int, total, VN_MAX_LISTED_CORES));
	free(text);
}

static void check_source(const struct source *source)
{
	size_t sizes = 0;

	for (const struct vn_dim_option *dim = source->dims; dim < source->dims + source->dim_count;
	     sizes += dim++->count) {
		must(dim->count && dim->sizes == source->sizes + sizes);
		for (u32 i = 0; i < dim->count; i++)
			must(dim->sizes[i] <= VNEURON_MAX_DIM);
	}
	must(sizes == source->size_count);
	for (size_t i = 0; i < source->shape_count; i++)
		must(source->shapes[i].rank <= VNEFF_MAX_RANK);
}

/* Each word is an option's letter and its argument. The files of --const have their own targets. */
static void try_compiler(struct input input)
{
	struct source *source = calloc(1, sizeof(*source));
	char *words[MAX_WORDS + 1];
	int err = 0;

	must(source);
	split(input, words);
	for (char **word = words; *word && !err; word++)
		if (**word && **word != 'C')
			err = source_option(source, **word, *word + 1);
	if (!err)
		check_source(source);
	if (err || source_refuse_options(source))
		must_explain();
	free_words(words);
	free(source);
}

static void try_nccom(struct input input)
{
	char *words[MAX_WORDS + 2] = { strdup("nccom-test") };
	int count = 1 + split(input, words + 1), err;
	struct test test;

	optind = 0; /* which makes getopt forget the last command line */
	err = read_test(&test, count, words);
	if (!err)
		must(test.least <= test.most && test.step && test.ranks &&
		     !(test.ranks % test.nodes) && test.statistic_count);
	else if (err != -EHELP && err != -EVERSION)
		must_explain();
	free(test.hosts);
	free_words(words);
}

static void try_procfs(struct input input)
{
	static struct host host;
	size_t room = 1 + input.size % 64;
	char *command = malloc(room);

	must(command);
	procfs_host(&host);
	must(host.cpu_count <= ARRAY_SIZE(host.cpus));
	procfs_times(1);
	must(procfs_command(1, command, room) == (*command != '\0'));
	free(command);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const parsers[])(struct input) = { try_cores, try_compiler, try_nccom,
							 try_procfs };
	struct input input = { data, size };
	u8 choice = take(&input, u8);

	current = copy_of(input.data, input.size);
	parsers[choice % ARRAY_SIZE(parsers)](input);
	free(current.data);
	current.data = NULL;
	return 0;
}
