// SPDX-License-Identifier: MIT
/* The files of the sysfs tree that stand alone: what a device is, its health, and its reset. */
#include <linux/device.h>

#include "chip/command.h"
#include "chip/revoke.h"
#include "sysfs_dir.h"

/* Writable by their mode, as AWS's are, but with nothing to store. */
#define FACT_ATTR(name, show) struct kobj_attribute name##_attr = __ATTR(name, 0644, show, NULL)

/* AWS's driver also has 0, for a reset in progress. Here a reset takes no time. */
enum reset_state {
	RESET_READY = 1,
	RESET_INVALID = 2
};

static const struct family_names {
	const char *device_arch;
	const char *core_arch;
	const char *instance;
	const char *device;
} families[] = {
	[VNEURON_FAMILY_INF1] = { "NDv1", "NCv1", "Inf1", "Inferentia" },
	[VNEURON_FAMILY_TRN1] = { "NDv2", "NCv2", "Trn1", "Trainium1" },
	[VNEURON_FAMILY_INF2] = { "NDv3", "NCv2", "Inf2", "Inferentia2" },
};

static const struct vn_profile *profile_of(const struct vneuron_device *vdev)
{
	return vdev->chip.machine->profile;
}

static const struct family_names *names_of(struct kobject *kobj)
{
	return &families[profile_of(to_vneuron_dir(kobj)->vdev)->family];
}

/* No newline: AWS's has none, and some readers parse it untrimmed. */
static ssize_t core_count_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u", profile_of(dev_get_drvdata(dev))->cores);
}
static DEVICE_ATTR_ADMIN_RO(core_count);

static ssize_t connected_devices_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct vneuron_device *vdev = dev_get_drvdata(dev);
	struct drm_vneuron_device_info info = {};
	int length = 0;

	vn_profile_describe(profile_of(vdev), vdev->chip.index, &info);
	for (u32 i = 0; i < info.link_count; i++)
		length += sysfs_emit_at(buf, length, "%s%u", i ? ", " : "", info.links[i]);
	return length + sysfs_emit_at(buf, length, "\n");
}
static DEVICE_ATTR_ADMIN_RO(connected_devices);

static ssize_t reset_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct vneuron_device *vdev = dev_get_drvdata(dev);
	bool invalid = vn_ledger_totals(&vdev->chip).lost;

	for (u32 core = 0; core < profile_of(vdev)->cores; core++)
		if (READ_ONCE(vdev->chip.ledger->counters[core].health) ==
		    VNEURON_STATUS_RESET_FAILED)
			invalid = true;
	return sysfs_emit(buf, "%d\n", invalid ? RESET_INVALID : RESET_READY);
}

/* As a client, so that the ioctl's rules and injected faults hold here too. */
static int reset_device(struct vn_device *device)
{
	struct drm_vneuron_reset args = { .flags = VNEURON_RESET_DEVICE };
	struct vn_client *client;
	int err = vn_client_open(device, false, &client);

	if (err)
		return err;
	err = vn_client_command(client, DRM_VNEURON_RESET, &args);
	vn_client_revoke(client);
	vn_client_put(client);
	return err;
}

static ssize_t reset_store(struct device *dev, struct device_attribute *attr, const char *buf,
			   size_t count)
{
	struct vneuron_device *vdev = dev_get_drvdata(dev);
	int err = 0;

	mutex_lock(&vdev->files_lock);
	/* AWS's driver ignores the write without a word while the device is open. */
	if (list_empty(&vdev->files))
		err = reset_device(&vdev->chip);
	mutex_unlock(&vdev->files_lock);
	if (err)
		return err;
	return count;
}
static DEVICE_ATTR_ADMIN_RW(reset);

static struct attribute *root_attrs[] = {
	&dev_attr_core_count.attr,
	&dev_attr_connected_devices.attr,
	&dev_attr_reset.attr,
	NULL,
};
static const struct attribute_group root_files = { .attrs = root_attrs };
const struct attribute_group *vneuron_root_groups[] = { &root_files, NULL };

static ssize_t notify_delay_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", vneuron_is_notifying() ? 0 : -1);
}

