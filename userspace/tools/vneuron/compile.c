// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/questions.h"
#include "tools/shared/failure.h"
#include "tools/shared/json.h"
#include "tools/shared/files/model_file.h"
#include "tools/shared/files/progress.h"
#include "tools/vneuron/stay.h"
#include "tools/vneuron/subcommands.h"

struct request {
	struct source source;
	struct vn_blob findings;
	const char *output;
	bool list_operators;
	u64 socket; /* of --stay */
	bool stays; /* this is a child, whose parent waits for the next part */
	struct model_file file;
};

static struct request request;

/* The files of external data, as the keys of an object. */
static json_t *data_files;

static void note_data_file(const char *location)
{
	json_object_set_new_nocheck(data_files, location, json_null());
}

static int print_report(void)
{
	static const char *const kinds[VN_NOTICES] = { "float64", "parts", "random" };
	json_t *names = json_array(), *notes = NULL, *unused;
	const char *name;

	json_object_foreach(data_files, name, unused)
		json_array_append_new(names, json_text(name));
	for (enum vn_notice kind = 0; kind < VN_NOTICES; kind++) {
		if (!model_notice(kind))
			continue;
		notes = notes ?: json_object();
		json_object_set_new(notes, kinds[kind], json_text(model_notice(kind)));
	}
	return print_json(json_pack("{s:o, s:o*, s:o*}", "external_data", names, "notes", notes,
				    "stays", request.stays ? json_true() : NULL));
}

static int choose_pass(struct source *source, const char *name)
{
	char names[256] = "", *end = names;

	for (size_t i = 0; vn_pass_name(i); i++) {
		if (!strcmp(vn_pass_name(i), name)) {
			source->print_after = name;
			return 0;
		}
		end += snprintf(end, names + sizeof(names) - end, "%s, ", vn_pass_name(i));
	}
	return usage_error("--print-after takes one of %snot '%s'", names, name);
}

static int set_max_tokens(struct source *source, const char *text)
{
	u64 count = 0;
	int err = parse_count("--max-tokens", text, VN_MIN_TOKENS, VN_MAX_TOKENS, &count);

	source->max_tokens = count;
	return err;
}

/* The compiler keeps pointers into them, so they never move. */
static int add_findings(const void *bytes, size_t size)
{
	static u8 room[VN_MAX_FINDINGS];
	struct vn_blob *findings = &request.findings;

	if (size > sizeof(room) - findings->size)
		return usage_error("no model asks for over %zu bytes of findings; pass fewer",
				   sizeof(room));
	memcpy(room + findings->size, bytes, size);
	*findings = (struct vn_blob){ room, findings->size + size };
	request.source.findings = findings;
	return 0;
}

/* In place, as two digits make one byte. */
static int set_findings(char *text)
{
	size_t length = strlen(text);

	if (length % 2 || strspn(text, "0123456789abcdefABCDEF") != length)
		return usage_error("--findings takes pairs of hexadecimal digits, not '%s'", text);
	for (size_t at = 0; at < length; at += 2)
		text[at / 2] = (char)strtoul((char[]){ text[at], text[at + 1], '\0' }, NULL, 16);
	request.findings.size = 0;
	return add_findings(text, length / 2);
}

static int await_findings(void)
{
	struct next_part next;
	int result = stay_for_next_part((int)request.socket, &next);

	request.stays = !result;
	if (result <= 0)
		return result;
	request.output = next.output;
	/* Whatever is wrong with the lender, it is not for the model to be exported again. */
	if (model_file_borrow(&request.file, next.lender))
		return -EINVAL;
	return add_findings(next.findings.data, next.findings.size) ?: result;
}

static int set_socket(const char *text)
{
	request.source.await_findings = await_findings;
	request.source.findings = &request.findings;
	request.source.lends = true;
	return parse_count("--stay", text, STDERR_FILENO + 1, INT_MAX, &request.socket);
}

static int handle(void *context, int letter, char *argument)
{
	if (letter == 'o')
		request.output = argument;
	else if (letter == 'b')
		request.source.lender = argument;
	else if (letter == 'L')
		request.source.lends = true;
	else if (letter == 'l')
		request.list_operators = true;
	else if (letter == 'T')
		return set_max_tokens(&request.source, argument);
	else if (letter == 'F')
		return set_findings(argument);
	else if (letter == 'Y')
		return set_socket(argument);
	else if (letter == 'p')
		return choose_pass(&request.source, argument);
	else if (letter == 'j')
		request.source.prints_json = true;
	else
		return source_option(&request.source, letter, argument);
	return 0;
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return a && b && !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool holds_weights(const char *output)
{
	const char *model = request.source.path, *slash = strrchr(model, '/'), *location;
	char path[2 * PATH_MAX];
	json_t *unused;

	json_object_foreach(data_files, location, unused) {
		snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - model) : 0, model,
			 location);
		if (is_same_file(path, output))
			return true;
	}
	return false;
}

