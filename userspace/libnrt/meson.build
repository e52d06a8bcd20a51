# SPDX-License-Identifier: MIT
nrt_includes = include_directories('include')

libnrt_so = shared_library('nrt',
  'execute.c', 'log.c', 'model.c', 'runtime.c', 'status.c', 'tensor.c', 'tensor_info.c',
  'tensor_set.c',
  include_directories: nrt_includes,
  dependencies: [libvneuron, common, threads],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'nrt.map',
  link_depends: 'nrt.map',
  soversion: 1,
  install: true,
  install_rpath: '$ORIGIN')
libnrt = declare_dependency(link_with: libnrt_so, include_directories: nrt_includes)

install_headers('include/nrt/nrt.h', 'include/nrt/nrt_experimental.h', 'include/nrt/nrt_status.h',
  subdir: 'nrt')
pkgconfig.generate(name: 'nrt', description: 'The AWS Neuron runtime interface, on vneuron',
  libraries: ['-L${libdir}', '-lnrt'])
