// SPDX-License-Identifier: MIT
/* The backend with the chip inside the process. */
#include <unistd.h>

#include "chip/object.h"
#include "common/error.h"
#include "common/file.h"
#include "common/text.h"
#include "libvneuron/backend.h"
#include "libvneuron/embedded/config.h"
#include "libvneuron/embedded/cpus.h"
#include "libvneuron/embedded/state.h"

#define MAX_THREADS 1024

struct embedded_device {
	struct vn_device chip;
	const struct vn_state *state;
	/* Taken before the state's lock, which does not exclude our own threads. Guards @ours too. */
	struct mutex ledger_lock;
	/* A process is not told of its own record locks. */
	bool ours[VNEURON_MAX_CLIENTS];
};

struct embedded_machine {
	struct vn_machine chip;
	struct vn_state state;
	unsigned int open_nodes;
	struct embedded_device devices[VN_MAX_DEVICES];
};

/* Guards the machine's existence and its count of open nodes. */
static pthread_mutex_t machine_lock = PTHREAD_MUTEX_INITIALIZER;
static struct embedded_machine *machine;

static struct embedded_device *to_embedded(struct vn_device *device)
{
	return container_of(device, struct embedded_device, chip);
}

/* Whoever can write the state folder can change the ledger anyway. */
bool vn_caller_is_admin(void)
{
	return true;
}

void vn_ledger_lock(struct vn_device *device)
{
	mutex_lock(&to_embedded(device)->ledger_lock);
	vn_state_lock(to_embedded(device)->state, device->index);
}

void vn_ledger_unlock(struct vn_device *device)
{
	vn_state_unlock(to_embedded(device)->state, device->index);
	mutex_unlock(&to_embedded(device)->ledger_lock);
}

int vn_identity_attach(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	int err = vn_state_hold_slot(to_embedded(device)->state, device->index, slot);

	if (err)
		return err;
	to_embedded(device)->ours[slot] = true;
	info->uid = getuid();
	info->opened_ns = vn_clock_ns(CLOCK_BOOTTIME);
	if (!vn_file_read_line("/proc/self/comm", info->command, sizeof(info->command)))
		strscpy(info->command, program_invocation_short_name, sizeof(info->command));
	return 0;
}

void vn_identity_detach(struct vn_device *device, u32 slot)
{
	to_embedded(device)->ours[slot] = false;
	vn_state_drop_slot(to_embedded(device)->state, device->index, slot);
}

bool vn_identity_lookup(struct vn_device *device, u32 slot, struct drm_vneuron_client_info *info)
{
	if (!to_embedded(device)->ours[slot])
		return vn_state_slot_holder(to_embedded(device)->state, device->index, slot,
					    &info->pid);
	info->pid = getpid();
	return true;
}

static const char *setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

struct settings {
	struct vn_config machine; /* what it leaves unset has a default */
	const struct vn_kernels *kernels;
	u64 threads;
};

static int read_settings(struct settings *settings)
{
	const char *profile = setting("VNEURON_PROFILE"), *isa = setting("VNEURON_ISA");
	const char *threads = setting("VNEURON_THREADS"), *folder = setting("VNEURON_STATE_DIR");
	char known[VN_PROFILE_LIST_SIZE];

	/* The file describes one machine, and a folder of the caller's own is another. */
	if (folder) {
		strscpy(settings->machine.state_dir, folder, sizeof(settings->machine.state_dir));
	} else {
		int err = vn_config_read(&settings->machine, VN_CONFIG_PATH);

		if (err)
			return err;
	}
	if (profile)
		settings->machine.profile = vn_profile_find(profile);
	if (profile && !settings->machine.profile)
		return vn_fail(-EINVAL, "VNEURON_PROFILE is '%s'; set it to one of %s", profile,
			       vn_profile_list(known));

	settings->kernels = vn_kernels_select(isa);
	if (!settings->kernels)
		return vn_fail(-EINVAL, "VNEURON_ISA is '%s'; set it to " VN_HOST_ISAS, isa);

	if (!threads)
		settings->threads = min_t(u64, vn_usable_cpus(), MAX_THREADS);
	else if (!vn_parse_number(threads, MAX_THREADS, &settings->threads) || !settings->threads)
		return vn_fail(-EINVAL, "VNEURON_THREADS is '%s'; set it to a number from 1 to %d",
			       threads, MAX_THREADS);
	return 0;
}

