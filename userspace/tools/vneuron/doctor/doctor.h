/* SPDX-License-Identifier: MIT */
/* What the checks of 'vneuron doctor' share. Each leaves its finding as the error message. */
#ifndef VN_TOOL_DOCTOR_H
#define VN_TOOL_DOCTOR_H

#include <sys/utsname.h>

#include "tools/shared/command.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* it is amiss, but nothing that is in use here depends on it */
	VERDICT_FAIL,
};

#define finding(kind, ...) (vn_error_set(__VA_ARGS__), (kind))

struct patient {
	struct utsname host;
	bool module_loaded;
	bool uses_module;
	struct vneuron *machine;	       /* NULL if the devices do not open */
	struct drm_vneuron_device_info device; /* the first */
};

enum verdict check_kernel(struct patient *patient);
enum verdict check_headers(struct patient *patient);
enum verdict check_dkms(struct patient *patient);
enum verdict check_signature(struct patient *patient);

enum verdict check_nodes(struct patient *patient);
enum verdict check_groups(struct patient *patient);
enum verdict check_container(struct patient *patient);

/* The rest come after this one, which opens the machine. */
enum verdict check_devices(struct patient *patient);
enum verdict check_versions(struct patient *patient);
enum verdict check_hugepages(struct patient *patient);
enum verdict check_memlock(struct patient *patient);
enum verdict check_inference(struct patient *patient);

#endif
