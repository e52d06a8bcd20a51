# SPDX-License-Identifier: MIT
# What more than one suite needs. The Python here serves the benchmarks too.
test_lib = declare_dependency(
  include_directories: include_directories('..'),
  dependencies: model_format,
  link_with: static_library('test-lib', 'mutate_instruction.c', 'programs.c', 'random.c',
    dependencies: model_format))
shared_module('mishaps', 'mishaps.c', name_prefix: '', override_options: 'b_sanitize=none')
