/* SPDX-License-Identifier: MIT */
/*
 * JSON with integers beyond Jansson's, such as an OCI configuration's 2^64 - 1 for
 * "unlimited". They pass through unchanged, as strings that start with a zero byte.
 */
#ifndef VN_CONTAINER_WIDE_JSON_H
#define VN_CONTAINER_WIDE_JSON_H

#include <jansson.h>

int wide_json_read(const char *path, json_t **root);
/* Whole, or not at all. */
int wide_json_write(const char *path, const json_t *root);

#endif
