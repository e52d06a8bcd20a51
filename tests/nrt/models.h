/* SPDX-License-Identifier: MIT */
/* Tiny .vneff files, made without the compiler. The caller frees their data. */
#ifndef NRT_TEST_MODELS_H
#define NRT_TEST_MODELS_H

#include "model/vneff.h"

#define OPERAND_LENGTH 6
#define OPERAND_SIZE (OPERAND_LENGTH * sizeof(float))

/* difference = a - b, all float32 2x3 */
struct vn_blob subtraction_model(void);
/* The same, summed over all ranks. */
struct vn_blob summed_subtraction_model(void);
/* value = table[index], for OPERAND_LENGTH floats and an int32 */
struct vn_blob lookup_model(void);
/* No instructions: one scalar input, and @scratch_size bytes of activations. */
struct vn_blob idle_model(const char *input, u32 dtype, u64 scratch_size);

#endif
