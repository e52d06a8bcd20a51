# SPDX-License-Identifier: MIT
executable('fma-limit', 'fma_limit.c', include_directories: includes,
  build_by_default: get_option('tests'))
