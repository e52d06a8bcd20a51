// SPDX-License-Identifier: MIT
#include "collectives/fabric_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

#define NAME "libfabric.so.1"

/* It takes no settings but from the environment, and reads those as it starts. */
static const struct {
	const char *name;
	const char *value;
} settings[] = {
	/* Scripts for AWS ask for EFA, which would hide these. */
	{ "FI_PROVIDER", "tcp,net,ofi_rxm" },
	/* Libraries that come with it would take over the program's signals. */
	{ "IPATH_NO_BACKTRACE", "1" },
	{ "HFI_NO_BACKTRACE", "1" },
	/* Version 1.17 loses some of the messages that it sets aside until their receive. */
	{ "FI_NET_MAX_SAVED", "0" },
	/* What counts as sent must be the kernel's, as we may not call again. */
	{ "FI_NET_STAGING_SBUF_SIZE", "0" },
	{ "FI_TCP_STAGING_SBUF_SIZE", "0" },
	/* And this would patch malloc(). */
	{ "FI_MR_CACHE_MONITOR", "disabled" },
};

static struct cc_fabric_library library;
static char complaint[256];

static void start(void)
{
	void *handle = dlopen(NAME, RTLD_NOW | RTLD_LOCAL);
	struct fi_info *info;

	if (!handle) {
		snprintf(complaint, sizeof(complaint), "%s", dlerror());
		return;
	}
	library = (struct cc_fabric_library){ dlsym(handle, "fi_getinfo"),
					      dlsym(handle, "fi_freeinfo"),
					      dlsym(handle, "fi_fabric"),
					      dlsym(handle, "fi_strerror") };
	if (!library.getinfo || !library.freeinfo || !library.fabric || !library.strerror)
		snprintf(complaint, sizeof(complaint), NAME " lacks its functions");
	else if (!library.getinfo(FI_VERSION(1, 5), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info))
		library.freeinfo(info);
}

static void start_with_settings(void)
{
	char *before[ARRAY_SIZE(settings)];

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *value = getenv(settings[i].name);

		before[i] = value ? strdup(value) : NULL;
		setenv(settings[i].name, settings[i].value, 1);
	}
	start();
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (before[i])
			setenv(settings[i].name, before[i], 1);
		else
			unsetenv(settings[i].name);
		free(before[i]);
	}
}

const struct cc_fabric_library *cc_load_fabric_library(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_with_settings);
	if (*complaint)
		return vn_fail(
			NULL,
			"the job spans nodes, which takes libfabric: %s; install libfabric1 or libfabric",
			complaint);
	return &library;
}