static int create_machine(void)
{
	struct embedded_machine *new;
	struct settings settings = {};
	int err = read_settings(&settings);

	if (err)
		return err;
	new = calloc(1, sizeof(*new));
	if (!new)
		return vn_out_of_memory();
	err = vn_state_open(&new->state, settings.machine.state_dir, settings.machine.profile);
	if (err) {
		free(new);
		return err;
	}

	new->chip.profile = new->state.profile;
	new->chip.timeout_ms = VN_DEFAULT_TIMEOUT_SECONDS * 1000;
	new->chip.backing_limit = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
	vn_pool_init(&new->chip.pool, settings.kernels, settings.threads);
	for (u32 index = 0; index < new->chip.profile->devices; index++) {
		struct embedded_device *device = &new->devices[index];

		device->chip.machine = &new->chip;
		device->chip.ledger = vn_state_ledger(&new->state, index);
		device->chip.index = index;
		device->state = &new->state;
		mutex_init(&device->ledger_lock);
	}
	machine = new;
	return 0;
}

static void destroy_machine_if_unused(void)
{
	if (machine->open_nodes)
		return;
	vn_pool_fini(&machine->chip.pool);
	vn_state_close(&machine->state);
	free(machine);
	machine = NULL;
}

static void lock_machine(void)
{
	pthread_mutex_lock(&machine_lock);
}

static void unlock_machine(void)
{
	pthread_mutex_unlock(&machine_lock);
}

/* A child has none of the threads, mappings or locks, and builds a machine of its own. */
static void forget_machine(void)
{
	if (machine)
		close(machine->state.fd);
	machine = NULL;
	unlock_machine();
}

static void watch_for_forks(void)
{
	pthread_atfork(lock_machine, unlock_machine, forget_machine);
}

static void close_client(struct vn_client *client)
{
	vn_client_revoke(client);
	vn_client_put(client);
	machine->open_nodes--;
}

static int open_clients(struct vn_node *nodes)
{
	int count = 0;

	for (; count < (int)machine->chip.profile->devices; count++) {
		int err = vn_client_open(&machine->devices[count].chip, true, &nodes[count].client);

		if (err) {
			vn_error_set("cannot open device %d: %s", count,
				     err == -EUSERS ? "too many processes have it open; end some" :
						      strerror(-err));
			while (count)
				close_client(nodes[--count].client);
			return err;
		}
		nodes[count].backend = &vn_embedded_backend;
		machine->open_nodes++;
	}
	return count;
}

static int embedded_open(struct vn_node *nodes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int result;

	pthread_once(&once, watch_for_forks);
	lock_machine();
	result = machine ? 0 : create_machine();
	if (!result) {
		result = open_clients(nodes);
		destroy_machine_if_unused();
	}
	unlock_machine();
	return result;
}

static void embedded_revoke(struct vn_node *node)
{
	vn_client_revoke(node->client);
}

static void embedded_close(struct vn_node *node)
{
	lock_machine();
	close_client(node->client);
	destroy_machine_if_unused();
	unlock_machine();
}

static int embedded_command(struct vn_node *node, u32 command, void *argument, size_t size)
{
	return vn_client_command(node->client, command, argument);
}

static int embedded_map(struct vn_node *node, u64 offset, size_t size, struct vn_mapping *mapping)
{
	struct vn_object *object = vn_object_for_mmap(node->client, offset);

	if (!object)
		return -EINVAL;
	if (size > round_up(object->size, VNEURON_MEMORY_GRANULE)) {
		vn_object_put(object);
		return -EINVAL;
	}
	*mapping = (struct vn_mapping){ object->memory.data, size, object };
	return 0;
}

static void embedded_unmap(struct vn_mapping *mapping)
{
	vn_object_put(mapping->object);
}

const struct vn_backend vn_embedded_backend = {
	.name = "embedded",
	.limit_hint = "",
	.open = embedded_open,
	.revoke = embedded_revoke,
	.close = embedded_close,
	.command = embedded_command,
	.map = embedded_map,
	.unmap = embedded_unmap,
};
