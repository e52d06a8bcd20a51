// SPDX-License-Identifier: MIT
/* Loading and unloading vneuron.ko. */
#include <string.h>
#include <sys/utsname.h>

#include "common/file.h"
#include "tools/vneuron/kmod.h"
#include "tools/vneuron/subcommands.h"

#define PROFILE_FILE "/sys/module/" VNEURON_DRIVER_NAME "/parameters/profile"
#define OR_EMBEDDED "; without the module, everything runs on the embedded backend"

struct request {
	const char *file;
	const char *profile;
	char parameters[1024];
	bool has_other_parameters;
};

/* The kernel splits this string again, so a value must not be able to end itself. */
static int add_parameter(struct request *request, const char *prefix, const char *text)
{
	size_t used = strlen(request->parameters), room = sizeof(request->parameters) - used;

	if (!*text ||
	    text[strspn(text,
			"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-=")] ||
	    !*prefix == !strchr(text, '='))
		return usage_error("'%s' is not a %s", text,
				   *prefix ? "profile" : "parameter of the form NAME=VALUE");
	if ((size_t)snprintf(request->parameters + used, room, "%s%s ", prefix, text) >= room)
		return usage_error("the parameters are too long");
	return 0;
}

static int handle(void *context, int letter, char *argument)
{
	struct request *request = context;

	if (letter == 'f') {
		request->file = argument;
		return 0;
	}
	request->profile = argument;
	return add_parameter(request, "profile=", argument);
}

/* The kernel only logs an unknown parameter, and loads the module without it. */
static int check_parameter(const struct kmod_module *module, const char *assignment)
{
	size_t length = strcspn(assignment, "=");
	struct kmod_list *info = NULL;
	bool known = false;

	if (libkmod.module_get_info(module, &info) < 0)
		return 0;
	vn_error_set("the module has no parameter '%.*s'; it has", (int)length, assignment);
	for_each_kmod_entry(entry, info) {
		const char *text = libkmod.module_info_get_value(entry);

		if (strcmp(libkmod.module_info_get_key(entry), "parm") != 0)
			continue;
		known |= !strncmp(text, assignment, length) && text[length] == ':';
		vn_error_append(" %.*s", (int)strcspn(text, ":"), text);
	}
	libkmod.module_info_free_list(info);
	return known ? 0 : -EINVAL;
}

static int explain_load_failure(int err, const struct request *request)
{
	struct utsname host;

	uname(&host);
	switch (err) {
	case -EPERM:
		return vn_fail(
			err,
			"loading a module needs root, outside any container; try 'sudo vneuron load'" OR_EMBEDDED);
	case -ENOSYS:
		return vn_fail(err, "this kernel cannot load modules" OR_EMBEDDED);
	case -ENOENT:
		return vn_fail(
			err,
			"there is no vneuron module for Linux %s; install its headers and vneuron-dkms, "
			"or build one with 'make module' and pass it with --file" OR_EMBEDDED,
			host.release);
	case -EBUSY:
		return vn_fail(err, "AWS's driver is loaded, and both make /dev/neuron*; "
				    "run 'sudo rmmod neuron' first" OR_EMBEDDED);
	case -ENOEXEC:
		return vn_fail(
			err,
			"the module was not built for Linux %s; build it again with 'make module'",
			host.release);
	case -EKEYREJECTED:
	case -ENOKEY:
		return vn_fail(
			err,
			"this kernel takes only signed modules; sign it with an enrolled key" OR_EMBEDDED);
	case -EINVAL:
		return vn_fail(
			err,
			"the module refused the parameters '%.*s'; 'sudo dmesg | tail' shows what it accepts",
			(int)max_t(size_t, strlen(request->parameters), 1) - 1,
			request->parameters);
	default:
		return vn_fail(-EIO, "cannot load the module: %s; 'sudo dmesg | tail' may say why",
			       strerror(-err));
	}
}

/* Asking again for what is there already is no error, so that scripts can repeat themselves. */
static int check_loaded(const struct request *request, const char *profile)
{
	if (!request->has_other_parameters &&
	    (!request->profile || !strcmp(request->profile, profile)))
		return 0;
	return vn_fail(-EEXIST,
		       "the module is loaded already, as an %s; run 'vneuron unload' first",
		       profile);
}

/* A module that is not installed has no dependencies on record, and ours is DRM, if there is one. */
static void insert_drm(struct kmod_ctx *kmod)
{
	struct kmod_module *drm;

	if (libkmod.module_new_from_name(kmod, "drm", &drm))
		return;
	libkmod.module_probe_insert_module(drm, 0, NULL, NULL, NULL, NULL);
	libkmod.module_unref(drm);
}

