/* SPDX-License-Identifier: MIT */
/* The types that ranks exchange, and reducing them. */
#ifndef CC_ELEMENTS_H
#define CC_ELEMENTS_H

#include "common/util.h"

/* 0 for no type. */
u32 cc_dtype_size(u32 dtype);
const char *cc_dtype_name(u32 dtype);
/* NULL for no reduction. */
const char *cc_function_name(u32 function);

/*
 * Folds @count elements of each term, from the first term on. @result may be one of them. Halves
 * are added in float32 and rounded once, integers wrap, and a NaN is both least and greatest.
 */
void cc_reduce(u32 dtype, u32 function, void *result, const void *const *terms, u32 term_count,
	       size_t count);

#endif
