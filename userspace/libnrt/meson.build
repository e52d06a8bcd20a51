# SPDX-License-Identifier: MIT
nrt_includes = include_directories('include')

libnrt_so = shared_library('nrt',
  'async.c', 'claim.c', 'collective.c', 'events.c', 'events_json.c', 'execute.c', 'inspect.c',
  'inspect_config.c', 'instance.c', 'log.c', 'model.c', 'model_info.c', 'name_set.c', 'pinned.c',
  'places.c', 'profile.c', 'queue.c', 'rank.c', 'run.c', 'runtime.c', 'sendrecv.c', 'settings.c',
  'state.c', 'status.c', 'sys_trace.c', 'tensor.c', 'tensor_info.c', 'tensor_set.c',
  'trace_config.c', 'transfer.c', 'units.c', 'unsupported.c',
  include_directories: nrt_includes,
  dependencies: [libvneuron, common, threads],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'nrt.map',
  link_depends: 'nrt.map',
  soversion: 1,
  install: true,
  install_dir: libdir,
  install_rpath: in_system ? '' : '$ORIGIN')
libnrt = declare_dependency(link_with: libnrt_so, include_directories: nrt_includes)

install_data('include/nrt/nrt.h', 'include/nrt/nrt_experimental.h', 'include/nrt/nrt_profile.h',
  'include/nrt/nrt_status.h', 'include/nrt/nrt_sys_trace.h', 'include/nrt/nrt_version.h',
  'include/nrt/nrt_vneuron.h', 'include/nrt/nrt_async.h', 'include/nrt/nrt_async_sendrecv.h',
  install_dir: headerdir / 'nrt')
if not get_option('wheel')
  pkgconfig.generate(name: 'nrt', description: 'The AWS Neuron runtime interface, on vneuron',
    libraries: ['-L${libdir}', '-lnrt'])
endif