static ssize_t notify_delay_store(struct kobject *kobj, struct kobj_attribute *attr,
				  const char *buf, size_t count)
{
	int delay;

	if (kstrtoint(buf, 10, &delay) || (delay != 0 && delay != -1))
		return -EINVAL;
	vneuron_set_notifying(delay == 0);
	return count;
}
static struct kobj_attribute notify_delay_attr = __ATTR_RW(notify_delay);

static ssize_t serial_number_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct vneuron_device *vdev = to_vneuron_dir(kobj)->vdev;
	struct drm_vneuron_device_info info = {};

	vn_profile_describe(profile_of(vdev), vdev->chip.index, &info);
	return sysfs_emit(buf, "%016llx\n", info.serial);
}
static FACT_ATTR(serial_number, serial_number_show);

static umode_t info_is_visible(struct kobject *kobj, struct attribute *attr, int index)
{
	bool inf1 = profile_of(to_vneuron_dir(kobj)->vdev)->family == VNEURON_FAMILY_INF1;

	return inf1 && attr == &serial_number_attr.attr ? 0 : attr->mode;
}

static struct attribute *info_attrs[] = { &notify_delay_attr.attr, &serial_number_attr.attr, NULL };
const struct attribute_group vneuron_info_files = {
	.attrs = info_attrs,
	.is_visible = info_is_visible,
};

static bool is_of_a_core(struct kobject *kobj)
{
	return to_vneuron_dir(kobj)->core != VNEURON_WHOLE_DEVICE;
}

static ssize_t arch_type_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	const struct family_names *names = names_of(kobj);

	return sysfs_emit(buf, "%s\n", is_of_a_core(kobj) ? names->core_arch : names->device_arch);
}
static FACT_ATTR(arch_type, arch_type_show);

static ssize_t instance_type_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", names_of(kobj)->instance);
}
static FACT_ATTR(instance_type, instance_type_show);

static ssize_t device_name_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", names_of(kobj)->device);
}
static FACT_ATTR(device_name, device_name_show);

static umode_t architecture_is_visible(struct kobject *kobj, struct attribute *attr, int index)
{
	return is_of_a_core(kobj) && attr != &arch_type_attr.attr ? 0 : attr->mode;
}

static struct attribute *architecture_attrs[] = {
	&arch_type_attr.attr,
	&instance_type_attr.attr,
	&device_name_attr.attr,
	NULL,
};
const struct attribute_group vneuron_architecture_files = {
	.attrs = architecture_attrs,
	.is_visible = architecture_is_visible,
};

static ssize_t uncorrected_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct vneuron_device *vdev = to_vneuron_dir(kobj)->vdev;
	const struct drm_vneuron_counters *counters = vdev->chip.ledger->counters;
	u64 errors = 0;

	for (u32 core = 0; core < profile_of(vdev)->cores; core++)
		errors += READ_ONCE(counters[core].faults[VNEURON_FAULT_UNCORRECTED_MEMORY]);
	return sysfs_emit(buf, "%llu\n", errors);
}
static FACT_ATTR(mem_ecc_uncorrected, uncorrected_show);

/* For errors that no fault stands for. */
static ssize_t zero_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "0\n");
}
static FACT_ATTR(mem_ecc_repairable_uncorrected, zero_show);
static FACT_ATTR(sram_ecc_uncorrected, zero_show);

static struct attribute *hardware_attrs[] = {
	&mem_ecc_uncorrected_attr.attr,
	&mem_ecc_repairable_uncorrected_attr.attr,
	&sram_ecc_uncorrected_attr.attr,
	NULL,
};
const struct attribute_group vneuron_hardware_files = { .attrs = hardware_attrs };

/* An emulator has no power to measure. The zeroes only keep the five fields that readers expect. */
static ssize_t utilization_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	time64_t minute = div_s64(ktime_get_real_seconds(), 60) * 60;

	return sysfs_emit(buf, "POWER_STATUS_NO_DATA,%lld,0.00,0.00,0.00\n", minute);
}
static FACT_ATTR(utilization, utilization_show);

static struct attribute *power_attrs[] = { &utilization_attr.attr, NULL };
const struct attribute_group vneuron_power_files = { .attrs = power_attrs };
