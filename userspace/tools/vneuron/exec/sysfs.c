// SPDX-License-Identifier: MIT
/* Plain files, rewritten as they change: FUSE would be exact, but few users and no pod may have it. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chip/profile.h"
#include "chip/tree.h"
#include "tools/vneuron/exec/exec.h"

#define DEVICES "/sys/devices/virtual"
#define CLASSES "/sys/class"
#define CORE_SIZE "NEURON_LOGICAL_NC_CONFIG"

struct device_files {
	struct vn_tree tree;
	struct drm_vneuron_counters counters[VNEURON_MAX_CORES];
	u64 memory[VNEURON_MAX_CORES][VNEURON_MAX_USES];
	char (*texts)[VN_TREE_TEXT_SIZE]; /* by place, as last written */
};

/**
 * struct forest - the trees of all devices
 * @machine: with its physical cores, as a driver has them
 * @folder: that holds the trees, by way of a mount that can write
 * @zero: the path of a file that stays 0, for the others like it to share
 * @devices: by position
 * @clients: room for a query
 */
struct forest {
	struct vneuron *machine;
	int folder;
	char zero[PATH_MAX];
	struct device_files devices[VN_MAX_DEVICES];
	struct drm_vneuron_client_info clients[VNEURON_MAX_CLIENTS];
};

/* Before the old one is closed, so that the machine never falls idle and changes its profile. */
int forest_reopen(struct forest *forest)
{
	const char *set = getenv(CORE_SIZE);
	char *chosen = set ? strdup(set) : NULL;
	struct vneuron *machine;
	int err;

	setenv(CORE_SIZE, "1", 1);
	err = from_runtime(vneuron_open(&machine));
	if (chosen)
		setenv(CORE_SIZE, chosen, 1);
	else
		unsetenv(CORE_SIZE);
	free(chosen);
	if (err)
		return err;
	vneuron_close(forest->machine);
	forest->machine = machine;
	return 0;
}

int forest_open(struct forest **forest)
{
	*forest = calloc(1, sizeof(**forest));
	return *forest ? forest_reopen(*forest) : vn_out_of_memory();
}

struct vneuron *forest_machine(const struct forest *forest)
{
	return forest->machine;
}

void forest_close(struct forest *forest)
{
	if (!forest)
		return;
	vneuron_close(forest->machine);
	for (size_t i = 0; i < ARRAY_SIZE(forest->devices); i++) {
		vn_free(forest->devices[i].tree.places);
		free(forest->devices[i].texts);
	}
	free(forest);
}

static void note_memory(struct device_files *device, const struct drm_vneuron_client_info *clients,
			int count)
{
	for (u32 core = 0; core < device->tree.info.core_count; core++) {
		for (u32 use = 0; use < VNEURON_MAX_USES; use++) {
			u64 sum = 0, *known = &device->memory[core][use];

			for (int i = 0; i < count; i++)
				sum += clients[i].memory[core][use];
			vn_tree_note_memory(&device->tree, core, use, (s64)(sum - *known));
			*known = sum;
		}
	}
}

/* Returns whether anything that is about a core has changed. */
static int read_device(struct forest *forest, unsigned int position)
{
	struct device_files *device = &forest->devices[position], old = *device;
	int result = query(forest->machine, position, DEVICE, &device->tree.info, 1);

	if (result >= 0)
		result = query(forest->machine, position, COUNTERS, device->counters,
			       VNEURON_MAX_CORES);
	if (result >= 0)
		result = query(forest->machine, position, CLIENTS, forest->clients,
			       VNEURON_MAX_CLIENTS);
	if (result < 0)
		return result;
	note_memory(device, forest->clients, result);
	return memcmp(old.counters, device->counters, sizeof(old.counters)) != 0 ||
	       memcmp(old.memory, device->memory, sizeof(old.memory)) != 0;
}

/* Within the forest's folder. Returns its end. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree's fixed tables. */
static char *path_of(const struct vn_tree *tree, const struct vn_place *place, char *path)
{
	if (!place)
		return path + sprintf(path, "neuron%u", tree->info.index);
	return stpcpy(stpcpy(path_of(tree, place->parent, path), "/"), place->name);
}

/* In place, for those who keep it open. Until it is cut, a shorter text is followed by newlines. */
static int write_file(int folder, const char *path, const char *text, size_t old_length)
{
	int fd = openat(folder, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), failed;
	size_t length = strlen(text);
	char padded[VN_TREE_TEXT_SIZE];

	if (fd < 0)
		return -1;
	memset(mempcpy(padded, text, length), '\n', sizeof(padded) - length);
	failed = write(fd, padded, max(length, old_length)) < 0 || ftruncate(fd, (off_t)length);
	close(fd);
	return -failed;
}

