# SPDX-License-Identifier: MIT
vneuron_tool = executable('vneuron',
  'bench.c', 'command.c', 'compile.c', 'fault.c', 'fault_add.c', 'fault_list.c', 'inference.c',
  'inspect.c', 'main.c', 'module.c', 'npy.c', 'plug.c', 'reset.c', 'run.c', 'source.c', 'target.c',
  dependencies: [compiler, libvneuron, dependency('libkmod')],
  install: true,
  install_rpath: '$ORIGIN/..' / get_option('libdir'))
