# SPDX-License-Identifier: MIT
shared_module('fma-limit', 'fma_limit.c', build_by_default: get_option('tests'))
shared_module('bandwidth', 'bandwidth.c', build_by_default: get_option('tests'))
executable('crowd', 'crowd.c', dependencies: [common, libvneuron, threads],
  build_by_default: get_option('tests'))
