// SPDX-License-Identifier: MIT
#include "tools/shared/json_file.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"

#define BETWEEN_TOKENS " \t\r\n,:]}"

int json_file_read(struct json_file *file, const char *path)
{
	json_error_t error;
	char *text;
	int err;

	*file = (struct json_file){ .path = path };
	err = vn_file_read(path, &file->text);
	if (err)
		return err;
	text = file->text.data;
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		return vn_fail(-EINVAL, "%s:1: this is UTF-16; save it as UTF-8", path);
	if (!strncmp(text, VN_BYTE_ORDER_MARK, strlen(VN_BYTE_ORDER_MARK)))
		memset(text, ' ', strlen(VN_BYTE_ORDER_MARK));

	file->root = json_loadb(text, file->text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY,
				&error);
	if (!file->root)
		return vn_fail(-EINVAL, "%s:%d: this is not JSON: %s", path, error.line,
			       error.text);
	return 0;
}

void json_file_free(struct json_file *file)
{
	json_decref(file->root);
	free(file->text.data);
}

/*
 * Jansson keeps no positions, but it keeps the order. So this goes through the
 * text in step with the values, one token for each key and each value.
 */
struct search {
	const char *at;
	const json_t *parent;
	const json_t *value;
	const char *key; /* instead of @value */
};

static void skip_token(struct search *search)
{
	const char *at = search->at;

	if (*at == '"') {
		for (at++; *at != '"'; at++)
			at += *at == '\\';
		at++;
	} else {
		at += *at == '{' || *at == '[' ? 1 : strcspn(at, BETWEEN_TOKENS);
	}
	search->at = at + strspn(at, BETWEEN_TOKENS);
}

/* NOLINTNEXTLINE(misc-no-recursion): Jansson limits the depth. */
static bool find(struct search *search, const json_t *parent, json_t *value)
{
	const char *key;
	json_t *child;
	size_t index;

	if (parent == search->parent && value == search->value)
		return true;
	skip_token(search);
	json_array_foreach(value, index, child)
		if (find(search, value, child))
			return true;
	json_object_foreach(value, key, child) {
		if (value == search->parent && search->key && !strcmp(key, search->key))
			return true;
		skip_token(search);
		if (find(search, value, child))
			return true;
	}
	return false;
}

static int line_of(const struct json_file *file, struct search search)
{
	const char *text = file->text.data;
	int line = 1;

	search.at = text + strspn(text, BETWEEN_TOKENS);
	find(&search, NULL, file->root);
	for (; text < search.at; text++)
		line += *text == '\n';
	return line;
}

int json_file_line(const struct json_file *file, const json_t *parent, const json_t *value)
{
	return line_of(file, (struct search){ .parent = parent, .value = value });
}

int json_file_blame_key(const struct json_file *file, const json_t *parent, const char *key)
{
	return vn_fail_at(-EINVAL, "%s:%d", file->path,
			  line_of(file, (struct search){ .parent = parent, .key = key }));
}

int json_file_blame(const struct json_file *file, const json_t *parent, const json_t *value)
{
	return vn_fail_at(-EINVAL, "%s:%d", file->path, json_file_line(file, parent, value));
}
