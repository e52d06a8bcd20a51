/* SPDX-License-Identifier: MIT */
/* Those of the vneuron command. */
#ifndef VN_TOOL_SUBCOMMANDS_H
#define VN_TOOL_SUBCOMMANDS_H

#include "tools/shared/command.h"

extern const struct command compile_command;
extern const struct command run_command;
extern const struct command bench_command;
extern const struct command inspect_command;
extern const struct command exec_command;
extern const struct command load_command;
extern const struct command unload_command;
extern const struct command reset_command;
extern const struct command fault_command;
extern const struct command unplug_command;
extern const struct command plug_command;
extern const struct command status_command;
extern const struct command watch_command;
extern const struct command doctor_command;
extern const struct command generate_command;

#endif
