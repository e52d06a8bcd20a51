# SPDX-License-Identifier: MIT
"""A test that names an instruction set runs that very one, or is reported as not run."""

import platform
import re
from pathlib import Path

import pytest

# What Linux calls the features that each needs.
X86 = {
    "avx2": {"avx2", "fma", "f16c"},
    "avxvnni": {"avx2", "avx_vnni"},
    "avx512": {"avx512f", "avx512bw"},
    "avx512vnni": {"avx512bw", "avx512_vnni"},
    "avx512bf16": {"avx512_vnni", "avx512_bf16"},
}
ARM64 = {"neon": {"asimd"}, "neondot": {"asimddp"}}
FEATURES = {"plain": set()} | (X86 if platform.machine() == "x86_64" else ARM64)
FLAGS = set(
    re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)[1].split()
)
# The others differ from these only in their dot products.
BASIC = [name for name in FEATURES if name in ("plain", "avx2", "avx512", "neon")]


def on(isa, *values, marks=()):
    """A set of parameters, of which the first is `isa`."""
    is_missing = not FEATURES[isa] <= FLAGS
    skip = pytest.mark.skipif(is_missing, reason=f"not run: this CPU has no {isa}")
    return pytest.param(isa, *values, marks=[skip, *marks])
