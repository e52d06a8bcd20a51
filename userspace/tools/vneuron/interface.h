/* SPDX-License-Identifier: MIT */
#ifndef VN_TOOL_INTERFACE_H
#define VN_TOOL_INTERFACE_H

#include "tools/shared/files/source.h"

/* A model's inputs and outputs as JSON, for a program that must know them before it has data. */
int print_interface(struct source *source);

#endif
