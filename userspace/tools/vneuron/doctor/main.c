// SPDX-License-Identifier: MIT
#include "common/nodes.h"
#include "tools/vneuron/doctor/doctor.h"
#include "tools/vneuron/subcommands.h"

static const struct {
	const char *name;
	enum verdict (*run)(struct patient *patient);
} checks[] = {
	{ "kernel", check_kernel },	  { "headers", check_headers },
	{ "dkms", check_dkms },		  { "signature", check_signature },
	{ "nodes", check_nodes },	  { "groups", check_groups },
	{ "container", check_container }, { "devices", check_devices },
	{ "versions", check_versions },	  { "hugepages", check_hugepages },
	{ "memlock", check_memlock },	  { "inference", check_inference },
};

static int examine(int argc, char **argv)
{
	static const char *const words[] = {
		[VERDICT_OK] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAIL] = "FAIL"
	};
	static const struct option options[] = { {} };
	struct patient patient = { .module_loaded = vn_module_is_loaded() };
	int failures = 0;
	int err = parse_options(argc, argv, "", options, NULL, NULL);

	if (err)
		return err;
	err = no_operands(argc, argv);
	if (err)
		return err;
	uname(&patient.host);
	/* A value that is no backend is for the check of the devices to report. */
	vn_module_is_wanted(&patient.uses_module);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		enum verdict found = checks[i].run(&patient);

		printf("%-4s  %-9s  %s\n", words[found], checks[i].name, vn_error());
		fflush(stdout);
		failures += found == VERDICT_FAIL;
	}
	vneuron_close(patient.machine);
	if (failures)
		return vn_fail(-EINVAL, "%d of %zu checks failed; start with the first", failures,
			       ARRAY_SIZE(checks));
	return 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check this machine, and say how to fix what is wrong",
	.help = "Usage: vneuron doctor\n\n"
		"Checks the kernel, the module, access to the devices and hugepages, and runs one\n"
		"small inference on a free core. It changes nothing. Each line is ok, FAIL, or a\n"
		"note on something that is amiss and not needed at present. Any FAIL gives status 1.\n\n"
		"Example: VNEURON_BACKEND=kernel vneuron doctor\n",
	.run = examine,
};
