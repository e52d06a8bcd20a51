# SPDX-License-Identifier: MIT
"""What each instance type must look like."""

from collections import namedtuple

Chip = namedtuple("Chip", "family cores physical_cores gibibytes banks")
INF1, TRN1, INF2 = Chip(1, 4, 4, 8, 2), Chip(2, 2, 2, 32, 2), Chip(3, 2, 2, 32, 2)
TRN2, TRN3 = Chip(4, 4, 8, 96, 4), Chip(5, 4, 8, 144, 4)
ALONE = [[]]
TORUS = [
    *([12, 3, 4, 1], [13, 0, 5, 2], [14, 1, 6, 3], [15, 2, 7, 0]),
    *([0, 7, 8, 5], [1, 4, 9, 6], [2, 5, 10, 7], [3, 6, 11, 4]),
    *([4, 11, 12, 9], [5, 8, 13, 10], [6, 9, 14, 11], [7, 10, 15, 8]),
    *([8, 15, 0, 13], [9, 12, 1, 14], [10, 13, 2, 15], [11, 14, 3, 12]),
]
# The chip, the first device's PCI bus and slot, and each device's links.
PROFILES = {
    "inf1.xlarge": (INF1, 0x1E, ALONE),
    "inf1.2xlarge": (INF1, 0x1E, ALONE),
    "inf1.6xlarge": (INF1, 0x1C, [[1], [2, 0], [3, 1], [2]]),
    "inf1.24xlarge": (INF1, 0x10, [[1], *([i + 1, i - 1] for i in range(1, 15)), [14]]),
    "inf2.xlarge": (INF2, 0x1F, ALONE),
    "inf2.8xlarge": (INF2, 0x1F, ALONE),
    "inf2.24xlarge": (INF2, 0x1A, [[1], [0, 2], [1, 3], [2, 4], [3, 5], [4]]),
    "inf2.48xlarge": (INF2, 0x14, [[11, 1], *([i - 1, i + 1] for i in range(1, 11)), [10, 0]]),
    "trn1.2xlarge": (TRN1, 0x1E, ALONE),
    "trn1.32xlarge": (TRN1, 0x10, TORUS),
    "trn1n.32xlarge": (TRN1, 0x10, TORUS),
    "trn2.3xlarge": (TRN2, 0x3300, ALONE),
    "trn2.48xlarge": (TRN2, 0x10, TORUS),
    "trn3.48xlarge": (TRN3, 0x10, ALONE * 16),
}
