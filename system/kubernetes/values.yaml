# SPDX-License-Identifier: MIT
# Built from the checkout's Containerfile.
image:
  repository: vneuron
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# embedded needs nothing on the nodes. kernel uses the module, and makes this chart's pods privileged.
backend: embedded

# For the embedded backend: each node's instance type, unless its label names one of the profiles.
profile: inf2.xlarge
profileLabel: node.kubernetes.io/instance-type
profiles:
  - inf1.xlarge
  - inf1.2xlarge
  - inf1.6xlarge
  - inf1.24xlarge
  - inf2.xlarge
  - inf2.8xlarge
  - inf2.24xlarge
  - inf2.48xlarge
  - trn1.2xlarge
  - trn1.32xlarge
  - trn1n.32xlarge
  - trn2.3xlarge
  - trn2.48xlarge
  - trn3.48xlarge

# NEURON_LOGICAL_NC_CONFIG, from Trn2 on.
logicalNeuronCore: 2

kubeletDir: /var/lib/kubelet
hostNetwork: false
nodeSelector: {}
tolerations:
  - {key: aws.amazon.com/neuron, operator: Exists, effect: NoSchedule}

devicePlugin:
  priorityClassName: system-node-critical
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 128Mi}

monitor:
  enabled: true
  port: 8000
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 256Mi}

# A stock scheduler, for manifests that name AWS's second one.
scheduler:
  enabled: false
  name: my-scheduler
  # That of your cluster's own kube-scheduler.
  image: ""
