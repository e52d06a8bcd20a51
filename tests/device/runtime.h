/* SPDX-License-Identifier: MIT */
/* Using libvneuron on the chosen backend. What returns no error code asserts success. */
#ifndef TEST_RUNTIME_H
#define TEST_RUNTIME_H

#include <string.h>

#include "lib/programs.h"
#include "libvneuron/vneuron.h"
#include "runner.h"

/* With core 0 claimed, for the tests of runtime_case(). */
extern struct vneuron *machine;

#define assert_done(call) ck_assert_msg((call) == 0, "%s: %s", #call, vneuron_error())
#define assert_error_says(text) \
	ck_assert_msg(strstr(vneuron_error(), text), "'%s' lacks '%s'", vneuron_error(), text)
#define assert_fails(call, err, text)        \
	do {                                 \
		ck_assert_int_eq(call, err); \
		assert_error_says(text);     \
	} while (0)

/* A model, with a host tensor for each of its two ports. */
struct loaded {
	struct vneuron_model *model;
	struct vneuron_tensor *x;
	struct vneuron_tensor *y;
};

TCase *runtime_case(const char *name);
void open_machine(void);
void close_machine(void);
int claim_core(unsigned int core);

struct vneuron_tensor *new_tensor(unsigned int core, enum vneuron_placement placement, size_t size);
int try_load(unsigned int core, struct program program, struct vneuron_model **model);
struct loaded load(unsigned int core, struct program program);
void unload(struct loaded *loaded);
int run(struct loaded *loaded);
struct vneuron_job *submit(struct loaded *loaded);
/* Makes no assertion, and so suits any thread. */
bool doubles(struct loaded *loaded, float start);

#endif
