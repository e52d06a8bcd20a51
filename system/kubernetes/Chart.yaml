# SPDX-License-Identifier: MIT
apiVersion: v2
name: vneuron
description: Virtual Neuron devices for every node, with a device plugin and metrics for each pod
version: 0.2.0
