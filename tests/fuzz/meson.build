# SPDX-License-Identifier: MIT
# With -Dfuzz=true these are libFuzzer's, which scripts/fuzz runs. Otherwise they replay files.
fuzz_support = static_library('fuzz-support', 'fuzz.c', get_option('fuzz') ? [] : 'replay.c',
  dependencies: test_lib)

fuzz_targets = {
  'cores': [[], []],
  'instruction': [['slots.c'], chip_ops],
  'npy': [[], model_files],
  'onnx': [['mutate_message.c', onnx_schema[1]], [compiler, chip_ops]],
  'ring': [[], [libvneuron_internals, chip_ops]],
  'vneff': [[], libvneuron_internals],
}
if get_option('daemon')
  fuzz_targets += {'framing': [[], daemon]}
endif
foreach name, parts : fuzz_targets
  executable(name, name + '.c', parts[0],
    dependencies: [parts[1], test_lib], link_whole: fuzz_support,
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [])
endforeach

executable('sections', 'sections.c', dependencies: [chip_ops, test_lib], link_with: fuzz_support)
executable('tiles', 'tiles.c', dependencies: [libvneuron, test_lib], link_with: fuzz_support)
