// SPDX-License-Identifier: MIT
#include "tools/vneuron/kmod.h"

#include <dlfcn.h>
#include <stddef.h>

#include "common/error.h"

struct libkmod libkmod;

static bool find_functions(void)
{
	void *library = dlopen("libkmod.so.2", RTLD_NOW);
	bool found = library;

#define FIND(name) found = found && (libkmod.name = dlsym(library, "kmod_" #name))
	FOR_KMOD_FUNCTIONS(FIND);
	return found;
}

int open_kmod(struct kmod_ctx **kmod)
{
	if (!find_functions())
		return vn_fail(-ELIBACC, "%s; install the package kmod", dlerror());
	*kmod = libkmod.new(NULL, NULL);
	if (!*kmod)
		return vn_out_of_memory();
	/* Its log would repeat our messages. */
	libkmod.set_log_priority(*kmod, 0);
	return 0;
}
