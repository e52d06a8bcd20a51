# SPDX-License-Identifier: MIT
generated_sources = []
generated_headers = []
foreach name : ['device_plugin', 'health', 'neuron_rtd', 'pod_resources', 'vneuron_models']
  generated = custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])
  generated_sources += generated[0]
  generated_headers += generated[1]
endforeach

protocol = declare_dependency(
  sources: generated_headers,
  dependencies: rpc,
  link_with: static_library('protocol', generated_sources, generated_headers,
    c_args: '-Wno-missing-braces', # in protoc-c's initialisers
    dependencies: rpc))

install_data('neuron_rtd.proto', 'vneuron_models.proto',
  install_dir: get_option('datadir') / 'vneuron/proto')
