# SPDX-License-Identifier: MIT
"""NEON under qemu-user, and that every SIMD instruction set gives the same bytes."""

import numpy as np
import pytest

from decoders import save_decoder
from graphs import check, every_kernel
from isas import X86, on
from support import ARM64, DEMO_MODEL, VNEURON, assert_suites_passed, build_for_arm64, run

pytestmark = pytest.mark.full

SUITES = ["attention", "bytes", "convert", "elementwise", "narrow", "pool", "product", "rows"]
SUITES += ["winograd", "worker"]
CPUS = {"neon": "cortex-a72", "neondot": "neoverse-n1"}


@pytest.fixture(scope="session")
def emulator():
    return (
        build_for_arm64("userspace/tools/vneuron", *(f"tests/unit/test_{s}" for s in SUITES))
        / "run"
    )


@pytest.mark.parametrize("isa", CPUS)
def test_the_emulated_cpus_have_their_sets(emulator, isa):
    command = (ARM64 / "userspace/tools/vneuron", "bench", DEMO_MODEL, "--dim=batch=1", "--runs=1")
    assert f", {isa}, " in run(emulator, *command, env={"QEMU_CPU": CPUS[isa]}).stdout


@pytest.mark.parametrize(
    ("suite", "isa"), [*((x, "neon") for x in SUITES), ("bytes", "neondot"), ("narrow", "neondot")]
)
def test_suite_on_arm64(emulator, suite, isa):
    settings = {"CK_VERBOSITY": "normal", "CK_TIMEOUT_MULTIPLIER": "20", "QEMU_CPU": CPUS[isa]}
    result = run(emulator, ARM64 / f"tests/unit/test_{suite}", env=settings | {"TEST_ISA": isa})
    assert_suites_passed(result.stdout)


others = pytest.mark.parametrize("isa", [*map(on, list(X86)[1:]), *CPUS])


def assert_agrees_with_avx2(emulator, isa, folder, source, inputs):
    tool = [emulator, ARM64 / "userspace/tools/vneuron"] if isa in CPUS else [VNEURON]
    results = []
    for name, command in {"avx2": [VNEURON], isa: tool}.items():
        place = {"env": {"VNEURON_ISA": name, "QEMU_CPU": CPUS.get(name, "")}, "cwd": folder}
        run(*command, "compile", *source, "-o", "m.vneff", **place)
        run(*command, "run", "m.vneff", "-i", inputs, "-o", "y.npy", **place)
        results.append([(folder / file).read_bytes() for file in ("m.vneff", "y.npy")])
    assert results[0] == results[1]


@others
def test_all_give_the_same_bytes(emulator, tmp_path, isa):
    source = [check(tmp_path, every_kernel, opset=20)]
    assert_agrees_with_avx2(emulator, isa, tmp_path, source, "input0.npy")


@others
@pytest.mark.parametrize("tokens", [1, 32])
@pytest.mark.parametrize("weights", ["fp16", "int8", "int4"])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_all_decode_alike(emulator, tmp_path, isa, tokens, weights, precision):
    np.savez(tmp_path / "x", input_ids=[range(tokens)], past_length=[3])
    options = ["--max-tokens=70", f"--weights={weights}", f"--precision={precision}"]
    source = [save_decoder(tmp_path / "m.onnx"), *options]
    assert_agrees_with_avx2(emulator, isa, tmp_path, source, "x.npz")
