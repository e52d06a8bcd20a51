// SPDX-License-Identifier: MIT
/* Whether the devices work, and have the memory that they would like. */
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/hugepages.h"
#include "tools/vneuron/doctor/doctor.h"
#include "tools/shared/view/fault_names.h"
#include "tools/vneuron/health.h"

static enum verdict check_device(struct vneuron *machine, unsigned int device)
{
	struct health health;

	if (read_health(machine, device, &health))
		return VERDICT_FAIL;
	if (health.lost)
		return finding(VERDICT_FAIL, LOST_DEVICE_FORMAT, health.number, health.number);
	for (unsigned int i = 0, core = health.first_core; i < health.core_count; i++, core++)
		if (health.cores[i].health)
			return finding(VERDICT_FAIL, DOWN_CORE_FORMAT, core,
				       health_text(health.cores[i].health), core);
	return VERDICT_OK;
}

enum verdict check_devices(struct patient *patient)
{
	struct vneuron *machine;

	if (vneuron_open(&machine))
		return finding(VERDICT_FAIL, "%s", vneuron_error());
	patient->machine = machine;
	vneuron_query(machine, 0, VNEURON_QUERY_DEVICE, &patient->device, sizeof(patient->device),
		      1);
	for (unsigned int device = 0; device < vneuron_device_count(machine); device++)
		if (check_device(machine, device))
			return VERDICT_FAIL;
	return finding(VERDICT_OK, "%u healthy cores of an %s, on the %s backend",
		       vneuron_core_count(machine), patient->device.profile,
		       vneuron_backend(machine));
}

enum verdict check_versions(struct patient *patient)
{
	const char *driver = patient->machine ? patient->device.driver_version : "unknown";

	vn_error_set("tools " VNEURON_VERSION ", libvneuron %s, driver %s", vneuron_version(),
		     driver);
	if (strcmp(vneuron_version(), VNEURON_VERSION) != 0) {
		vn_error_append("; 'ldd $(command -v vneuron)' shows where that library is from");
		return VERDICT_NOTE;
	}
	if (patient->machine && strcmp(driver, VNEURON_VERSION) != 0) {
		vn_error_append(
			"; after an upgrade, run 'sudo vneuron unload && sudo vneuron load'");
		return VERDICT_NOTE;
	}
	return VERDICT_OK;
}

static bool hugepages_are(const char *setting)
{
	return !strcasecmp(getenv("VNEURON_HUGEPAGES") ?: "", setting);
}

/* A core that has host tensors takes at least one. */
static u64 pages_wanted(const struct patient *patient)
{
	return patient->machine ? vneuron_core_count(patient->machine) : 1;
}

/* Begins the message. */
static enum verdict shortage(void)
{
	if (hugepages_are("require"))
		return finding(VERDICT_FAIL, "VNEURON_HUGEPAGES=require, but ");
	return finding(VERDICT_NOTE, "host tensors will be in ordinary pages: ");
}

enum verdict check_hugepages(struct patient *patient)
{
	struct vn_hugepage_pool pool = vn_hugepage_pool();
	enum verdict found;

	if (hugepages_are("off"))
		return finding(VERDICT_OK, "VNEURON_HUGEPAGES is off");
	if (pool.available >= pages_wanted(patient))
		return finding(VERDICT_OK, "%llu of %llu are available", pool.available,
			       pool.total);
	found = shortage();
	vn_append_pool_shortage(pages_wanted(patient));
	return found;
}

/* Root in a container usually lacks it. */
static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) && (sets[0].effective & BIT(CAP_IPC_LOCK));
}

enum verdict check_memlock(struct patient *patient)
{
	struct rlimit limit = {};
	enum verdict found;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (!patient->uses_module || hugepages_are("off"))
		return finding(VERDICT_OK, "nothing is pinned, so the limit does not matter");
	if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount())
		return finding(VERDICT_OK, "this user has no limit");
	if (limit.rlim_cur >= pages_wanted(patient) * VNEURON_HUGEPAGE_SIZE)
		return finding(VERDICT_OK, "this user may pin %s", vn_size_text(limit.rlim_cur).s);
	found = shortage();
	vn_append_memlock_shortage(pages_wanted(patient));
	return found;
}
