/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. */
#ifndef VN_NPY_H
#define VN_NPY_H

#include "model/vneff.h"

struct npy {
	struct vn_blob file; /* the caller frees its data */
	char type[24];	     /* as NumPy names it, whether or not the chip has it */
	u32 rank;
	u32 dim[VNEFF_MAX_RANK];
	const void *data;
	size_t size;
};

int npy_read(struct npy *array, const char *path);
int npy_stage(struct vn_staged_file *file, const char *path, u32 dtype, u32 rank, const u32 *dim,
	      const struct vn_blob *data);
/* The NumPy type that holds @dtype. It has no bfloat16, so that travels as its bits. */
const char *npy_type_for(u32 dtype);

#endif
