// SPDX-License-Identifier: MIT
#include "tools/vneuron-runc/wide_json.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/file.h"

#define DIGITS "0123456789"
#define SAFE_DIGITS 18
#define MARK "\"\\u0000"

/* Of a string, a number, or else one character. */
static size_t token_length(const char *text)
{
	size_t length = 1;

	if (*text != '"')
		return strspn(text, DIGITS "+-.eE") ?: 1;
	while (text[length] && text[length] != '"')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + !!text[length];
}

static void disguise(FILE *out, const char *token, int length)
{
	bool wide = length > SAFE_DIGITS && strspn(token, DIGITS) == (size_t)length;

	fprintf(out, wide ? MARK "%.*s\"" : "%.*s", length, token);
}

static void reveal(FILE *out, const char *token, int length)
{
	int mark = strlen(MARK), digits = length - mark - 1;

	if (digits > SAFE_DIGITS && !strncmp(token, MARK, mark) &&
	    strspn(token + mark, DIGITS) == (size_t)digits)
		fprintf(out, "%.*s", digits, token + mark);
	else
		fprintf(out, "%.*s", length, token);
}

/* Frees @text. */
static int rewrite(char *text, void (*put)(FILE *out, const char *token, int length),
		   struct vn_blob *result)
{
	FILE *out = open_memstream((char **)&result->data, &result->size);

	for (const char *token = text; out && *token; token += token_length(token))
		put(out, token, (int)token_length(token));
	free(text);
	return out && !fclose(out) ? 0 : vn_out_of_memory();
}

int wide_json_read(const char *path, json_t **root)
{
	struct vn_blob file, text = {};
	json_error_t error;
	int err = vn_file_read(path, &file);

	if (!err)
		err = rewrite(file.data, disguise, &text);
	if (!err) {
		*root = json_loadb(text.data, text.size, JSON_ALLOW_NUL, &error);
		if (!*root)
			err = vn_fail(-EINVAL, "%s:%d: %s", path, error.line, error.text);
	}
	free(text.data);
	return err;
}

int wide_json_write(const char *path, const json_t *root)
{
	char *disguised = json_dumps(root, JSON_COMPACT);
	struct vn_staged_file file;
	struct vn_blob text = {};
	int err = disguised ? rewrite(disguised, reveal, &text) : vn_out_of_memory();

	if (!err)
		err = vn_file_stage(&file, path, &text, 1);
	free(text.data);
	if (err)
		return err;
	return vn_file_commit(&file);
}
