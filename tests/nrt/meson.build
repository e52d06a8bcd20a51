# SPDX-License-Identifier: MIT
test('nrt', executable('test-nrt',
    'harness.c', 'models.c', 'test_abi.c', 'test_async.c', 'test_core_list.c', 'test_ranks.c',
    'test_sendrecv.c', 'test_execute.c', 'test_faults.c',
    'test_model.c', 'test_profile.c', 'test_runtime.c', 'test_settings.c', 'test_tensor.c',
    'test_trace.c',
    dependencies: [check, libnrt, libvneuron, test_lib, threads]),
  is_parallel: false, timeout: 600)

executable('each_core', 'each_core.c', dependencies: [common, libnrt])
executable('million', 'million.c', dependencies: [libnrt, test_lib])
