# SPDX-License-Identifier: MIT
"""Long runs. On the debug kernel, scripts/vm fails on any report and on any leak."""

import os

import numpy as np
import pytest
from onnx import helper

from command import port, save_model
from support import PLAIN, VM, VNEURON, assert_suites_passed, only_full, run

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
