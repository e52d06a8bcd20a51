// SPDX-License-Identifier: MIT
/* Opening the devices, and what can be asked of them without holding a core. */
#include "libvneuron/machine.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/settings.h"
#include "libvneuron/diagnose.h"
#include "libvneuron/logical.h"

/* Counted in the child. It is cheaper to compare than getpid(), and this is on every path. */
static unsigned int forks;

static void count_fork(void)
{
	forks++;
}

static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

bool vn_is_inherited(const struct vneuron *machine)
{
	return machine->forks_at_open != forks;
}

int vn_machine_check(const struct vneuron *machine)
{
	if (vn_is_inherited(machine))
		return vn_fail(-EPERM,
			       "the devices were opened before fork() and belong to the parent; "
			       "open them in the child, or start workers with spawn");
	if (READ_ONCE(machine->closed))
		return vn_fail(-ENODEV, "the devices have been closed; open them and load again");
	return 0;
}

const char *vneuron_version(void)
{
	return VNEURON_VERSION;
}

const char *vneuron_error(void)
{
	return vn_error();
}

static int read_hugepage_setting(enum vn_hugepages *setting)
{
	static const struct vn_choice choices[] = { { "auto", VN_HUGEPAGES_AUTO },
						    { "require", VN_HUGEPAGES_REQUIRE },
						    { "off", VN_HUGEPAGES_OFF },
						    {} };
	int chosen = VN_HUGEPAGES_AUTO;
	int err = vn_read_choice("VNEURON_HUGEPAGES", choices, &chosen);

	*setting = chosen;
	return err;
}

static int by_index(const void *a, const void *b)
{
	const struct vn_node *left = a, *right = b;

	return (left->info.index > right->info.index) - (left->info.index < right->info.index);
}

static int identify_nodes(struct vneuron *machine)
{
	for (struct vn_node *node = machine->nodes; node < machine->nodes + machine->node_count;
	     node++) {
		int count = vn_node_query(node, VNEURON_QUERY_DEVICE, &node->info,
					  sizeof(node->info), 1);

		if (count < 0)
			return vn_diagnose(count, node, "cannot query a device");
		if (node->info.abi_version != VNEURON_ABI_VERSION ||
		    node->info.core_count > VNEURON_MAX_CORES)
			return vn_fail(
				-EPROTONOSUPPORT,
				"driver %s has interface version %u, and libvneuron " VNEURON_VERSION
				" needs version %u; install the same release of both",
				node->info.driver_version, node->info.abi_version,
				VNEURON_ABI_VERSION);
		if (vn_configure_cores(node))
			return -EINVAL;
	}
	qsort(machine->nodes, machine->node_count, sizeof(*machine->nodes), by_index);
	return 0;
}

static void number_cores(struct vneuron *machine)
{
	for (unsigned int device = 0; device < machine->node_count; device++) {
		for (u32 local = 0; local < machine->nodes[device].info.core_count; local++) {
			machine->cores[machine->core_count] = (struct vn_core){
				.machine = machine,
				.node = &machine->nodes[device],
				.id = machine->core_count,
				.local = local,
				.lock = PTHREAD_MUTEX_INITIALIZER,
			};
			machine->core_count++;
		}
	}
}

int vneuron_open(struct vneuron **result)
{
	const struct vn_backend *backend = vn_backend_choose();
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct vneuron *machine;
	int err;

	if (!backend)
		return -EINVAL;
	machine = calloc(1, sizeof(*machine));
	if (!machine)
		return vn_out_of_memory();
	pthread_once(&once, watch_for_forks);
	refcount_set(&machine->refs, 1);
	machine->forks_at_open = forks;

	err = read_hugepage_setting(&machine->hugepages);
	if (!err)
		err = backend->open(machine->nodes);
	if (err >= 0) {
		machine->node_count = err;
		err = identify_nodes(machine);
	}
	if (err) {
		vn_machine_put(machine);
		return err;
	}
	number_cores(machine);
	*result = machine;
	return 0;
}

void vn_machine_put(struct vneuron *machine)
{
	if (!refcount_dec_and_test(&machine->refs))
		return;
	for (unsigned int id = 0; id < machine->core_count; id++)
		vn_core_drain(&machine->cores[id]);
	for (unsigned int device = 0; device < machine->node_count; device++)
		machine->nodes[device].backend->close(&machine->nodes[device]);
	free(machine);
}

void vneuron_close(struct vneuron *machine)
{
	if (!machine || vn_is_inherited(machine))
		return;
	WRITE_ONCE(machine->closed, true);
	for (struct vn_node *node = machine->nodes; node < machine->nodes + machine->node_count;
	     node++) {
		WRITE_ONCE(node->closed, true);
		node->backend->revoke(node);
	}
	vn_machine_put(machine);
}

const char *vneuron_backend(const struct vneuron *machine)
{
	return machine->nodes[0].backend->name;
}

