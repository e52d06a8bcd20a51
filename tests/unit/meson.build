# SPDX-License-Identifier: MIT
unit_dependencies = [check, chip_ops, libm, test_lib]
unit_support = static_library('unit-support', 'build.c', 'reference.c', 'rig.c', 'suite.c',
  dependencies: unit_dependencies)

foreach name : ['attention', 'bytes', 'cgroup', 'collectives', 'config', 'convert', 'elementwise',
                'extents', 'file', 'move', 'narrow', 'pool', 'product', 'rows', 'text', 'verify',
                'vneff', 'winograd', 'worker']
  executable('test_' + name, 'test_' + name + '.c',
    dependencies: unit_dependencies, link_with: [unit_support, embedded, collectives])
endforeach
