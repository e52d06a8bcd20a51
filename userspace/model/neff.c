// SPDX-License-Identifier: MIT
#include "model/neff.h"

#include <string.h>

#include "common/error.h"

#define NEWEST_MAJOR 2

enum {
	AT_HEADER_SIZE = 8,
	AT_ARCHIVE_SIZE = 16,
	AT_MAJOR = 24,
	AT_MINOR = 32,
	AT_NAME = 220,
	NAME_SIZE = 256,
};

static u64 field(const void *data, size_t offset)
{
	u64 value;

	memcpy(&value, (const char *)data + offset, sizeof(value));
	return value;
}

/* The format has no magic number, so this goes by the header's sizes. */
bool neff_recognise(const void *data, size_t size)
{
	return size >= NEFF_HEADER_SIZE && field(data, AT_HEADER_SIZE) == NEFF_HEADER_SIZE &&
	       field(data, AT_ARCHIVE_SIZE) <= size - NEFF_HEADER_SIZE &&
	       field(data, AT_MAJOR) <= NEWEST_MAJOR;
}

int neff_refuse(const void *data)
{
	return vn_fail(
		-EPROTONOSUPPORT,
		"this is a NEFF from AWS's Neuron compiler ('%.*s', version %llu.%llu), whose "
		"instruction set is private; export the model to ONNX and compile that with "
		"'vneuron compile'",
		NAME_SIZE, (const char *)data + AT_NAME, field(data, AT_MAJOR),
		field(data, AT_MINOR));
}
