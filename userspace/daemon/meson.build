# SPDX-License-Identifier: MIT
daemon_dependencies = [program, protocol, threads, dependency('libevent_pthreads'),
                       dependency('libsystemd'), dependency('mount')]
daemon = declare_dependency(
  dependencies: daemon_dependencies,
  link_with: static_library('daemon',
    'access.c', 'binding.c', 'capabilities.c', 'config.c', 'counters.c', 'devices.c', 'errand.c', 'group.c',
    'health.c', 'ids.c', 'image.c', 'infer.c', 'inference.c', 'listing.c', 'load.c', 'log.c',
    'model.c', 'mounts.c', 'opener.c', 'owner.c', 'post.c', 'service.c',
    'session.c', 'shm.c', 'status.c', 'tally.c', 'worker.c',
    dependencies: daemon_dependencies))

programs += {
  'neuron-rtd': {
    'summary': 'serve virtual Neuron devices over gRPC',
    'executable': executable('neuron-rtd', 'main.c', dependencies: daemon, kwargs: installed),
  },
}

units = {
  'neuron-rtd.service': ['Virtual Neuron runtime daemon', ''],
  'neuron-rtd@.service': ['Virtual Neuron runtime daemon %i', ' -i %i'],
}
foreach name, unit : units
  configure_file(input: 'systemd/neuron-rtd.service.in', output: name,
    configuration: {
      'description': unit[0], 'arguments': unit[1], 'bindir': get_option('prefix') / bindir,
    },
    install_dir: 'lib/systemd/system')
endforeach
install_data('systemd/vneuron.sysusers', rename: 'vneuron.conf', install_dir: 'lib/sysusers.d')
