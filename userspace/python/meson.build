# SPDX-License-Identifier: MIT
install_subdir('vneuron', install_dir: package, strip_directory: true,
  exclude_directories: '__pycache__')
