# SPDX-License-Identifier: MIT
runtime_dependencies = [model_format, dependency('libdrm'), threads, cc.find_library('dl')]

# Apart, so that nothing else in the library can include the chip's headers.
embedded = static_library('embedded',
  'embedded/config.c', 'embedded/damage.c', 'embedded/embedded.c',
  'embedded/folder.c', 'embedded/identity.c', 'embedded/locks.c', 'embedded/members.c',
  'embedded/state.c', '../host/host.c', chip_sources,
  dependencies: [chip_ops, common, threads])

runtime = static_library('runtime',
  'answer.c', 'arena.c', 'backend.c', 'bucket.c', 'buffer.c', 'channel.c', 'core.c', 'diagnose.c', 'job.c',
  'kernel.c', 'load.c', 'logical.c', 'machine.c', 'model.c', 'outcome.c', 'plan.c', 'replicas.c',
  'reserve.c', 'scratch.c', 'state.c', 'tensor.c', 'trace.c', 'walker.c', 'weights.c', 'world.c',
  'plan_collective.c', 'pipeline.c',
  dependencies: runtime_dependencies, link_with: [embedded, collectives])

# With every internal symbol, for the tests.
libvneuron_internals = declare_dependency(link_with: runtime, dependencies: runtime_dependencies)

libvneuron_so = shared_library('vneuron',
  link_whole: runtime,
  dependencies: runtime_dependencies,
  # Its threads may outlive a dlclose().
  link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'vneuron.map'],
  link_depends: 'vneuron.map',
  soversion: 1,
  install: true,
  install_dir: libdir)
libvneuron = declare_dependency(link_with: libvneuron_so, include_directories: includes)

install_data('vneuron.h', install_dir: headerdir / 'vneuron')
if not get_option('wheel')
  pkgconfig.generate(name: 'vneuron', description: 'Runtime of the virtual Inferentia',
    libraries: ['-L${libdir}', '-lvneuron'])
endif
