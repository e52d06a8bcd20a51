// SPDX-License-Identifier: MIT
#include "tools/neuron-monitor/pods.h"

#include <unistd.h>

#include "kubernetes/kubelet.h"

static const char *kubelet_folder;
static char failure[1024]; /* of the latest call */

static void ask(struct snapshot *snapshot, u32 cores_each)
{
	int err = kubelet_list_pods(kubelet_folder, cores_each, snapshot->core_size,
				    &snapshot->pods);

	vn_escape(failure, sizeof(failure), err ? vn_error() : "");
}

void pods_ask_kubelet(const char *folder)
{
	if (!folder && access(VN_KUBELET_FOLDER "/" POD_RESOURCES_SOCKET, W_OK))
		return;
	kubelet_folder = folder ?: VN_KUBELET_FOLDER;
	snapshot_find_pods = ask;
}

json_t *pod_info(const struct vn_pod *pod)
{
	if (!pod)
		return NULL;
	return json_pack("{so so s[o]}", "pod_name", json_text(pod->name), "namespace",
			 json_text(pod->namespace), "container_name", json_text(pod->container));
}

json_t *pods_info(const struct snapshot *now)
{
	json_t *cores, *devices;

	if (!kubelet_folder)
		return NULL;
	cores = json_object();
	devices = json_object();
	for_each_core(core, now) {
		const struct vn_pod *pod = vn_pods_find(&now->pods, core->device->info.index,
							BIT(core->local), now->core_size);

		if (pod)
			set_by_index(cores, core->id, pod_info(pod));
	}
	for (size_t i = 0; i < now->pods.count; i++)
		if (now->pods.shares[i].whole)
			set_by_index(devices, now->pods.shares[i].device,
				     pod_info(&now->pods.shares[i].pod));
	return json_pack("{so so ss}", "neuroncores_k8s_info", cores, "neurondevices_k8s_info",
			 devices, "error", failure);
}
