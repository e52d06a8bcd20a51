# SPDX-License-Identifier: MIT
libkmod = [dependency('libkmod').partial_dependency(compile_args: true), cc.find_library('dl')]
nccom_options = files('nccom-test/options.c')
wide_json = files('vneuron-runc/wide_json.c')

programs += {
  'vneuron': {
    'summary': 'compile and run ONNX models on a virtual Inferentia',
    'subcommands': ['bench', 'compile', 'doctor', 'exec', 'fault', 'generate', 'inspect', 'load',
                    'plug', 'reset', 'run', 'status', 'unload', 'unplug', 'watch'],
    'executable': executable('vneuron',
      'vneuron/bench.c', 'vneuron/compile.c', 'vneuron/fault.c', 'vneuron/fault_add.c',
      'vneuron/fault_list.c', 'vneuron/health.c', 'vneuron/inference.c', 'vneuron/inspect.c',
      'vneuron/interface.c', 'vneuron/kmod.c', 'vneuron/main.c', 'vneuron/module.c',
      'vneuron/parts.c', 'vneuron/plug.c', 'vneuron/reset.c', 'vneuron/run.c', 'vneuron/status.c',
      'vneuron/stay.c', 'vneuron/target.c',
      'vneuron/watch.c', 'vneuron/doctor/access.c', 'vneuron/doctor/inference.c',
      'vneuron/doctor/main.c', 'vneuron/doctor/module.c', 'vneuron/doctor/runtime.c',
      'vneuron/exec/aws.c', 'vneuron/exec/dev.c', 'vneuron/exec/keeper.c', 'vneuron/exec/main.c',
      'vneuron/exec/mounts.c', 'vneuron/exec/sysfs.c',
      'vneuron/generate/cdi.c', 'vneuron/generate/main.c', 'vneuron/generate/slurm.c',
      'vneuron/generate/slurm_files.c',
      dependencies: [view, model_files, libkmod, chip_description], link_with: container, kwargs: installed),
  },
  'vneuron-runc': {
    'summary': 'give containers the devices in AWS_NEURON_VISIBLE_DEVICES',
    'executable': executable('vneuron-runc',
      'vneuron-runc/bundle.c', 'vneuron-runc/runc.c', wide_json,
      dependencies: program, link_with: container, kwargs: installed),
  },
  'nccom-test': {
    'summary': 'time and check collectives among virtual NeuronCores',
    'executable': executable('nccom-test',
      'nccom-test/data.c', 'nccom-test/launch.c', 'nccom-test/main.c', nccom_options,
      'nccom-test/rank.c', 'nccom-test/report.c',
      dependencies: [program, chip_ops], kwargs: installed),
  },
  'neuron-ls': {
    'summary': 'list the virtual Neuron devices',
    'executable': executable('neuron-ls',
      'neuron-ls/columns.c', 'neuron-ls/json.c', 'neuron-ls/main.c', 'neuron-ls/topology.c',
      dependencies: view, kwargs: installed),
  },
}

if get_option('monitors')
  monitor_groups = files('neuron-monitor/chips.c', 'neuron-monitor/config.c',
    'neuron-monitor/runtime_groups.c', 'neuron-monitor/system_groups.c')
  monitor_dependencies = [view, dependency('libpcre2-8', version: '>= 10.34')]
  programs += {
    'neuron-monitor': {
      'summary': 'report metrics as JSON, or to Prometheus',
      'executable': executable('neuron-monitor',
        monitor_groups, 'neuron-monitor/families.c', 'neuron-monitor/main.c',
        'neuron-monitor/metrics.c', 'neuron-monitor/pods.c', 'neuron-monitor/report.c',
        'neuron-monitor/server.c',
        dependencies: [monitor_dependencies, kubelet,
                       dependency('libmicrohttpd', version: '>= 0.9.71')],
        kwargs: installed),
    },
    'neuron-top': {
      'summary': 'watch the virtual NeuronCores on a terminal',
      'executable': executable('neuron-top',
        'neuron-top/cores.c', 'neuron-top/details.c', 'neuron-top/main.c', 'neuron-top/summary.c',
        'neuron-top/tabs.c',
        dependencies: [view, dependency('ncursesw')], kwargs: installed),
    },
  }
  install_data('neuron-monitor/grafana-dashboard.json', install_dir: get_option('datadir') / 'vneuron')
endif

if get_option('daemon')
  programs += {
    'neuron-cli': {
      'summary': 'load and run models in a neuron-rtd',
      'subcommands': ['create-ncg', 'destroy-ncg', 'infer', 'list-model', 'list-ncg', 'load',
                      'reset', 'start', 'stop', 'unload'],
      'executable': executable('neuron-cli',
        'neuron-cli/client.c', 'neuron-cli/groups.c', 'neuron-cli/infer.c', 'neuron-cli/load.c',
        'neuron-cli/main.c', 'neuron-cli/models.c',
        dependencies: [view, model_files, protocol], kwargs: installed),
    },
  }
endif
