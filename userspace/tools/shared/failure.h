/* SPDX-License-Identifier: MIT */
/* A failure as JSON, for a program that runs the command and words advice of its own. */
#ifndef VN_TOOL_FAILURE_H
#define VN_TOOL_FAILURE_H

/* Says more than the errno does. */
void failure_set_kind(const char *kind);
/* Freezing this input, and the others so noted, would cure the failure. */
void failure_note_freezing(const char *input);
/*
 * The message, as it stands and before any file is named in it, says what is wrong with this
 * array. @numpy_type is what to convert it to, or NULL.
 */
void failure_blame_array(const char *kind, const char *name, const char *numpy_type);

/* Prints it if --json is among the arguments, even after one that was refused. Returns @err. */
int failure_report(int argc, char **argv, int err);

#endif
