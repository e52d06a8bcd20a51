# SPDX-License-Identifier: MIT
# libfabric is loaded when a job needs it.
collective_dependencies = [common, xxhash, chip_ops, cc.find_library('dl'),
                           dependency('libfabric').partial_dependency(compile_args: true)]

collectives = static_library('collectives',
  'algorithms.c', 'blame.c', 'descriptors.c', 'elements.c', 'fabric.c', 'fabric_library.c',
  'link.c', 'protocol.c', 'ranks_text.c', 'request.c', 'root.c', 'round.c', 'settings.c',
  'shared.c', 'world.c',
  c_args: '-O3',
  dependencies: collective_dependencies)

install_data('vneuron_collective.h', install_dir: headerdir / 'vneuron')
