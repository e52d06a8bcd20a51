# SPDX-License-Identifier: MIT
vneuron_tool = executable('vneuron',
  'array_convert.c', 'arrays.c', 'bench.c', 'command.c', 'compile.c', 'fault.c', 'fault_add.c',
  'fault_list.c', 'inference.c', 'inspect.c', 'interface.c', 'json.c', 'main.c', 'module.c', 'npy.c',
  'plug.c', 'progress.c', 'reset.c', 'run.c', 'source.c', 'target.c',
  dependencies: [compiler, libvneuron, dependency('jansson'), dependency('libkmod'),
                 dependency('libzip')],
  install: true,
  install_dir: bindir,
  install_rpath: '$ORIGIN/..' / get_option('libdir'))
