/* SPDX-License-Identifier: MIT */
#ifndef VN_CONTAINER_BUNDLE_H
#define VN_CONTAINER_BUNDLE_H

/* Adds what AWS_NEURON_VISIBLE_DEVICES asks for to the OCI bundle in @folder. */
int equip_bundle(const char *folder);

#endif
