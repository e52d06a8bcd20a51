/* SPDX-License-Identifier: MIT */
#ifndef VN_PROGRAM_JSON_H
#define VN_PROGRAM_JSON_H

#include <jansson.h>

/* Prints @value on a line and drops it. NULL is what jansson made of a failure to build it. */
int print_json(json_t *value);
/* A user's text, exactly if it is UTF-8, and else with \xNN for what cannot be shown. */
json_t *json_text(const char *text);

#endif
