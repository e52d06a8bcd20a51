/* SPDX-License-Identifier: MIT */
/* The instruction set in words. What is unknown is "?", and the identity is "". */
#ifndef VN_MODEL_NAMES_H
#define VN_MODEL_NAMES_H

#include "common/util.h"

const char *vn_opcode_name(u32 opcode);
const char *vn_function_name(u32 function);
const char *vn_norm_name(u32 norm);
/* For a step that is one. */
const char *vn_collective_name(unsigned int step_kind);

#endif
