/* SPDX-License-Identifier: MIT */
/* What the parts of 'vneuron fault' share. */
#ifndef VN_TOOL_FAULT_H
#define VN_TOOL_FAULT_H

#include "tools/shared/view/fault_names.h"
#include "tools/vneuron/target.h"

/* As a command's run(), where argv[0] is "add". */
int fault_add(int argc, char **argv);
int fault_list(struct vneuron *machine);

#endif
