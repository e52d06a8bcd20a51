# SPDX-License-Identifier: MIT
"""Long runs. On the debug kernel, scripts/vm fails on any report and on any leak."""

import os
import re
import sys

import numpy as np
import pytest
from onnx import helper

from advice import save
from command import port, save_model
from decoders import save_decoder
from jobs import free_port
from soak import assert_script_is_flat
from support import PLAIN, VM, VNEURON, assert_suites_passed, only_full, run, slow

STORM_SECONDS = int(os.environ.get("STORM_SECONDS", "180"))
STORM_SEED = os.environ.get("STORM_SEED", "1")


def on_debug_kernel(script, *arguments, seconds=3600):
    options = ["--kernel", "debug", "--profile", "inf1.6xlarge", "--timeout", seconds]
    command = ["sh", "-ec", script, "sh", *arguments]
    return run(VM, *options, "--", *command, cwd=PLAIN / "tests", timeout=seconds + 3600).stdout


def stress(program, *arguments, **options):
    script = f'stress/{program} /lib/modules/*/vneuron.ko "$@"'
    report = on_debug_kernel(script, *arguments, **options)
    print(report)
    rows = (line.split(": ") for line in report.splitlines())
    return {name: [int(count) for count in counts.split()] for name, counts in rows}


@pytest.mark.full
def test_the_suites_on_the_debug_kernel():
    script = "device/module-suite; VNEURON_BACKEND=kernel device/device-suite"
    assert_suites_passed(on_debug_kernel(script), 2)


@pytest.mark.full
def test_storm():
    counts = stress("storm", STORM_SECONDS, STORM_SEED, seconds=STORM_SECONDS + 600)
    assert counts["rounds"][0] >= 3 and counts["lives"][0] > 0
    assert min(counts["succeeded"]) > 0 and min(counts["refused"]) > 0
    assert sum(map(bool, counts["statuses"])) >= 8


@pytest.mark.full
def test_each_allocation_fails_in_turn():
    counts = stress("allocations")
    # Two workers' scratch alone is 512 pages.
    assert counts["life"][0] > counts["life"][1] > 512
    assert counts["load"][0] >= counts["load"][1] > 100


@pytest.mark.parametrize("backend", ["embedded", only_full("kernel")])
def test_a_million_inferences_leave_memory_flat(backend, tmp_path):
    save_model(tmp_path / "m.onnx", [helper.make_node("Add", "xx", "y")], [port("x", [64])], "y")
    run(VNEURON, "compile", tmp_path / "m.onnx", "-o", tmp_path / "m.vneff")
    guest = [VM, "--"] if backend == "kernel" else []
    report = run(*guest, PLAIN / "tests/nrt/million", tmp_path / "m.vneff", timeout=3600).stdout
    print(report)
    heap, resident, kernel = np.loadtxt(report.splitlines(), int).T
    # The first tenth warms up. After it, one byte for each inference would be 879 KiB.
    assert len(heap) == 10 and np.ptp(heap) <= 4 and resident.max() - resident[0] <= 256
    assert backend == "embedded" or np.ptp(kernel) <= 512


DECODING = """
import vneuron
prompt, lasting = list(range(1, 38)), vneuron.Decoder("tiny.onnx", max_tokens=200)
expected = list(lasting.generate(prompt, max_new_tokens=150))

def step():
    with vneuron.Decoder("tiny.onnx", max_tokens=200) as passing:
        for model in [lasting] * 49 + [passing]:
            model.reset()
            assert list(model.generate(prompt, max_new_tokens=150)) == expected
    return 50 * len(expected)
"""


@pytest.mark.full
def test_soak_of_decoding(package, tmp_path):
    save_decoder(tmp_path / "tiny.onnx")
    place = {"cwd": tmp_path, "env": os.environ | package}
    assert_script_is_flat("tokens", sys.executable, DECODING, 1024, **place)


@pytest.mark.parametrize("count", [slow(200), only_full(int(os.environ.get("SIGNALS", "2000")))])
def test_kills_and_stops_among_clients_ranks_and_pipelines(count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.6xlarge")
    save("""(float[8,64] x) => (float[8,64] y) { t = Transpose(x)  a = MatMul(t, x)
        b = MatMul(x, a)  c = Tanh(b)  d = MatMul(c, a)  y = Add(d, x) }""")
    for cores in (1, 2):
        run(VNEURON, "compile", "m.onnx", "-o", f"{cores}.vneff", f"--cores={cores}")
    root = f"127.0.0.1:{free_port()}"
    report = run(PLAIN / "tests/stress/signals", "1.vneff", "2.vneff", root, count, timeout=7200)
    print(report.stdout)
    counts = [int(number) for number in re.findall(r"\d+", report.stdout)]
    assert sum(counts[:6]) == count
    assert min(counts[:7]) > 0
