/* SPDX-License-Identifier: MIT */
/* From a source to a .vneff: the file itself, or what it compiles to. One is open at a time. */
#ifndef VN_TOOL_MODEL_FILE_H
#define VN_TOOL_MODEL_FILE_H

#include "tools/shared/files/source.h"

struct model_file {
	struct source *source;
	struct vn_blob bytes;
	int fd; /* of which those are a mapping, or -1 if they came down a pipe */
	bool is_vneff;
	struct vneff lender;
	struct vn_compile_options options;
	struct vn_compiled *compiled;
};

/* It has something to close even if this fails. */
int model_file_open(struct model_file *file, struct source *source);
/* Sets file->compiled, and prints new notices. It refuses a .vneff. */
int model_file_compile(struct model_file *file);
/* While it compiles, and until the import ends: takes another lender, or none. */
int model_file_borrow(struct model_file *file, const char *path);
/* The file itself, once; or what it compiles to, as often as the source changes. */
int model_file_vneff(struct model_file *file, struct vneff_file *vneff);
void model_file_close(struct model_file *file);
/* What the compiler has noticed so far, or NULL. */
const char *model_notice(enum vn_notice kind);

/*
 * All of that at once. There are always bytes. If there is a descriptor too, they are a mapping,
 * and to read through that would make the whole file count as our memory.
 */
int open_vneff(struct source *source, struct vneff_file *vneff);
void close_vneff(const struct vneff_file *vneff);

#endif
