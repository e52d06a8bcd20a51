// SPDX-License-Identifier: MIT
#include "kubernetes/kubelet.h"

#include <limits.h>
#include <unistd.h>

#include "common/core_list.h"
#include "common/text.h"
#include "protocol/pod_resources.pb-c.h"
#include "rpc/channel.h"

/* The kubelet answers ten calls at once, and then one in every 10 ms. */
#define PAUSE_US 12000
#define ATTEMPTS 50

const char *const resource_names[] = { "aws.amazon.com/neuron", "aws.amazon.com/neuroncore" };

static const struct channel_wording wording = {
	.server = "kubelet",
	.noun = "kubelet",
	.if_absent = "start it, or name its folder with --kubelet-dir",
	.if_denied = "run this as root",
	.if_too_large = "no kubelet sends so much",
};

int kubelet_call(const char *folder, const char *socket, const ProtobufCServiceDescriptor *service,
		 const char *method, const void *request, ProtobufCMessage **response)
{
	char address[PATH_MAX];
	struct channel channel;
	int err;

	*response = NULL;
	snprintf(address, sizeof(address), "unix:%s/%s", folder, socket);
	err = channel_open(&channel, address, &wording);
	channel.calls_are_brief = true;
	for (int attempt = 1; !err; attempt++) {
		err = channel_add(&channel, request) ?:
			      channel_call(&channel, service, method, response);
		if (!err || channel.code != GRPC_RESOURCE_EXHAUSTED || attempt == ATTEMPTS)
			break;
		usleep(PAUSE_US);
		err = 0;
	}
	channel_close(&channel);
	return err;
}

struct listing {
	struct vn_pods pods;
	u32 cores_each;
	u32 core_size;
};

static int add_units(struct listing *listing, struct vn_pod_share *share, const V1__Share *units)
{
	u32 each = listing->cores_each;
	int err = 0;

	share->whole = !strcmp(units->resource, resource_names[DEVICES]);
	if (!share->whole && strcmp(units->resource, resource_names[CORES]) != 0)
		return 0;
	for (size_t i = 0; i < units->n_ids && !err; i++) {
		u64 id;

		if (!vn_parse_number(units->ids[i], VN_MAX_LISTED_CORES, &id))
			continue;
		share->device = share->whole ? id : id / each;
		share->cores = vn_physical_cores(share->whole ? BIT(each) - 1 : BIT(id % each),
						 listing->core_size);
		err = vn_pods_add(&listing->pods, share);
	}
	return err ? vn_out_of_memory() : 0;
}

static int add_pod(struct listing *listing, const V1__Pod *pod)
{
	struct vn_pod_share share = {};
	int err = 0;

	snprintf(share.pod.namespace, sizeof(share.pod.namespace), "%s", pod->namespace_name);
	snprintf(share.pod.name, sizeof(share.pod.name), "%s", pod->name);
	for (size_t i = 0; i < pod->n_containers; i++) {
		const V1__Container *container = pod->containers[i];

		snprintf(share.pod.container, sizeof(share.pod.container), "%s", container->name);
		for (size_t j = 0; j < container->n_shares && !err; j++)
			err = add_units(listing, &share, container->shares[j]);
	}
	return err;
}

int kubelet_list_pods(const char *folder, u32 cores_each, u32 core_size, struct vn_pods *pods)
{
	struct listing listing = { .cores_each = cores_each, .core_size = core_size };
	const V1__Everything everything = V1__EVERYTHING__INIT;
	ProtobufCMessage *response;
	int err = kubelet_call(folder, POD_RESOURCES_SOCKET, &v1__pod_resources_lister__descriptor,
			       "List", &everything, &response);
	const V1__Pods *answer = (V1__Pods *)response;

	for (size_t i = 0; !err && i < answer->n_pods; i++)
		err = add_pod(&listing, answer->pods[i]);
	wire_free(response);
	vn_pods_free(pods);
	if (err)
		vn_pods_free(&listing.pods);
	*pods = listing.pods;
	return err;
}