static int update(struct forest *forest, struct device_files *device, const struct vn_place *file)
{
	char text[VN_TREE_TEXT_SIZE], path[PATH_MAX];
	char *written = device->texts[file - device->tree.places];

	vn_tree_show(&device->tree, file, text);
	if (!strcmp(text, written))
		return 0;
	path_of(&device->tree, file, path);
	if (write_file(forest->folder, path, text, strlen(written)))
		return made(-1, path);
	memcpy(written, text, sizeof(text));
	return 0;
}

/* Most counters count nothing, and a page for each of their files would add up to 40 MB. */
static bool stays_zero(const struct vn_place *file)
{
	const struct vn_entry *counter = file->parent ? file->parent->entry : NULL;

	return counter && file->entry->content <= VN_PEAK && !counter->source &&
	       !(counter->statuses | counter->events | counter->faults | counter->uses);
}

static int add_place(struct forest *forest, struct device_files *device,
		     const struct vn_place *place)
{
	char path[PATH_MAX];

	path_of(&device->tree, place, path);
	if (place->entry->content == VN_DIRECTORY)
		return made(mkdirat(forest->folder, path, 0755), path);
	if (stays_zero(place) && *forest->zero)
		return made(linkat(forest->folder, forest->zero, forest->folder, path, 0), path);
	if (stays_zero(place))
		strscpy(forest->zero, path, sizeof(forest->zero));
	return update(forest, device, place) ?:
		       made(fchmodat(forest->folder, path, place->mode, 0), path);
}

/* What the kernel's driver core adds to any device. */
static int add_identity(int folder, u32 index, unsigned int major)
{
	char path[PATH_MAX], text[PATH_MAX];
	int failed;

	sprintf(path, "neuron%u", index);
	failed = mkdirat(folder, path, 0755);
	sprintf(path, "neuron%u/dev", index);
	sprintf(text, "%u:%u\n", major, index);
	failed = failed ?: write_file(folder, path, text, 0);
	sprintf(path, "neuron%u/uevent", index);
	sprintf(text, "MAJOR=%u\nMINOR=%u\nDEVNAME=neuron%u\n", major, index, index);
	failed = failed ?: write_file(folder, path, text, 0);
	sprintf(path, "neuron%u/subsystem", index);
	failed = failed ?: symlinkat("../../../../class/" VN_TREE_CLASS, folder, path);
	sprintf(path, CLASSES "/" VN_TREE_CLASS "/neuron%u", index);
	sprintf(text, "../../devices/virtual/" VN_TREE_CLASS "/neuron%u", index);
	return made(failed ?: symlink(text, path), "a device's folder in /sys");
}

static int plant(struct forest *forest, unsigned int position, unsigned int major)
{
	struct device_files *device = &forest->devices[position];
	struct vn_tree *tree = &device->tree;
	int err = query(forest->machine, position, DEVICE, &tree->info, 1);

	if (err < 0)
		return err;
	tree->counters = device->counters;
	if (!vn_tree_lay_out(tree))
		device->texts = calloc(tree->count, sizeof(*device->texts));
	if (!device->texts)
		return vn_out_of_memory();
	err = read_device(forest, position);
	if (err >= 0)
		err = add_identity(forest->folder, tree->info.index, major);
	for (u32 i = 0; i < tree->count && !err; i++)
		err = add_place(forest, device, &tree->places[i]);
	return err;
}

static int add_class_folder(const char *parent, const char *folder)
{
	int old = open_up(parent, VN_TREE_CLASS);

	if (old < 0)
		return old;
	close(old);
	return made(mkdir(folder, 0755), folder);
}

int forest_plant(struct forest *forest, unsigned int major)
{
	const char *top = DEVICES "/" VN_TREE_CLASS;
	int err = add_class_folder(DEVICES, top) ?:
			  add_class_folder(CLASSES, CLASSES "/" VN_TREE_CLASS);

	if (!err)
		err = mount_at(top, "vneuron", "tmpfs", MS_NOSUID, "mode=755");
	if (err)
		return err;
	forest->folder = open(top, O_PATH | O_CLOEXEC);
	err = made(forest->folder, top);
	for (unsigned int i = 0; i < vneuron_device_count(forest->machine) && !err; i++)
		err = plant(forest, i, major);
	if (err)
		return err;
	/* The command gets a second mount of it, on top of ours. */
	return mount_at(top, top, NULL, MS_BIND, NULL) ?:
		       seal(top)		       ?:
		       seal(DEVICES)		       ?:
							 seal(CLASSES);
}

void forest_refresh(struct forest *forest)
{
	for (unsigned int i = 0; i < vneuron_device_count(forest->machine); i++) {
		struct device_files *device = &forest->devices[i];
		const struct vn_tree *tree = &device->tree;
		int changed = tree->places ? read_device(forest, i) : -EINVAL;

		/* An unplug ends every client of the device. */
		if (changed == -ENODEV && !forest_reopen(forest))
			changed = read_device(forest, i);
		for (const struct vn_place *file = tree->places;
		     changed >= 0 && file < tree->places + tree->count; file++)
			if (file->entry->content && !stays_zero(file) &&
			    (changed || file->entry->content > VN_PEAK))
				update(forest, device, file);
	}
}
