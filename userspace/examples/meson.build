# SPDX-License-Identifier: MIT
executable('classify', 'classify.c', dependencies: libnrt)
