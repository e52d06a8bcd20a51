// SPDX-License-Identifier: MIT
/* The files of a counter's directory: total, present and, for memory, peak. */
#include <linux/math64.h>

#include "sysfs_dir.h"

struct figure_attribute {
	struct kobj_attribute file;
	enum vneuron_figure figure;
};

struct reading {
	u64 count;
	u64 last_change;
};

static u64 add_up(const __u64 *counters, unsigned long chosen)
{
	u64 sum = 0;

	for (; chosen; chosen &= chosen - 1)
		sum += READ_ONCE(counters[__ffs(chosen)]);
	return sum;
}

static struct reading read_ledger(const struct vneuron_dir *dir)
{
	const struct drm_vneuron_counters *core = &dir->vdev->chip.ledger->counters[dir->core];
	const struct vneuron_dir_layout *layout = dir->layout;

	switch (layout->source) {
	case VNEURON_FROM_LOADS:
		return (struct reading){ READ_ONCE(core->program_loads), 1 };
	case VNEURON_FROM_FLOPS:
		return (struct reading){ READ_ONCE(core->flops), READ_ONCE(core->last_flops) };
	case VNEURON_FROM_BUSY_TIME:
		return (struct reading){ div_u64(READ_ONCE(core->busy_ns), NSEC_PER_USEC),
					 div_u64(READ_ONCE(core->last_busy_ns), NSEC_PER_USEC) };
	case VNEURON_FROM_RESETS:
		return (struct reading){ READ_ONCE(core->resets), 1 };
	case VNEURON_FROM_FAILED_RESETS:
		return (struct reading){ READ_ONCE(core->faults[VNEURON_FAULT_RESET]), 1 };
	case VNEURON_FROM_OUTCOMES:
		break;
	}
	return (struct reading){
		.count = add_up(core->executions, layout->statuses) +
			 add_up(core->events, layout->events),
		.last_change = 1,
	};
}

static bool counts_memory(const struct vneuron_dir *dir)
{
	return dir->layout->files == &vneuron_memory_files;
}

static u64 read_figure(const struct vneuron_dir *dir, enum vneuron_figure figure)
{
	struct reading now;

	lockdep_assert_held(&dir->vdev->ledger_lock);
	if (counts_memory(dir))
		return dir->figures[figure];
	now = read_ledger(dir);
	if (now.count <= dir->figures[figure])
		return 0;
	return figure == VNEURON_TOTAL ? now.count - dir->figures[figure] : now.last_change;
}

static enum vneuron_figure figure_of(struct kobj_attribute *attr)
{
	return container_of(attr, struct figure_attribute, file)->figure;
}

static ssize_t figure_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	struct vneuron_dir *dir = to_vneuron_dir(kobj);
	u64 value;

	mutex_lock(&dir->vdev->ledger_lock);
	value = read_figure(dir, figure_of(attr));
	mutex_unlock(&dir->vdev->ledger_lock);
	return sysfs_emit(buf, "%llu\n", value);
}

static ssize_t figure_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			    size_t count)
{
	struct vneuron_dir *dir = to_vneuron_dir(kobj);

	mutex_lock(&dir->vdev->ledger_lock);
	dir->figures[figure_of(attr)] = counts_memory(dir) ? 0 : read_ledger(dir).count;
	mutex_unlock(&dir->vdev->ledger_lock);
	return count;
}

#define FIGURE_ATTR(name, figure)                                                              \
	struct figure_attribute name##_attr = { __ATTR(name, 0644, figure_show, figure_store), \
						figure }

static FIGURE_ATTR(total, VNEURON_TOTAL);
static FIGURE_ATTR(present, VNEURON_PRESENT);
static FIGURE_ATTR(peak, VNEURON_PEAK);

static struct attribute *counter_attrs[] = { &total_attr.file.attr, &present_attr.file.attr, NULL };
const struct attribute_group vneuron_counter_files = { .attrs = counter_attrs };

static struct attribute *memory_attrs[] = {
	&total_attr.file.attr,
	&present_attr.file.attr,
	&peak_attr.file.attr,
	NULL,
};
const struct attribute_group vneuron_memory_files = { .attrs = memory_attrs };

void vn_note_memory(struct vn_device *device, u32 core, u32 use, s64 delta)
{
	struct vneuron_device *vdev = to_vneuron_device(device);
	struct vneuron_dir *dir;

	lockdep_assert_held(&vdev->ledger_lock);
	if (!delta)
		return;
	list_for_each_entry(dir, &vdev->sysfs.gauges, gauge_link) {
		u64 *figures = dir->figures;

		if (!(dir->layout->uses & BIT(use)) ||
		    (dir->core != core && dir->core != VNEURON_WHOLE_DEVICE))
			continue;
		/* A total that was zeroed sees more freed than allocated. */
		figures[VNEURON_TOTAL] = max_t(s64, figures[VNEURON_TOTAL] + delta, 0);
		figures[VNEURON_PRESENT] = abs(delta);
		figures[VNEURON_PEAK] = max(figures[VNEURON_PEAK], figures[VNEURON_TOTAL]);
	}
}

void vn_note_restore(struct vn_device *device)
{
	struct vneuron_device *vdev = to_vneuron_device(device);
	struct vneuron_dir *dir;

	lockdep_assert_held(&vdev->ledger_lock);
	list_for_each_entry(dir, &vdev->sysfs.dirs, link)
		memset(dir->figures, 0, sizeof(dir->figures));
}

void vneuron_notify_changes(struct vneuron_device *vdev)
{
	struct vneuron_dir *dir;

	list_for_each_entry(dir, &vdev->sysfs.dirs, link) {
		bool changed;
		u64 total;

		if (dir->layout->files != &vneuron_counter_files && !counts_memory(dir))
			continue;
		mutex_lock(&vdev->ledger_lock);
		total = read_figure(dir, VNEURON_TOTAL);
		changed = total != dir->notified;
		dir->notified = total;
		mutex_unlock(&vdev->ledger_lock);

		for (struct attribute **file = dir->layout->files->attrs; changed && *file; file++)
			sysfs_notify(&dir->kobj, NULL, (*file)->name);
	}
}
