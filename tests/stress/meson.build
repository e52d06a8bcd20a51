# SPDX-License-Identifier: MIT
stress_support = static_library('stress-support', 'life.c', 'machine.c', dependencies: common)
stress = {'dependencies': [device_support, threads], 'link_with': [stress_support, fuzz_support]}

executable('allocations', 'allocations.c', kwargs: stress)
executable('storm', 'riot.c', 'storm.c', '../fuzz/mutate_instruction.c', kwargs: stress)
