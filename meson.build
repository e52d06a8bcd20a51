# SPDX-License-Identifier: MIT
project('vneuron', 'c',
  version: files('VERSION'),
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['buildtype=debugoptimized', 'c_std=gnu11', 'warning_level=2', 'libdir=lib'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DVNEURON_VERSION="@0@"'.format(meson.project_version()),
  # As in the kernel, whose code the chip is.
  '-fno-strict-aliasing', '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  '-Wmissing-prototypes', '-Wshadow', '-Wvla',
  # So that every host compiles a model to the same bytes, and both backends give the same bits.
  '-ffp-contract=off',
  language: 'c')

avx_vnni = '__asm__("{vex} vpdpbusd %ymm0, %ymm1, %ymm2");'
if host_machine.cpu_family() == 'x86_64' and not cc.compiles(avx_vnni, name: 'AVX-VNNI')
  error('this assembler lacks AVX-VNNI; use binutils 2.36 or later. On EL 9, install',
        'gcc-toolset-13 and run ". /opt/rh/gcc-toolset-13/enable"')
endif

# A wheel carries the whole installation inside its Python package.
bindir = get_option('bindir')
libdir = get_option('libdir')
headerdir = get_option('includedir')
if get_option('wheel')
  package = import('python').find_installation().get_install_dir(pure: false) / 'vneuron'
  bindir = package / 'bin'
  libdir = package / 'lib'
  headerdir = package / 'include'
endif

# The system's own libraries need no path, and its packagers want none.
in_system = get_option('prefix') == '/usr' and not get_option('wheel')

includes = include_directories('uapi', 'userspace', 'userspace/collectives')
install_data('uapi/vneuron_accel.h', 'uapi/vneuron_isa.h', install_dir: headerdir / 'vneuron')

subdir('driver/chip')
subdir('userspace')
subdir('tests/bench')
if get_option('tests')
  subdir('tests')
endif
