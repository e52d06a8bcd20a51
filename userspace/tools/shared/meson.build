# SPDX-License-Identifier: MIT
program_dependencies = [common, libvneuron, dependency('jansson')]
program = declare_dependency(
  dependencies: program_dependencies,
  link_with: static_library('program', 'command.c', 'failure.c', 'json.c', 'json_file.c',
    dependencies: program_dependencies))

view = declare_dependency(
  dependencies: program,
  link_with: static_library('view',
    'view/activity.c', 'view/fault_names.c', 'view/procfs.c', 'view/snapshot.c', 'view/table.c',
    dependencies: program))

model_file_dependencies = [program, compiler, dependency('libzip')]
model_files = declare_dependency(
  dependencies: model_file_dependencies,
  link_with: static_library('model-files',
    'files/array_convert.c', 'files/arrays.c', 'files/exchange_in.c', 'files/exchange_out.c',
    'files/model_file.c', 'files/npy.c', 'files/progress.c', 'files/source.c',
    'files/zip_names.c',
    dependencies: model_file_dependencies))

container = static_library('container', 'container/payload.c', 'container/host_nodes.c',
  dependencies: program)

installed = {
  'install': true,
  'install_dir': bindir,
  'install_rpath': in_system ? '' : '$ORIGIN/..' / get_option('libdir'),
}
# Each name with its executable and a summary, for the manual and completion.
programs = {}
