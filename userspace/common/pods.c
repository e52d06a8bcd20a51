// SPDX-License-Identifier: MIT
#include "common/pods.h"

#include <errno.h>
#include <stdlib.h>

#include "common/text.h"
#include "vneuron_accel.h"

int vn_pods_add(struct vn_pods *pods, const struct vn_pod_share *share)
{
	struct vn_pod_share *shares = reallocarray(pods->shares, pods->count + 1, sizeof(*shares));

	if (!shares)
		return -ENOMEM;
	shares[pods->count++] = *share;
	pods->shares = shares;
	return 0;
}

void vn_pods_free(struct vn_pods *pods)
{
	free(pods->shares);
	*pods = (struct vn_pods){};
}

/* No name in Kubernetes has a blank. */
void vn_pods_print(const struct vn_pods *pods, FILE *stream)
{
	for (const struct vn_pod_share *at = pods->shares; at && at < pods->shares + pods->count;
	     at++)
		fprintf(stream, "%u %u %s %s %s\n", at->device, at->cores, at->pod.namespace,
			at->pod.name, at->pod.container);
}

void vn_pods_read(struct vn_pods *pods)
{
	const char *path = secure_getenv(VN_POD_LIST_VARIABLE);
	FILE *file = fopen(path ?: VN_KUBELET_FOLDER VN_PLUGIN_FOLDER VN_POD_LIST, "re");
	struct vn_pod_share share = {};
	char device[16], cores[16];
	u64 number, mask;

	*pods = (struct vn_pods){};
	if (!file)
		return;
	while (fscanf(file, "%15s %15s %63s %253s %63s", device, cores, share.pod.namespace,
		      share.pod.name, share.pod.container) == 5 &&
	       vn_parse_number(device, UINT32_MAX, &number) &&
	       vn_parse_number(cores, UINT32_MAX, &mask)) {
		share.device = number;
		share.cores = mask;
		if (vn_pods_add(pods, &share))
			break;
	}
	fclose(file);
}

u32 vn_physical_cores(u32 cores, u32 core_size)
{
	u32 physical = 0;

	for (u32 core = 0; core < VNEURON_MAX_CORES; core++)
		if (cores & BIT(core / core_size))
			physical |= BIT(core);
	return physical;
}

const struct vn_pod *vn_pods_find(const struct vn_pods *pods, u32 device, u32 cores, u32 core_size)
{
	for (const struct vn_pod_share *at = pods->shares; at && at < pods->shares + pods->count;
	     at++)
		if (at->device == device && (at->cores & vn_physical_cores(cores, core_size)))
			return &at->pod;
	return NULL;
}
