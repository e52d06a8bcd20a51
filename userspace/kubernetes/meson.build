# SPDX-License-Identifier: MIT
kubelet = declare_dependency(
  dependencies: protocol,
  link_with: static_library('kubelet', 'kubelet.c', dependencies: protocol,
    include_directories: includes))

if get_option('daemon')
  programs += {
    'neuron-device-plugin': {
      'summary': 'offer virtual Neuron devices to Kubernetes',
      'executable': executable('neuron-device-plugin',
        'checkpoint.c', 'choose.c', 'grant.c', 'main.c', 'node.c', 'registration.c', 'replies.c', 'service.c',
        'stock.c',
        dependencies: [program, kubelet], link_with: container, kwargs: installed),
    },
  }
endif
