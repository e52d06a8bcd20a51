// SPDX-License-Identifier: MIT
/* What a program can ask about the library, the machine and its own cores. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/aws.h"
#include "libnrt/claim.h"
#include "nrt/nrt_version.h"

typedef NRT_STATUS question_t(const struct rt_runtime *runtime, void *answer);

/* Outside nrt_init() and nrt_close(), the devices are opened for this one question. */
static NRT_STATUS ask(question_t *question, void *answer)
{
	struct rt_runtime brief = {};
	const struct rt_runtime *runtime;
	NRT_STATUS status;

	if (!answer)
		return rt_null("the place for the answer");
	if (rt_is_forked_child())
		return rt_check();
	if (!rt_enter(&runtime)) {
		status = question(runtime, answer);
		rt_leave();
		return status;
	}
	status = rt_open_machine(&brief);
	if (!status)
		status = question(&brief, answer);
	vneuron_close(brief.machine);
	return status;
}

static NRT_STATUS count_all(const struct rt_runtime *runtime, void *count)
{
	*(uint32_t *)count = vneuron_core_count(runtime->machine);
	return NRT_SUCCESS;
}

static NRT_STATUS count_visible(const struct rt_runtime *runtime, void *count)
{
	if (!runtime->epoch)
		return rt_count_wanted(runtime->machine, count);
	*(uint32_t *)count = runtime->cores.count;
	return NRT_SUCCESS;
}

NRT_STATUS nrt_get_total_nc_count(uint32_t *count)
{
	return rt_report(ask(count_all, count));
}

NRT_STATUS nrt_get_total_vnc_count(uint32_t *count)
{
	return rt_report(ask(count_all, count));
}

NRT_STATUS nrt_get_visible_nc_count(uint32_t *count)
{
	return rt_report(ask(count_visible, count));
}

NRT_STATUS nrt_get_visible_vnc_count(uint32_t *count)
{
	return rt_report(ask(count_visible, count));
}

static NRT_STATUS identify(const struct rt_runtime *runtime, void *answer)
{
	static const char *const families[] = {
		[NRT_INSTANCE_INF1] = "inf1.",	 [NRT_INSTANCE_TRN1] = "trn1.",
		[NRT_INSTANCE_TRN1N] = "trn1n.", [NRT_INSTANCE_INF2] = "inf2.",
		[NRT_INSTANCE_TRN2] = "trn2.",	 [NRT_INSTANCE_TRN3] = "trn3.",
	};
	static const char *const sizes[NRT_INSTANCE_SIZE_NUM] = {
		".xlarge",   ".2xlarge",  ".4xlarge",  ".6xlarge", ".8xlarge",
		".24xlarge", ".32xlarge", ".48xlarge", ".3xlarge",
	};
	const char *profile = runtime->device.profile;
	nrt_instance_info_t *info = answer;

	*info = (nrt_instance_info_t){
		.size = NRT_INSTANCE_SIZE_UNKNOWN,
		.device_revision = "virtual",
	};
	for (u32 i = NRT_INSTANCE_INF1; i < ARRAY_SIZE(families); i++)
		if (families[i] && !strncmp(profile, families[i], strlen(families[i])))
			info->family = i;
	for (u32 i = 0; i < ARRAY_SIZE(sizes); i++)
		if (strstr(profile, sizes[i]))
			info->size = i;
	/* A trn1n has the chips of a trn1. */
	snprintf(info->arch_name, sizeof(info->arch_name), "%.4s", profile);
	return NRT_SUCCESS;
}

NRT_STATUS nrt_get_instance_info(nrt_instance_info_t *result, size_t size)
{
	nrt_instance_info_t info;
	NRT_STATUS status = ask(identify, &info);

	if (!status)
		status = rt_copy_out(result, size, NULL, &info, sizeof(info));
	return rt_report(status);
}

NRT_STATUS nrt_get_version(nrt_version_t *result, size_t size)
{
	static const nrt_version_t version = {
		.rt_major = NRT_MAJOR_VERSION,
		.rt_minor = VN_AWS_RUNTIME_MINOR,
		.rt_detail = "vneuron " VNEURON_VERSION " (virtual devices)",
	};

	return rt_report(rt_copy_out(result, size, NULL, &version, sizeof(version)));
}

static NRT_STATUS measure(const struct rt_runtime *runtime, u32 core, nrt_vnc_memory_stats_t *stats)
{
	u32 per_device = runtime->device.core_count;
	struct drm_vneuron_client_info *clients;
	NRT_STATUS status;
	int count;

	status = rt_need_cores(runtime, NRT_INVALID);
	if (status)
		return status;
	if (core >= runtime->cores.count)
		return vn_fail(NRT_INVALID,
			       "there is no core %u; pass one of this process's, 0 to %u", core,
			       runtime->cores.count - 1);
	clients = calloc(VNEURON_MAX_CLIENTS, sizeof(*clients));
	if (!clients)
		return rt_out_of_memory();
	core = runtime->cores.ids[core];
	count = vneuron_query(runtime->machine, core / per_device, VNEURON_QUERY_CLIENTS, clients,
			      sizeof(*clients), VNEURON_MAX_CLIENTS);
	status = rt_status(min(count, 0));

	/* Only a core's owner has memory on it. */
	*stats = (nrt_vnc_memory_stats_t){ .bytes_limit = runtime->device.memory_size };
	for (int i = 0; i < min(count, VNEURON_MAX_CLIENTS); i++)
		for (u32 use = 0; vneuron_use_is_device_memory(use); use++)
			stats->bytes_used += clients[i].memory[core % per_device][use];
	free(clients);
	return status;
}

NRT_STATUS nrt_get_vnc_memory_stats(uint32_t core, nrt_vnc_memory_stats_t *result, size_t size_in,
				    size_t *size_out)
{
	nrt_vnc_memory_stats_t stats;
	NRT_STATUS status = rt_with(runtime, measure(runtime, core, &stats));

	if (!status)
		status = rt_copy_out(result, size_in, size_out, &stats, sizeof(stats));
	return rt_report(status);
}
