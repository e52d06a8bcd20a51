// SPDX-License-Identifier: MIT
/* A host that is short of memory. Only here can a test lower the limit. */
#include "chip/client.h"
#include "faults.h"
#include "libvneuron/machine.h"

START_TEST(idle_host_memory_makes_way_for_the_device_s)
{
	struct vn_machine *chip = machine->nodes[0].client->account.device->machine;
	struct vneuron_tensor *tensor;

	machine->hugepages = VN_HUGEPAGES_OFF;
	assert_done(claim_core(CORES));
	vneuron_tensor_free(new_tensor(CORES, VNEURON_ON_HOST, 1));
	ck_assert_uint_eq(read_device(0).backing_used, VNEURON_HUGEPAGE_SIZE);

	chip->backing_limit = VNEURON_HUGEPAGE_SIZE;
	vneuron_tensor_free(new_tensor(0, VNEURON_ON_DEVICE, VNEURON_HUGEPAGE_SIZE));
	assert_fails(vneuron_tensor_alloc(machine, 0, VNEURON_ON_DEVICE, VNEURON_HUGEPAGE_SIZE + 1,
					  &tensor),
		     -EDQUOT, "may take 2.0 MiB of this host's RAM");
}
END_TEST

TCase *shortage_case(void)
{
	TCase *tests = runtime_case("shortage");

	tcase_add_test(tests, idle_host_memory_makes_way_for_the_device_s);
	return tests;
}
