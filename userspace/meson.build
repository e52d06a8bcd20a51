# SPDX-License-Identifier: MIT
pkgconfig = import('pkgconfig')
threads = dependency('threads')
xxhash = dependency('libxxhash')
if cc.has_function('XXH3_128bits_withSeed_dispatch', prefix: '#include <xxh_x86dispatch.h>',
                   dependencies: xxhash)
  xxhash = declare_dependency(dependencies: xxhash, compile_args: '-DHAVE_XXH_DISPATCH')
endif
libm = cc.find_library('m')

common = declare_dependency(
  include_directories: includes,
  dependencies: threads,
  link_with: static_library('common',
    'common/address.c', 'common/cgroup.c', 'common/core_list.c', 'common/error.c',
    'common/extents.c', 'common/file.c', 'common/hugepages.c', 'common/janitor.c',
    'common/mapping.c', 'common/nodes.c', 'common/own_folder.c', 'common/parcel.c',
    'common/pods.c', 'common/settings.c', 'common/text.c', 'common/thread.c',
    include_directories: includes))

model_format = declare_dependency(
  dependencies: [common, xxhash],
  link_with: static_library('model',
    'model/check.c', 'model/format.c', 'model/format_1.c', 'model/names.c', 'model/neff.c',
    'model/questions.c', 'model/read.c', 'model/read_weights.c', 'model/vneff.c', 'model/write.c',
    dependencies: [common, xxhash]))

subdir('collectives')
subdir('libvneuron')
subdir('libnrt')
subdir('compiler')
subdir('tools/shared')
if get_option('daemon') or get_option('monitors')
  subdir('rpc')
  subdir('protocol')
  subdir('kubernetes')
endif
if get_option('daemon')
  subdir('daemon')
endif
subdir('tools')
if not get_option('wheel')
  subdir('manual')
endif
subdir('python')
subdir('examples')
