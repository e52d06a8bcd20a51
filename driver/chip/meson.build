# SPDX-License-Identifier: MIT
# The chip as a process builds it. Kbuild lists the same files for the module.

# The order matters: the module's own vneuron_host.h lies in the parent folder.
chip_includes = [includes, include_directories('../../userspace/host'), include_directories('..')]
fpu_args = ['-fno-math-errno']
# Instrumenting unrolled loops is slow, and this takes a third of the time.
kernel_args = fpu_args + (get_option('b_sanitize') == 'none' ? [] : ['-O1', '-g1'])

simd_flags = {
  'x86_64': {'avx2': ['-mavx2', '-mfma', '-mf16c'], 'avx512': ['-mavx512f', '-mavx512bw']},
  'aarch64': {'neon': []},
}
simd = []
foreach isa, flags : {'plain': []} + simd_flags.get(host_machine.cpu_family(), {})
  simd += static_library('chip-' + isa, 'kernels' / isa + '.c',
    c_args: kernel_args + flags, include_directories: chip_includes)
endforeach

# The verifier and the executor, which need no threads or devices.
chip_ops = declare_dependency(
  include_directories: chip_includes,
  link_with: static_library('chip-ops',
    'kernels/integer.c', 'kernels/move.c', 'kernels/row.c', 'kernels/scalar_math.c',
    'ops/attention.c', 'ops/chunk.c', 'ops/conv.c', 'ops/copy.c', 'ops/elementwise.c',
    'ops/gather.c', 'ops/matmul.c', 'ops/normalize.c', 'ops/product.c', 'ops/reduce.c',
    'ops/step.c', 'ops/verify.c', 'ops/walk.c', 'ops/windows.c', 'ops/winograd.c', 'ops/worker.c',
    c_args: fpu_args, include_directories: chip_includes, link_with: simd))

# What a machine looks like.
chip_description = declare_dependency(
  include_directories: chip_includes,
  link_with: static_library('chip-description', 'profile.c', 'tree.c', 'tree_layout.c',
    include_directories: chip_includes))

chip_sources = files(
  'account.c', 'buffer.c', 'client.c', 'command.c', 'fault.c', 'handle.c', 'health.c', 'job.c',
  'ledger.c', 'object.c', 'pool.c', 'profile.c', 'program.c', 'query.c', 'queue.c', 'revoke.c',
  'ring.c', 'scheduler.c', 'tenancy.c', 'wait.c', 'watchdog.c')
