# SPDX-License-Identifier: MIT
shared_module('fma-limit', 'fma_limit.c', build_by_default: get_option('tests'))
shared_module('bandwidth', 'bandwidth.c', build_by_default: get_option('tests'))
if host_machine.cpu_family() == 'x86_64'
  shared_module('only-avx2', 'only_avx2.c', build_by_default: get_option('tests'))
endif
executable('crowd', 'crowd.c', dependencies: [common, libvneuron, threads],
  build_by_default: get_option('tests'))
