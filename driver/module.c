// SPDX-License-Identifier: MIT
/* Builds the machine that the parameters describe, with a platform device for each chip. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/sizes.h>

#include "device.h"
#define CREATE_TRACE_POINTS
#include "trace.h"

#define AWS_NAME "neuron"

static char *profile = VN_DEFAULT_PROFILE;
module_param(profile, charp, 0444);
MODULE_PARM_DESC(profile, "instance type (default: " VN_DEFAULT_PROFILE ")");

static unsigned int exec_timeout = VN_DEFAULT_TIMEOUT_SECONDS;
module_param(exec_timeout, uint, 0444);
MODULE_PARM_DESC(exec_timeout, "seconds for an execution that sets no limit (default: 30)");

static unsigned int max_memory_mb;
module_param(max_memory_mb, uint, 0444);
MODULE_PARM_DESC(max_memory_mb, "MiB of RAM for all devices together (default: half of RAM)");

static unsigned int threads;
module_param(threads, uint, 0444);
MODULE_PARM_DESC(threads, "compute threads (default and most: one for each CPU)");

static char *isa;
module_param(isa, charp, 0444);
MODULE_PARM_DESC(isa, "highest instruction set to use: " VN_HOST_ISAS " (default: the best)");

int vneuron_major;

static atomic64_t backing_used;
static struct vn_machine machine = { .backing_used = &backing_used };
static struct platform_device *devices[VN_MAX_DEVICES];

static int __init configure_machine(void)
{
	const struct vn_kernels *kernels = vn_kernels_select(isa);
	char known[VN_PROFILE_LIST_SIZE];

	machine.profile = vn_profile_find(profile);
	if (!machine.profile) {
		pr_err("unknown profile \"%*pE\"; choose from %s\n", (int)strlen(profile), profile,
		       vn_profile_list(known));
		return -EINVAL;
	}
	if (!kernels) {
		pr_err("unknown isa \"%*pE\"; choose " VN_HOST_ISAS "\n", (int)strlen(isa), isa);
		return -EINVAL;
	}
	if (!exec_timeout || exec_timeout > U32_MAX / MSEC_PER_SEC) {
		pr_err("exec_timeout must be from 1 to %lu seconds\n", U32_MAX / MSEC_PER_SEC);
		return -EINVAL;
	}

	machine.timeout_ms = exec_timeout * MSEC_PER_SEC;
	machine.backing_limit = (u64)max_memory_mb * SZ_1M ?: (u64)totalram_pages() * PAGE_SIZE / 2;
	vn_pool_init(&machine.pool, kernels, min_not_zero(threads, num_online_cpus()));
	return 0;
}

static int __init add_device(int index)
{
	struct vn_machine *data = &machine;
	struct platform_device *pdev = platform_device_register_data(NULL, VNEURON_DRIVER_NAME,
								     index, &data, sizeof(data));

	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	devices[index] = pdev;
	/* The probe has run by now, and the core has logged why it failed. */
	return pdev->dev.driver ? 0 : -ENODEV;
}

static void remove_machine(void)
{
	for (int index = ARRAY_SIZE(devices) - 1; index >= 0; index--)
		platform_device_unregister(devices[index]);
	platform_driver_unregister(&vneuron_platform_driver);
	vn_pool_fini(&machine.pool);
}

static int __init add_machine(void)
{
	int err = platform_driver_register(&vneuron_platform_driver);

	if (err)
		return err;
	for (u32 index = 0; index < machine.profile->devices && !err; index++)
		err = add_device(index);
	if (err)
		remove_machine();
	return err;
}

/* By its name first, since sysfs answers a second class of one name with a stack trace. */
static int __init register_class(void)
{
	struct kobject *aws = kset_find_obj(THIS_MODULE->mkobj.kobj.kset, AWS_NAME);
	int err = aws ? -EEXIST : class_register(&vneuron_class);

	kobject_put(aws);
	if (err != -EEXIST)
		return err;
	pr_err("AWS's driver is loaded, and both make /dev/neuron*; run 'rmmod neuron' first\n");
	/* To modprobe, EEXIST would mean that we are loaded already. */
	return -EBUSY;
}

static int __init vneuron_init(void)
{
	int err = configure_machine() ?: register_class();

	if (err)
		return err;
	vneuron_major = register_chrdev(0, AWS_NAME, &vneuron_fops);
	err = min(vneuron_major, 0);
	if (err)
		goto err_class;
	err = add_machine();
	if (err)
		goto err_major;
	pr_info("virtual %s, computing with %s on %u threads\n", machine.profile->name,
		machine.pool.kernels->name, machine.pool.size);
	return 0;

err_major:
	unregister_chrdev(vneuron_major, AWS_NAME);
err_class:
	class_unregister(&vneuron_class);
	return err;
}

static void __exit vneuron_exit(void)
{
	remove_machine();
	unregister_chrdev(vneuron_major, AWS_NAME);
	class_unregister(&vneuron_class);
}

module_init(vneuron_init);
module_exit(vneuron_exit);

MODULE_DESCRIPTION(VNEURON_DESCRIPTION " accelerator");
MODULE_VERSION(VNEURON_VERSION);
MODULE_LICENSE("Dual MIT/GPL");
