# SPDX-License-Identifier: MIT
executable('classify', 'classify.c', dependencies: libnrt)
executable('generate', 'generate.c', dependencies: libnrt)
