# SPDX-License-Identifier: MIT
# With -Dfuzz=true these are libFuzzer's, which scripts/fuzz runs. Otherwise they replay files.
fuzz_support = static_library('fuzz-support', 'fuzz.c', get_option('fuzz') ? [] : 'replay.c',
  dependencies: test_lib)

with_collectives = declare_dependency(dependencies: collective_dependencies, link_with: collectives)

# Sources, dependencies, and the functions whose calls the target takes over.
fuzz_targets = {
  'instruction': [['slots.c'], chip_ops, []],
  'npy': [[], model_files, []],
  'onnx': [['mutate_message.c', onnx_schema[1]], [compiler, chip_ops], []],
  'rendezvous': [[], with_collectives, ['poll']],
  'ring': [[], [libvneuron_internals, chip_ops], []],
  'transport': [[], with_collectives, ['cc_shared_post', 'cc_fabric_post']],
  'vneff': [[], libvneuron_internals, []],
  'words': [nccom_options, [model_files, view], ['fopen', 'vn_file_read']],
}
if get_option('daemon') and get_option('monitors')
  monitor_config = declare_dependency(
    dependencies: monitor_dependencies,
    link_with: static_library('monitor-config', monitor_groups,
      c_args: '-Dconfig_read=monitor_config_read', dependencies: monitor_dependencies))
  fuzz_targets += {
    'files': [wide_json, [daemon, model_files, monitor_config, libvneuron_internals, chip_ops], ['getaddrinfo']],
    'framing': [[], daemon, []],
    'kubelet': [['mutate_message.c'], device_plugin, ['poll', 'call_send', 'call_end']],
  }
endif
foreach name, parts : fuzz_targets
  flags = get_option('fuzz') ? ['-fsanitize=fuzzer'] : []
  foreach function : parts[2]
    flags += '-Wl,--wrap=' + function
  endforeach
  executable(name, name + '.c', parts[0],
    dependencies: [parts[1], test_lib], link_whole: fuzz_support, link_args: flags)
endforeach

executable('sections', 'sections.c', dependencies: [chip_ops, test_lib], link_with: fuzz_support)
executable('tiles', 'tiles.c', dependencies: [libvneuron, test_lib], link_with: fuzz_support)
