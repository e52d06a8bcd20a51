// SPDX-License-Identifier: MIT
/* The backend with the chip inside the process. */
#include <unistd.h>

#include "chip/handle.h"
#include "chip/handlers.h"
#include "chip/revoke.h"
#include "common/cgroup.h"
#include "common/core_list.h"
#include "common/error.h"
#include "common/text.h"
#include "libvneuron/backend.h"
#include "libvneuron/embedded/config.h"
#include "libvneuron/embedded/damage.h"
#include "libvneuron/embedded/embedded.h"
#include "libvneuron/embedded/members.h"

#define MAX_THREADS 1024

/* Guards @machine, and every machine's count of open nodes. */
static pthread_mutex_t machine_lock = PTHREAD_MUTEX_INITIALIZER;
/* The one that new nodes belong to. An abandoned one lasts until its own are closed. */
static struct embedded_machine *machine;

u64 vn_backing_elsewhere(struct vn_machine *chip)
{
	return vn_members_backing(&container_of(chip, struct embedded_machine, chip)->state);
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
	new->chip.backing_used = &vn_member_of(&new->state, new->state.self.id)->backing;
	vn_pool_init(&new->chip.pool, settings.kernels, settings.threads);
	for (u32 index = 0; index < new->chip.profile->devices; index++) {
		struct embedded_device *device = &new->devices[index];

		device->chip.machine = &new->chip;
		device->shared = &new->state.file->devices[index];
		device->chip.ledger = &device->shared->ledger;
		device->chip.index = index;
		mutex_init(&device->local_lock);
	}
	machine = new;
	return 0;
}

static void retire_machine(void)
{
	vn_state_watch(NULL);
	machine = NULL;
}

static void destroy_if_unused(struct embedded_machine *old)
{
	if (old->open_nodes)
		return;
	if (old == machine)
		retire_machine();
	vn_pool_fini(&old->chip.pool);
	vn_state_close(&old->state);
	free(old);
}

static void lock_machine(void)
{
	pthread_mutex_lock(&machine_lock);
}

static void unlock_machine(void)
{
	pthread_mutex_unlock(&machine_lock);
}

/* A child has none of the threads or mappings, and builds a machine of its own. */
static void forget_machine(void)
{
	if (machine) {
		vn_folder_close(&machine->state.folder);
		retire_machine();
	}
	unlock_machine();
}

static void watch_for_forks(void)
{
	pthread_atfork(lock_machine, unlock_machine, forget_machine);
}

static void close_client(struct vn_client *client)
{
	machine_of(client->account.device)->open_nodes--;
	vn_client_revoke(client);
	vn_client_put(client);
}

static int open_clients(struct vn_node *nodes)
{
	struct vn_core_list devices;
	int count = 0, err = vn_read_visible_devices(machine->chip.profile->devices, &devices);

	if (err)
		return err;
	for (; count < (int)devices.count; count++) {
		u32 index = devices.ids[count];

		err = vn_client_open(&machine->devices[index].chip, true, &nodes[count].client);
		if (err) {
			vn_error_set("cannot open device %u: %s", index,
				     err == -EUSERS ? "too many processes have it open; end some" :
						      strerror(-err));
			while (count)
				close_client(nodes[--count].client);
			return err;
		}
		nodes[count].backend = &vn_embedded_backend;
		nodes[count].state_file = machine->state.folder.file_path;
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
	if (machine && !vn_state_inspect(&machine->state, ktime_get_ns()))
		retire_machine();
	result = machine ? 0 : create_machine();
	if (!result) {
		const struct stat *folder = &machine->state.folder.status;

		result = open_clients(nodes);
		for (int i = 0; i < result; i++)
			nodes[i].machine = folder->st_ino ^ (u64)folder->st_dev << 32;
		destroy_if_unused(machine);
	}
	unlock_machine();
	return result;
}

static struct embedded_machine *machine_behind(const struct vn_node *node)
{
	return machine_of(node->client->account.device);
}

/* With a look at the file first: SIGBUS may be blocked in this thread, or another's to handle. */
static void embedded_revoke(struct vn_node *node)
{
	vn_state_inspect(&machine_behind(node)->state, ktime_get_ns());
	vn_client_revoke(node->client);
}

static void embedded_close(struct vn_node *node)
{
	struct embedded_machine *its_machine = machine_behind(node);

	embedded_revoke(node);
	lock_machine();
	close_client(node->client);
	destroy_if_unused(its_machine);
	unlock_machine();
}

static int embedded_inspect(struct vn_node *node, u64 now_ns)
{
	if (vn_state_inspect(&machine_behind(node)->state, now_ns))
		return 0;
	vn_client_revoke(node->client);
	return -ENODEV;
}

static int embedded_command(struct vn_node *node, u32 command, void *argument, size_t size)
{
	/* These two only follow a submission, which has been inspected. */
	if (command != DRM_VNEURON_WAIT && command != DRM_VNEURON_DOORBELL &&
	    embedded_inspect(node, ktime_get_ns()))
		return -ENODEV;
	return vn_client_command(node->client, command, argument);
}

static bool embedded_explain(const struct vn_node *node, int err)
{
	struct vn_state *state = &machine_behind(node)->state;

	if (err == -ENOLCK) {
		vn_append_lock_holder(node->client->account.device);
		return true;
	}
	if (err != -ENODEV)
		return false;
	WRITE_ONCE(state->trusted_until_ns, 0);
	if (vn_state_inspect(state, ktime_get_ns()))
		return false;
	vn_error_append(": the state file %s %s while this process was using it, which freed its "
			"cores; start the runtime and load again",
			state->folder.file_path, state->damage);
	return true;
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
	.inspect = embedded_inspect,
	.command = embedded_command,
	.explain = embedded_explain,
	.map = embedded_map,
	.unmap = embedded_unmap,
};
