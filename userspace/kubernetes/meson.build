# SPDX-License-Identifier: MIT
kubelet = declare_dependency(
  dependencies: protocol,
  link_with: static_library('kubelet', 'kubelet.c', dependencies: protocol,
    include_directories: includes))

if get_option('daemon')
  device_plugin = declare_dependency(
    dependencies: [program, kubelet],
    link_with: static_library('device-plugin',
      'checkpoint.c', 'choose.c', 'grant.c', 'node.c', 'registration.c', 'replies.c', 'service.c',
      'stock.c', dependencies: [program, kubelet], link_with: container))
  programs += {
    'neuron-device-plugin': {
      'summary': 'offer virtual Neuron devices to Kubernetes',
      'executable': executable('neuron-device-plugin', 'main.c', dependencies: device_plugin,
        kwargs: installed),
    },
  }
endif
