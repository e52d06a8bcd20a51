# SPDX-License-Identifier: MIT
# Manual pages and completion, which both come from each command's --help.
pages = {}
foreach name, entry : programs
  pages += {name: [entry['executable'], entry['summary']]}
  foreach subcommand : entry.get('subcommands', [])
    pages += {name + '-' + subcommand: [entry['executable'], '--subcommand', subcommand]}
  endforeach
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
