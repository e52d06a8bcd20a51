# SPDX-License-Identifier: MIT
device_support = declare_dependency(
  dependencies: [check, libvneuron_internals, test_lib],
  link_with: static_library('device-support', 'faults.c', 'runner.c', 'runtime.c', 'uapi.c',
    dependencies: [check, libvneuron_internals, test_lib]))

# For either backend, as VNEURON_BACKEND says.
test('device',
  executable('device-suite',
    'counter.c', 'device_suite.c', 'test_claims.c', 'test_endings.c', 'test_eviction.c',
    'test_fault_kinds.c', 'test_fault_rules.c', 'test_plans.c',
    'test_inference.c', 'test_interruptions.c', 'test_isolation.c', 'test_kills.c',
    'test_lifetimes.c', 'test_limits.c', 'test_memory.c', 'test_messages.c', 'test_queries.c',
    'test_rings.c', 'test_statuses.c', 'test_tenancies.c', 'test_tensors.c', 'test_traces.c',
    'test_unplug.c', 'test_waiting.c',
    dependencies: device_support),
  env: ['VNEURON_BACKEND=embedded'], timeout: 300)

executable('embedded-suite',
  'embedded_suite.c', 'test_damage.c', 'test_holders.c', 'test_looks.c', 'test_shortage.c',
  'test_stops.c',
  include_directories: chip_includes, dependencies: device_support)

# Needs the module, root and hugepages, so it runs under scripts/vm.
executable('module-suite',
  'module.c', 'module_suite.c', 'test_arguments.c', 'test_containers.c', 'test_fdinfo.c',
  'test_files.c', 'test_mishaps.c', 'test_nodes.c', 'test_pinning.c', 'test_sysfs.c',
  dependencies: device_support)

# For tests/python/test_device.py, which holds the table of profiles.
executable('describe', 'describe.c', dependencies: libvneuron)

# For the tests of the tools, on either backend.
executable('tenant', 'tenant.c', dependencies: [common, libvneuron])