static int insert(struct kmod_ctx *kmod, const struct request *request, char **parameters)
{
	struct kmod_module *module;
	int err = request->file ? libkmod.module_new_from_path(kmod, request->file, &module) :
				  libkmod.module_new_from_name(kmod, VNEURON_DRIVER_NAME, &module);

	if (err)
		return vn_fail(err, "cannot read %s: %s", request->file ?: "the module",
			       strerror(-err));
	for (; *parameters && !err; parameters++)
		err = check_parameter(module, *parameters);
	if (!err) {
		insert_drm(kmod);
		err = libkmod.module_probe_insert_module(module, 0, request->parameters, NULL, NULL,
							 NULL);
		if (err)
			err = explain_load_failure(err < 0 ? err : -EIO, request);
	}
	libkmod.module_unref(module);
	return err;
}

static int load(int argc, char **argv)
{
	static const struct option options[] = {
		{ "profile", required_argument, NULL, 'p' },
		{ "file", required_argument, NULL, 'f' },
		{},
	};
	struct request request = {};
	struct kmod_ctx *kmod;
	char profile[64];
	int err = parse_options(argc, argv, "", options, handle, &request);

	request.has_other_parameters = optind < argc;
	for (int i = optind; i < argc && !err; i++)
		err = add_parameter(&request, "", argv[i]);
	if (err)
		return err;
	if (vn_file_read_line(PROFILE_FILE, profile, sizeof(profile)))
		return check_loaded(&request, profile);

	err = open_kmod(&kmod);
	if (err)
		return err;
	err = insert(kmod, &request, argv + optind);
	libkmod.unref(kmod);
	return err;
}

static int explain_busy(void)
{
	static struct drm_vneuron_client_info clients[VNEURON_MAX_CLIENTS];
	struct vneuron *machine = NULL;
	const char *separator = " by";

	vn_error_set("the module is in use");
	vneuron_open(&machine);
	for (unsigned int device = 0; machine && device < vneuron_device_count(machine); device++) {
		int count = vneuron_query(machine, device, VNEURON_QUERY_CLIENTS, clients,
					  sizeof(*clients), ARRAY_SIZE(clients));

		for (int i = 0; i < count; i++) {
			char holder[64];

			snprintf(holder, sizeof(holder), " PID %u (", clients[i].pid);
			if ((clients[i].flags & VNEURON_CLIENT_SELF) || strstr(vn_error(), holder))
				continue;
			vn_error_append("%s%s%s)", separator, holder, clients[i].command);
			separator = ",";
		}
	}
	vneuron_close(machine);
	vn_error_append("; end the processes that have a device open");
	return -EBUSY;
}

static int unload(int argc, char **argv)
{
	static const struct option options[] = { {} };
	struct kmod_module *module;
	struct kmod_ctx *kmod;
	char profile[64];
	int err = parse_options(argc, argv, "", options, NULL, NULL);

	if (err)
		return err;
	if (optind < argc)
		return usage_error("unload takes no arguments");
	if (!vn_file_read_line(PROFILE_FILE, profile, sizeof(profile)))
		return 0;

	err = open_kmod(&kmod);
	if (err)
		return err;
	err = libkmod.module_new_from_name(kmod, VNEURON_DRIVER_NAME, &module);
	if (!err) {
		err = libkmod.module_remove_module(module, 0);
		libkmod.module_unref(module);
	}
	libkmod.unref(kmod);
	if (err == -EAGAIN || err == -EBUSY)
		return explain_busy();
	if (err == -EPERM)
		return vn_fail(err, "unloading a module needs root; try 'sudo vneuron unload'");
	return err ? vn_fail(err, "cannot unload the module: %s", strerror(-err)) : 0;
}

const struct command load_command = {
	.name = "load",
	.summary = "load the kernel module",
	.help = "Usage: vneuron load [--profile NAME] [--file PATH] [PARAMETER=VALUE]...\n\n"
		"Loads vneuron.ko, which makes a node for each device. It needs root.\n"
		"'modinfo -p vneuron' lists the parameters.\n\n"
		"  --profile NAME  the instance type (default: inf1.xlarge)\n"
		"  --file PATH     load this vneuron.ko, and not an installed one\n\n"
		"Example: sudo vneuron load --profile inf1.6xlarge exec_timeout=120\n",
	.run = load,
};

const struct command unload_command = {
	.name = "unload",
	.summary = "unload the kernel module",
	.help = "Usage: vneuron unload\n\n"
		"Unloads vneuron.ko, if it is loaded. It needs root, and no open device.\n\n"
		"Example: sudo vneuron unload\n",
	.run = unload,
};
