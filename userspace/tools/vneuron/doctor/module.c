// SPDX-License-Identifier: MIT
/* Whether the module can be built for this kernel, and loaded into it. */
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "tools/vneuron/doctor/doctor.h"
#include "tools/vneuron/kmod.h"

#define OLDEST_KERNEL "5.10"
#define DKMS_TREE "/var/lib/dkms/" VNEURON_DRIVER_NAME

static __attribute__((format(printf, 1, 2))) bool exists(const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return !access(path, F_OK);
}

static bool loads_modules(void)
{
	return exists("/proc/modules");
}

static bool is_yum_host(void)
{
	return exists("/usr/bin/dnf") || exists("/usr/bin/yum");
}

/* How to get drm.ko, which kernels for the cloud keep in a package of its own. */
static struct vn_text extra_modules_command(const char *release)
{
	struct vn_text command;
	int series = 0;

	/* Amazon Linux calls its first series kernel, and the later ones kernel6.12 and so on. */
	if (strstr(release, ".amzn2023.") && strverscmp(release, "6.2") > 0)
		series = (int)(strchr(strchr(release, '.') + 1, '.') - release);
	snprintf(command.s, sizeof(command.s), "%s%.*s-modules-extra-%s",
		 is_yum_host() ? "yum install kernel" : "apt install linux", series, release,
		 release);
	return command;
}

/* By what the package provides, since its name differs with the kernel's series and flavour. */
static struct vn_text headers_command(const char *release)
{
	struct vn_text command;

	snprintf(command.s, sizeof(command.s),
		 is_yum_host() ? "yum install \"kernel-devel-uname-r = %s\"" :
				 "apt install linux-headers-%s",
		 release);
	return command;
}

/* These checks matter only while the module is wanted and not there. */
static enum verdict lack(const struct patient *patient)
{
	return patient->uses_module && !patient->module_loaded ? VERDICT_FAIL : VERDICT_NOTE;
}

struct module_file {
	bool installed;
	bool is_signed;
	char path[PATH_MAX];
};

static struct module_file find_module(const char *name)
{
	struct kmod_list *info = NULL;
	struct module_file file = {};
	struct kmod_module *module;
	struct kmod_ctx *kmod;

	if (open_kmod(&kmod))
		return file;
	if (!libkmod.module_new_from_name(kmod, name, &module)) {
		file.installed = libkmod.module_get_path(module);
		snprintf(file.path, sizeof(file.path), "%s", libkmod.module_get_path(module) ?: "");
		libkmod.module_get_info(module, &info);
		for_each_kmod_entry(entry, info)
			file.is_signed |= !strcmp(libkmod.module_info_get_key(entry), "sig_id");
		libkmod.module_info_free_list(info);
		libkmod.module_unref(module);
	}
	libkmod.unref(kmod);
	return file;
}

/* Where it is, the module uses it. With no headers to say, it is in all but Debian's for the cloud. */
static bool is_built_with_drm(const char *release)
{
	if (!exists("/lib/modules/%s/build/include/config", release))
		return !strstr(release, "-cloud-");
	return exists("/lib/modules/%s/build/include/config/DRM", release) ||
	       exists("/lib/modules/%s/build/include/config/drm.h", release);
}

enum verdict check_kernel(struct patient *patient)
{
	const char *release = patient->host.release;

	if (patient->module_loaded)
		return finding(VERDICT_OK, "Linux %s has the module loaded", release);
	if (strverscmp(release, OLDEST_KERNEL) < 0)
		return finding(lack(patient),
			       "Linux %s is too old for the module; boot " OLDEST_KERNEL
			       " or later",
			       release);
	if (!loads_modules())
		return finding(lack(patient),
			       "Linux %s cannot load modules; boot a distribution's kernel, "
			       "or stay with VNEURON_BACKEND=embedded",
			       release);
	if (is_built_with_drm(release) && !exists("/sys/class/drm") &&
	    !find_module("drm").installed)
		return finding(
			lack(patient),
			"the module needs drm.ko on Linux %s, and that is not installed; run 'sudo %s'",
			release, extra_modules_command(release).s);
	return finding(VERDICT_OK, "Linux %s can take the module", release);
}

enum verdict check_headers(struct patient *patient)
{
	const char *release = patient->host.release;

	if (!loads_modules())
		return finding(VERDICT_OK, "a kernel that cannot load modules needs none");
	if (exists("/lib/modules/%s/build/Makefile", release))
		return finding(VERDICT_OK, "/lib/modules/%s/build", release);
	return finding(find_module(VNEURON_DRIVER_NAME).installed ? VERDICT_NOTE : lack(patient),
		       "the module cannot be built without this kernel's headers; run 'sudo %s'",
		       headers_command(release).s);
}

enum verdict check_dkms(struct patient *patient)
{
	const char *release = patient->host.release;
	bool installed;

	if (!loads_modules())
		return finding(VERDICT_OK, "a kernel that cannot load modules has no use for it");
	if (exists(DKMS_TREE "/kernel-%s-%s", release, patient->host.machine))
		return finding(VERDICT_OK, "DKMS has installed the module for this kernel");

	installed = find_module(VNEURON_DRIVER_NAME).installed;
	if (exists(DKMS_TREE))
		return finding(
			installed ? VERDICT_NOTE : lack(patient),
			"DKMS has the module, but not for this kernel; run 'sudo dkms autoinstall -k %s'",
			release);
	if (installed || patient->module_loaded)
		return finding(
			VERDICT_NOTE,
			"DKMS does not manage the module; after a kernel upgrade, run 'make module' again");
	return finding(lack(patient),
		       "the module is not installed; install the package vneuron-dkms, or in "
		       "vneuron's source run 'sudo dkms install . && sudo make install-rules'");
}

static bool demands_signatures(void)
{
	char line[128];

	if (vn_file_read_line("/sys/module/module/parameters/sig_enforce", line, sizeof(line)) &&
	    *line == 'Y')
		return true;
	return vn_file_read_line("/sys/kernel/security/lockdown", line, sizeof(line)) &&
	       !strstr(line, "[none]");
}

enum verdict check_signature(struct patient *patient)
{
	struct module_file file = find_module(VNEURON_DRIVER_NAME);

	if (!demands_signatures())
		return finding(VERDICT_OK, "this kernel takes unsigned modules");
	if (patient->module_loaded)
		return finding(VERDICT_OK,
			       "this kernel takes only signed modules, and has taken this one");
	if (file.is_signed)
		return finding(
			VERDICT_NOTE,
			"the module is signed, as this kernel demands; if it is refused, "
			"enrol the key with 'sudo mokutil --import /var/lib/dkms/mok.pub' and reboot");
	return finding(lack(patient),
		       "this kernel takes only signed modules; sign it with an enrolled key: "
		       "'sudo /lib/modules/%s/build/scripts/sign-file sha256 KEY CERTIFICATE %s'",
		       patient->host.release, file.installed ? file.path : "vneuron.ko");
}
