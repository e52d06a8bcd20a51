/* SPDX-License-Identifier: MIT */
#ifndef FUZZ_MUTATE_MESSAGE_H
#define FUZZ_MUTATE_MESSAGE_H

#include <protobuf-c/protobuf-c.h>

#include "fuzz.h"

/*
 * Changes one field, at any depth, of the message of @type in @data, and returns its new
 * size. @suggest gives a text for a field, or NULL for one that the message has elsewhere.
 */
size_t mutate_message(const ProtobufCMessageDescriptor *type, u8 *data, size_t size,
		      size_t capacity, const char *(*suggest)(const char *field));

#endif
