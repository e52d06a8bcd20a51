# SPDX-License-Identifier: MIT
view = declare_dependency(
  dependencies: program,
  link_with: static_library('view',
    'fault_names.c', 'view/activity.c', 'view/procfs.c', 'view/snapshot.c', 'view/table.c',
    dependencies: program))

model_file_dependencies = [program, compiler, dependency('libzip')]
model_files = declare_dependency(
  dependencies: model_file_dependencies,
  link_with: static_library('model-files',
    'array_convert.c', 'arrays.c', 'exchange_in.c', 'exchange_out.c', 'npy.c', 'progress.c',
    'source.c', 'zip_names.c',
    dependencies: model_file_dependencies))

container = static_library('container', 'container/payload.c', 'host_nodes.c',
  dependencies: program)

libkmod = [dependency('libkmod').partial_dependency(compile_args: true), cc.find_library('dl')]

programs += {
  'vneuron': {
    'summary': 'compile and run ONNX models on a virtual Inferentia',
    'subcommands': ['bench', 'compile', 'doctor', 'fault', 'generate', 'inspect', 'load', 'plug',
                    'reset', 'run', 'status', 'unload', 'unplug', 'watch'],
    'executable': executable('vneuron',
      'bench.c', 'compile.c', 'doctor/access.c', 'doctor/inference.c', 'doctor/main.c',
      'doctor/module.c', 'doctor/runtime.c', 'fault.c', 'fault_add.c', 'fault_list.c',
      'generate/cdi.c', 'generate/main.c', 'generate/slurm.c', 'generate/slurm_files.c',
      'health.c', 'inference.c', 'inspect.c', 'interface.c', 'kmod.c', 'main.c', 'module.c', 'plug.c',
      'reset.c', 'run.c', 'status.c', 'target.c', 'watch.c',
      dependencies: [view, model_files, libkmod], link_with: container, kwargs: installed),
  },
  'vneuron-runc': {
    'summary': 'give containers the devices in AWS_NEURON_VISIBLE_DEVICES',
    'executable': executable('vneuron-runc',
      'container/bundle.c', 'container/runc.c', 'container/wide_json.c',
      dependencies: program, link_with: container, kwargs: installed),
  },
  'neuron-ls': {
    'summary': 'list the virtual Neuron devices',
    'executable': executable('neuron-ls',
      'ls/columns.c', 'ls/json.c', 'ls/main.c', 'ls/topology.c',
      dependencies: view, kwargs: installed),
  },
}

if get_option('monitors')
  programs += {
    'neuron-monitor': {
      'summary': 'report metrics as JSON, or to Prometheus',
      'executable': executable('neuron-monitor',
        'monitor/config.c', 'monitor/families.c', 'monitor/main.c', 'monitor/metrics.c',
        'monitor/report.c', 'monitor/runtime_groups.c', 'monitor/server.c',
        'monitor/system_groups.c',
        dependencies: [view, dependency('libmicrohttpd', version: '>= 0.9.73'),
                       dependency('libpcre2-8', version: '>= 10.34')],
        kwargs: installed),
    },
    'neuron-top': {
      'summary': 'watch the virtual NeuronCores on a terminal',
      'executable': executable('neuron-top',
        'top/cores.c', 'top/details.c', 'top/main.c', 'top/summary.c', 'top/tabs.c',
        dependencies: [view, dependency('ncursesw')], kwargs: installed),
    },
  }
  install_data('monitor/grafana-dashboard.json', install_dir: get_option('datadir') / 'vneuron')
endif

if get_option('daemon')
  programs += {
    'neuron-cli': {
      'summary': 'load and run models in a neuron-rtd',
      'subcommands': ['create-ncg', 'destroy-ncg', 'infer', 'list-model', 'list-ncg', 'load',
                      'reset', 'start', 'stop', 'unload'],
      'executable': executable('neuron-cli',
        'cli/client.c', 'cli/groups.c', 'cli/infer.c', 'cli/load.c', 'cli/main.c', 'cli/models.c',
        'cli/transport.c',
        dependencies: [view, model_files, protocol], kwargs: installed),
    },
  }
endif
