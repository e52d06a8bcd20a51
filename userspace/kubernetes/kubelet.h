/* SPDX-License-Identifier: MIT */
/* Calls to the kubelet, and AWS's names for what it hands out. */
#ifndef VN_KUBELET_H
#define VN_KUBELET_H

#include <protobuf-c/protobuf-c.h>

#include "common/pods.h"

#define POD_RESOURCES_SOCKET "pod-resources/kubelet.sock"

/* A unit of the first is a device, by its number, and one of the second a core, by its id on the host. */
enum resource { DEVICES, CORES, RESOURCES };

extern const char *const resource_names[RESOURCES];

/* @socket is within @folder. -ENOENT: it is not there. The response goes to wire_free(). */
int kubelet_call(const char *folder, const char *socket, const ProtobufCServiceDescriptor *service,
		 const char *method, const void *request, ProtobufCMessage **response);
/* Replaces *pods. A device has @cores_each cores, which are each @core_size physical ones. */
int kubelet_list_pods(const char *folder, u32 cores_each, u32 core_size, struct vn_pods *pods);

#endif
