/* SPDX-License-Identifier: MIT */
/* For the tests of what only the module has. What returns no error code asserts success. */
#ifndef TEST_MODULE_H
#define TEST_MODULE_H

#include <string.h>

#include "uapi.h"

#define PAGE 4096
#define SYSFS_ROOT "/sys/devices/virtual/neuron_device/neuron0/"

#define assert_errno(failed, expected) ck_assert_int_eq((failed) ? errno : 0, expected)

TCase *arguments_case(void);
TCase *containers_case(void);
TCase *fdinfo_case(void);
TCase *files_case(void);
TCase *mishaps_case(void);
TCase *nodes_case(void);
TCase *pinning_case(void);
TCase *sysfs_case(void);

/* As uapi_case(), but device 0 starts and ends with no faults and with its counters at zero. */
TCase *module_case(const char *name);

/* The path of device 0's node, in the tests of module_case(). */
extern char node_path[];
/* Gives `node` a new client, which holds no core. */
void reopen_node(void);
/* Through a client of its own, which works while the device is lost. */
void act_on_device(enum vneuron_fault_action action);
void strike_now(enum vneuron_fault_kind kind, u32 core);

/* The text lasts until the next call. */
const char *read_text(const char *path);
int try_write(const char *path, const char *text);

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "no '%s' in:\n%s", part, text)

#endif
