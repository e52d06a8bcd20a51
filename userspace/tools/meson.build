# SPDX-License-Identifier: MIT
tool_dependencies = [common, libvneuron, dependency('jansson')]
tool = declare_dependency(
  dependencies: tool_dependencies,
  link_with: static_library('tool',
    'command.c', 'fault_names.c', 'json.c', 'view/activity.c', 'view/procfs.c', 'view/snapshot.c',
    'view/table.c',
    dependencies: tool_dependencies))
installed = {
  'install': true,
  'install_dir': bindir,
  'install_rpath': '$ORIGIN/..' / get_option('libdir'),
}

vneuron_tool = executable('vneuron',
  'array_convert.c', 'arrays.c', 'bench.c', 'compile.c', 'doctor/access.c', 'doctor/inference.c',
  'doctor/main.c', 'doctor/module.c', 'doctor/runtime.c', 'fault.c', 'fault_add.c', 'fault_list.c',
  'inference.c', 'inspect.c', 'interface.c', 'main.c', 'module.c', 'npy.c', 'plug.c', 'progress.c',
  'reset.c', 'run.c', 'source.c', 'status.c', 'target.c', 'watch.c',
  dependencies: [tool, compiler, dependency('libkmod'), dependency('libzip')],
  kwargs: installed)
subcommands = ['bench', 'compile', 'doctor', 'fault', 'inspect', 'load', 'plug', 'reset', 'run',
               'status', 'unload', 'unplug', 'watch']

neuron_ls = executable('neuron-ls', 'ls/columns.c', 'ls/json.c', 'ls/main.c', 'ls/topology.c',
  dependencies: tool, kwargs: installed)

programs = {
  'vneuron': [vneuron_tool, 'compile and run ONNX models on a virtual Inferentia'],
  'neuron-ls': [neuron_ls, 'list the virtual Neuron devices'],
}

if get_option('monitors')
  neuron_monitor = executable('neuron-monitor',
    'monitor/config.c', 'monitor/families.c', 'monitor/json_file.c', 'monitor/main.c',
    'monitor/metrics.c', 'monitor/report.c', 'monitor/runtime_groups.c', 'monitor/server.c',
    'monitor/system_groups.c',
    dependencies: [tool, dependency('libmicrohttpd', version: '>= 0.9.73'),
                   dependency('libpcre2-8', version: '>= 10.34')],
    kwargs: installed)
  neuron_top = executable('neuron-top',
    'top/cores.c', 'top/details.c', 'top/main.c', 'top/summary.c', 'top/tabs.c',
    dependencies: [tool, dependency('ncursesw')], kwargs: installed)
  programs += {
    'neuron-monitor': [neuron_monitor, 'report metrics as JSON, or to Prometheus'],
    'neuron-top': [neuron_top, 'watch the virtual NeuronCores on a terminal'],
  }
  install_data('monitor/grafana-dashboard.json', install_dir: get_option('datadir') / 'vneuron')
endif

if get_option('wheel')
  subdir_done()
endif

pages = programs
foreach name : subcommands
  pages += {'vneuron-' + name: [vneuron_tool, '--subcommand', name]}
endforeach
foreach name, program : programs
  install_data('completion.bash', rename: name,
    install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach

if not meson.is_cross_build() and find_program('help2man', required: false).found()
  make_manual = find_program('make-manual')
  foreach name, arguments : pages
    custom_target(output: name + '.1', command: [make_manual, arguments], capture: true,
      install: true, install_dir: get_option('mandir') / 'man1')
  endforeach
endif
