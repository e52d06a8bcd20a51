/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. */
#ifndef VN_NPY_H
#define VN_NPY_H

#include "model/vneff.h"

/* In row-major order and the host's byte order, whatever the file had. */
struct npy {
	struct vn_blob file; /* the caller frees its data */
	char type[24];	     /* as NumPy names it, whether or not the chip has it */
	u32 rank;
	u32 dim[VNEFF_MAX_RANK];
	void *data;
	size_t size;
};

/* Takes over @file, even if it fails. */
int npy_parse(struct npy *array, struct vn_blob file);

struct npy_header {
	char bytes[256];
	size_t size;
};

/* What precedes an array's data in its file. */
struct npy_header npy_header_for(const char *type, size_t element_size, u32 rank, const u32 *dim);
/* The NumPy type that holds @dtype. It has no bfloat16, so that travels as its bits. */
const char *npy_type_for(u32 dtype);

#endif