const char *vneuron_ledger_path(const struct vneuron *machine)
{
	return machine->nodes[0].state_file;
}

unsigned int vneuron_device_count(const struct vneuron *machine)
{
	return machine->node_count;
}

unsigned int vneuron_core_count(const struct vneuron *machine)
{
	return machine->core_count;
}

unsigned int vneuron_core_size(const struct vneuron *machine)
{
	return machine->nodes[0].paired ? 2 : 1;
}

static int check_exists(const struct vneuron *machine, const char *kind, unsigned int id,
			unsigned int count)
{
	int err = vn_machine_check(machine);

	if (err || id < count)
		return err;
	return vn_fail(-EINVAL, "there is no %s %u: this process sees %ss 0 to %u of an %s", kind,
		       id, kind, count - 1, machine->nodes[0].info.profile);
}

int vn_machine_find_core(struct vneuron *machine, unsigned int id, struct vn_core **core)
{
	int err = check_exists(machine, "core", id, machine->core_count);

	if (!err)
		*core = &machine->cores[id];
	return err;
}

int vneuron_device_number(const struct vneuron *machine, unsigned int device)
{
	int err = check_exists(machine, "device", device, machine->node_count);

	return err ? err : (int)machine->nodes[device].info.index;
}

int vneuron_query(struct vneuron *machine, unsigned int device, unsigned int type, void *records,
		  size_t record_size, unsigned int capacity)
{
	int result = check_exists(machine, "device", device, machine->node_count);

	if (result)
		return result;
	result = vn_node_query(&machine->nodes[device], type, records, record_size, capacity);
	return result < 0 ?
		       vn_diagnose(result, &machine->nodes[device], "cannot query the device") :
		       result;
}

static int reset(struct vn_node *node, u32 cores, u32 flags)
{
	struct drm_vneuron_reset args = { .cores = cores, .flags = flags };
	int err = vn_command(node, RESET, &args);

	if (err == -EACCES)
		return vn_fail(err, "resetting %s needs CAP_SYS_ADMIN; run this as root",
			       cores ? "a core that this process does not hold" : "a device");
	if (err == -ENOTRECOVERABLE)
		return vn_fail(
			err,
			"a core of device %u did not come back from the reset; reset it again, or see 'vneuron fault list'",
			node->info.index);
	return err ? vn_diagnose(err, node, "cannot reset") : 0;
}

int vneuron_reset_core(struct vneuron *machine, unsigned int id)
{
	struct vn_core *core;
	int err = vn_machine_find_core(machine, id, &core);

	if (err)
		return err;
	/* Whoever mends a core that it takes for its own must not reset the next owner's. */
	err = vn_core_check(core);
	if (err)
		return err;
	return reset(core->node, BIT(core->local), 0);
}

int vneuron_evict(struct vneuron *machine, unsigned int id)
{
	struct vn_core *core;
	int err = vn_machine_find_core(machine, id, &core);

	if (err)
		return err;
	if (vn_node_query(core->node, VNEURON_QUERY_HOLDINGS, NULL, 0, 0) == -EINVAL)
		return vn_fail(-EOPNOTSUPP,
			       "driver %s cannot take a core back, as libvneuron " VNEURON_VERSION
			       " asks; upgrade it, end the holder, or run 'vneuron reset --all'",
			       core->node->info.driver_version);
	return reset(core->node, BIT(core->local), VNEURON_RESET_EVICT);
}

int vneuron_reset_device(struct vneuron *machine, unsigned int device)
{
	int err = check_exists(machine, "device", device, machine->node_count);

	if (err)
		return err;
	return reset(&machine->nodes[device], 0, VNEURON_RESET_DEVICE);
}

int vneuron_fault(struct vneuron *machine, unsigned int device, enum vneuron_fault_action action,
		  struct drm_vneuron_fault_rule *rule)
{
	struct drm_vneuron_fault args = { .action = action };
	int number = vneuron_device_number(machine, device), err;

	if (number < 0)
		return number;
	if (rule)
		args.rule = *rule;
	err = vn_command(&machine->nodes[device], FAULT, &args);
	switch (err) {
	case 0:
		if (rule)
			*rule = args.rule;
		return 0;
	case -EACCES:
		return vn_fail(
			err, "breaking or mending a device needs CAP_SYS_ADMIN; run this as root");
	case -ENOSPC:
		return vn_fail(err, "device %d has %d fault rules, which is the most; clear some",
			       number, VNEURON_MAX_FAULT_RULES);
	case -ENOENT:
		return vn_fail(err, "device %d has no fault rule %u; see 'vneuron fault list'",
			       number, args.rule.id);
	case -EINVAL:
		return vn_fail(
			err,
			"the fault rule or action is not valid; see struct drm_vneuron_fault_rule");
	default:
		return vn_diagnose(err, &machine->nodes[device], "cannot change the faults");
	}
}
