/* SPDX-License-Identifier: MIT */
/* What the fuzz targets share. docs/security.md says how to run them. */
#ifndef FUZZ_H
#define FUZZ_H

#include <string.h>

#include "common/address.h"
#include "common/file.h"
#include "lib/must.h"
#include "lib/random.h"

#define PAGE 4096

/* libFuzzer's interface. Without it, replay.c stands in. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t capacity, unsigned int seed);
size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t capacity);

/* What is left of an input. Past its end it reads as zeroes. */
struct input {
	const u8 *data;
	size_t size;
};

struct input take_bytes(struct input *input, size_t size);
void take_into(struct input *input, void *value, size_t size);

#define take(input, type)                                    \
	({                                                   \
		type value__;                                \
                                                             \
		take_into(input, &value__, sizeof(value__)); \
		value__;                                     \
	})

/* In a block of exactly that size, for ASan. */
struct vn_blob copy_of(const void *data, size_t size);

/* Memory to time instructions in. Its pages are small, as the module's are. */
void *map_small_pages(size_t size);

/* A refusal must leave one line of printable text. Clears it, so that it cannot serve twice. */
void must_explain(void);

/* It goes with the process. A path in it lasts until the next call of these. */
const char *private_folder(void);
const char *private_path(const char *name);
const char *file_with(const char *name, struct input contents);
/* A place in it for a socket, which is free. */
struct address private_socket(const char *name);
/* What the socket has no room for is lost, as if the peer had sent nonsense. */
void say(int fd, const void *data, size_t size);
/* Says the header of an HTTP/2 frame, whose @size bytes the caller says next. */
void start_frame(int fd, u8 type, u8 flags, u32 stream, u32 size);

/* The linker sends the product's calls of @name here: see meson.build. */
#define WRAP(name) __wrap_##name
#define REAL(name) __real_##name
#define DECLARE_WRAPPED(name) __typeof__(name) WRAP(name), REAL(name)

/* Points the embedded backend at a machine of this process's own. */
void use_private_machine(void);

#endif
