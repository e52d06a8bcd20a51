# SPDX-License-Identifier: MIT
program_dependencies = [common, libvneuron, dependency('jansson')]
program = declare_dependency(
  dependencies: program_dependencies,
  link_with: static_library('program', 'address.c', 'command.c', 'json.c', 'json_file.c',
    dependencies: program_dependencies))

installed = {
  'install': true,
  'install_dir': bindir,
  'install_rpath': in_system ? '' : '$ORIGIN/..' / get_option('libdir'),
}
# Each name with its executable and a summary, for the manual and completion.
programs = {}
