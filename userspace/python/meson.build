# SPDX-License-Identifier: MIT
if get_option('python_dir') != ''
  # Where a wheel has copies, a distribution's package has links.
  package = get_option('python_dir') / 'vneuron'
  # They are relative, since Meson 0.61 looks for an absolute target outside DESTDIR.
  to_root = ''
  foreach folder : (get_option('prefix') / package / 'bin').split('/')
    to_root += folder == '' ? '' : '../'
  endforeach
  install_symlink('vneuron', install_dir: package / 'bin',
    pointing_to: to_root + (get_option('prefix') / bindir / 'vneuron').substring(1))
  install_symlink('libvneuron.so.1', install_dir: package / 'lib',
    pointing_to: to_root + (get_option('prefix') / libdir / 'libvneuron.so.1').substring(1))
endif

if is_variable('package')
  install_subdir('vneuron', install_dir: package, strip_directory: true,
    exclude_directories: '__pycache__')
endif
