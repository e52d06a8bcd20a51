# SPDX-License-Identifier: MIT
check = dependency('check')
test_includes = include_directories('.')

subdir('lib')
subdir('unit')
subdir('device')
subdir('nrt')
subdir('fuzz')
subdir('stress')
