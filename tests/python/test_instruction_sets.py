# SPDX-License-Identifier: MIT
"""NEON under qemu-user, and that every SIMD instruction set gives the same bytes."""

import numpy as np
import pytest

from decoders import save_decoder
from graphs import check, every_kernel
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
    result = run(emulator, ARM64 / f"tests/unit/test_{suite}", env=settings)
    assert_suites_passed(result.stdout)


def assert_all_agree(emulator, folder, source, inputs):
    arm64 = [emulator, ARM64 / "userspace/tools/vneuron"]
    run(VNEURON, "compile", *source, "-o", folder / "x86.vneff")
    run(*arm64, "compile", *source, "-o", folder / "arm64.vneff")
    assert (folder / "x86.vneff").read_bytes() == (folder / "arm64.vneff").read_bytes()

    tools = {isa: [VNEURON] for isa in ["avx2", "avxvnni", "avx512", "avx512vnni", "avx512bf16"]}
    outputs = {}
    for isa, tool in (tools | {"neon": arm64, "neondot": arm64}).items():
        settings = {"VNEURON_ISA": isa, "QEMU_CPU": CPUS.get(isa, "")}
        run(*tool, "run", "x86.vneff", "-i", inputs, "-o", "y.npy", env=settings, cwd=folder)
        outputs[isa] = np.load(folder / "y.npy").tobytes()
    assert [isa for isa in outputs if outputs[isa] != outputs["avx2"]] == []


def test_all_give_the_same_bytes(emulator, tmp_path):
    assert_all_agree(emulator, tmp_path, [check(tmp_path, every_kernel, opset=20)], "input0.npy")


@pytest.mark.parametrize("tokens", [1, 32])
@pytest.mark.parametrize("weights", ["fp16", "int8", "int4"])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_all_decode_alike(emulator, tmp_path, tokens, weights, precision):
    np.savez(tmp_path / "x", input_ids=[range(tokens)], past_length=[3])
    options = ["--max-tokens=70", f"--weights={weights}", f"--precision={precision}"]
    assert_all_agree(emulator, tmp_path, [save_decoder(tmp_path / "m.onnx"), *options], "x.npz")
