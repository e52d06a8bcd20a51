# SPDX-License-Identifier: MIT
"""NEON under qemu-user, and that every SIMD instruction set gives the same bytes."""

import numpy as np
import pytest

from graphs import check, every_kernel
from support import ARM64, VNEURON, assert_suites_passed, build_for_arm64, run

pytestmark = pytest.mark.full

SUITES = ["convert", "elementwise", "pool", "product", "rows", "winograd", "worker"]


@pytest.fixture(scope="session")
def emulator():
    return (
        build_for_arm64("userspace/tools/vneuron", *(f"tests/unit/test_{s}" for s in SUITES))
        / "run"
    )


@pytest.mark.parametrize("suite", SUITES)
def test_suite_on_arm64(emulator, suite):
    settings = {"CK_VERBOSITY": "normal", "CK_TIMEOUT_MULTIPLIER": "20"}
    result = run(emulator, ARM64 / f"tests/unit/test_{suite}", env=settings)
    assert_suites_passed(result.stdout)


def test_all_give_the_same_bytes(emulator, tmp_path):
    onnx = check(tmp_path, every_kernel, opset=20)
    arm64 = [emulator, ARM64 / "userspace/tools/vneuron"]
    run(VNEURON, "compile", onnx, "-o", tmp_path / "x86.vneff")
    run(*arm64, "compile", onnx, "-o", tmp_path / "arm64.vneff")
    assert (tmp_path / "x86.vneff").read_bytes() == (tmp_path / "arm64.vneff").read_bytes()

    outputs = {}
    for isa, tool in {"avx2": [VNEURON], "avx512": [VNEURON], "neon": arm64}.items():
        arguments = ["x86.vneff", "-i", "input0.npy", "-o", "y.npy"]
        run(*tool, "run", *arguments, env={"VNEURON_ISA": isa}, cwd=tmp_path)
        outputs[isa] = np.load(tmp_path / "y.npy").tobytes()
    assert ", neon, " in run(*arm64, "bench", tmp_path / "x86.vneff", "--runs", 1).stdout
    assert [isa for isa in outputs if outputs[isa] != outputs["avx2"]] == []