static bool have_equal_input_sizes(const struct vneff *model, u32 a, u32 b)
{
	for (u32 i = 0; i < model->info->input_count; i++)
		if (vneff_tensor_size(&vneff_ports(model, a)[i]) !=
		    vneff_tensor_size(&vneff_ports(model, b)[i]))
			return false;
	return true;
}

/* A grid of powers of two has such pairs, and the refusal would come only once it is deployed. */
static void note_twin_buckets(const struct vneff *model)
{
	for (u32 b = 1; b < model->bucket_count; b++) {
		for (u32 a = 0; a < b; a++) {
			if (!have_equal_input_sizes(model, a, b))
				continue;
			vn_error_set(
				"the buckets %s and %s have inputs of equal sizes, so neuron-rtd "
				"cannot tell them apart, nor libnrt unless their outputs differ; "
				"for those, compile the two into separate files",
				model->strings + model->buckets[a].name,
				model->strings + model->buckets[b].name);
			fprintf(stderr, "vneuron: note: %s\n", vn_error());
			return;
		}
	}
}

static int write_model(struct model_file *file)
{
	struct vn_staged_file staged;
	int err = model_file_compile(file);

	if (err || !request.output)
		return err;
	if (holds_weights(request.output))
		return usage_error(
			"the output would overwrite the model's weights in %s; choose another name",
			request.output);
	err = vn_file_stage_with(&staged, request.output, vn_compiled_write, file->compiled);
	if (!err)
		err = vn_file_commit(&staged);
	if (err)
		failure_set_kind("output");
	else
		note_twin_buckets(vn_compiled_tables(file->compiled));
	return err;
}

static int compile_to_file(void)
{
	struct source *source = &request.source;
	int err;

	if (source->print_after && source->prints_json)
		return usage_error("--print-after and --json would mix their output; drop one");
	if (!request.output && !source->print_after)
		return usage_error("no output is given; add -o MODEL.vneff");
	if (is_same_file(source->path, request.output) ||
	    is_same_file(source->lender, request.output))
		return usage_error("the output would overwrite the model %s; choose another name",
				   request.output);
	data_files = json_object();
	source->opened = note_data_file;
	err = model_file_open(&request.file, source);
	if (!err)
		err = write_model(&request.file);
	/* The file stays open, as the process's end frees it all far sooner. */
	progress_end();
	if (!err && source->prints_json)
		err = print_report();
	fflush(stdout);
	return err;
}

static int compile(int argc, char **argv)
{
	static const struct option options[] = {
		SOURCE_OPTIONS,
		{ "output", required_argument, NULL, 'o' },
		{ "borrow", required_argument, NULL, 'b' },
		{ "lend", no_argument, NULL, 'L' },
		{ "max-tokens", required_argument, NULL, 'T' },
		{ "findings", required_argument, NULL, 'F' },
		{ "stay", required_argument, NULL, 'Y' },
		{ "operators", no_argument, NULL, 'l' },
		{ "print-after", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{},
	};
	int err = parse_options(argc, argv, "o:", options, handle, NULL);

	if (err)
		return err;
	if (request.list_operators) {
		for (const char *name = vn_next_operator(""); name; name = vn_next_operator(name))
			puts(name);
		return 0;
	}
	err = model_operand(argc, argv, &request.source.path);
	if (err)
		return err;
	return compile_to_file();
}

static int compile_and_report(int argc, char **argv)
{
	return failure_report(argc, argv, compile(argc, argv));
}

const struct command compile_command = {
	.name = "compile",
	.summary = "turn an ONNX model into a .vneff",
	.help = "Usage: vneuron compile MODEL.onnx -o MODEL.vneff [OPTION]...\n\n"
		"Compiles a model for fixed input shapes.\n\n"
		"  -o, --output FILE      where to write the result\n" SOURCE_HELP
		"  --max-tokens N         make a language model a decoder, whose cache stays on the device\n"
		"                         and has room for N tokens\n"
		"  --borrow FILE.vneff    leave out the weights that this model has, to be loaded beside it\n"
		"  --lend                 prepare for that: pack the weights so that they serve any batch\n"
		"  --findings HEX         for programs: compile the next part of a model whose sizes depend on\n"
		"                         its data, after these bytes that the earlier parts have found\n"
		"  --stay FD              for programs: then wait at this socket for the findings of the next\n"
		"  --json                 print which files of external data it read, or why it failed\n"
		"  --print-after PASS     print the graph after a pass, such as import, lowering or placing\n"
		"  --operators            list the supported ONNX operators instead\n\n"
		"Example: vneuron compile bert.onnx -o bert.vneff --dim batch=1 --dim sequence=32,128\n",
	.run = compile_and_report,
};
