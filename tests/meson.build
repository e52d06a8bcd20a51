# SPDX-License-Identifier: MIT
check = dependency('check')

subdir('lib')
subdir('unit')
subdir('device')
subdir('nrt')
subdir('fuzz')
subdir('stress')
