// SPDX-License-Identifier: MIT
/* Hugepages set aside for a server, which must not find the pool empty later. */
#include "libvneuron/arena.h"
#include "libvneuron/diagnose.h"

static u64 share_of(struct vn_core *core, unsigned int pages_per_device)
{
	u32 cores = core->node->info.core_count;
	u64 pages = pages_per_device / cores + (core->local < pages_per_device % cores);
	bool claimed;

	pthread_mutex_lock(&core->lock);
	claimed = core->claimed;
	pthread_mutex_unlock(&core->lock);
	return claimed ? pages * VNEURON_HUGEPAGE_SIZE : 0;
}

int vneuron_reserve_hugepages(struct vneuron *machine, unsigned int pages_per_device)
{
	struct vn_core *core, *end = machine->cores + machine->core_count;
	int err = vn_machine_check(machine);
	u64 total = 0;

	if (err || machine->hugepages == VN_HUGEPAGES_OFF)
		return err;
	for (core = machine->cores; core < end; core++) {
		u64 size = share_of(core, pages_per_device);

		total += size;
		if (size && !err)
			err = vn_arena_reserve(core, size);
	}
	if (!err)
		return 0;

	for (core = machine->cores; core < end; core++)
		vn_arena_unreserve(core);
	if (machine->hugepages == VN_HUGEPAGES_REQUIRE)
		return vn_diagnose_hugepages(err, total);
	vn_error_set("host tensors may be in ordinary pages: ");
	vn_append_hugepage_shortage(err, total);
	return 1;
}
