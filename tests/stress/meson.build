# SPDX-License-Identifier: MIT
stress_support = static_library('stress-support', 'life.c', 'machine.c', dependencies: test_lib)
stress = {'dependencies': [test_lib, threads], 'link_with': stress_support}

executable('allocations', 'allocations.c', kwargs: stress)
executable('storm', 'riot.c', 'storm.c', kwargs: stress)
executable('signals', 'signals.c', dependencies: [libvneuron, test_lib])
