/* SPDX-License-Identifier: MIT */
/* A JSON file that a person wrote, and messages that point at a line of it. */
#ifndef VN_PROGRAM_JSON_FILE_H
#define VN_PROGRAM_JSON_FILE_H

#include <jansson.h>

#include "common/file.h"

struct json_file {
	const char *path;
	struct vn_blob text;
	json_t *root;
};

int json_file_read(struct json_file *file, const char *path);
/* Also after a failure to read. */
void json_file_free(struct json_file *file);
/* Puts "PATH:LINE: " before the message, for @value in @parent. That is NULL for the root. */
int json_file_blame(const struct json_file *file, const json_t *parent, const json_t *value);
/* Jansson has one true, one false and one null, so only its key can tell which is meant. */
int json_file_blame_key(const struct json_file *file, const json_t *parent, const char *key);
int json_file_line(const struct json_file *file, const json_t *parent, const json_t *value);

#endif
