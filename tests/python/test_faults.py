# SPDX-License-Identifier: MIT
"""vneuron fault, plug, unplug and reset, as users run them."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import command
from pages import blocks
from support import SANITIZED_VNEURON, run
from tools import Tenant

INFER = "run model.vneff --input x.npy"
ANSWER = "y: float32 3: 0 0 2\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    """A working folder with a model and its input, and a machine of six devices of two cores."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VNEURON_PROFILE", "inf2.24xlarge")
    x = command.port("x", [3])
    command.save_model("model.onnx", [helper.make_node("Relu", "x", "y")], [x], "y")
    vneuron("compile model.onnx -o model.vneff")
    np.save("x.npy", np.array([-1, 0, 2], np.float32))


def vneuron(line):
    return run(SANITIZED_VNEURON, *line.split()).stdout


def listed():
    return vneuron("fault list").splitlines()


def refused(line, says, status=1):
    command.refused(*line.split(), says=says, status=status)


def assert_works(*cores):
    for core in cores:
        assert vneuron(f"{INFER} --core {core}") == ANSWER


@pytest.mark.parametrize("action", ["", "add", "list", "clear"])
def test_help(action):
    assert "  fault " in vneuron("--help")
    assert re.match(r"Usage: vneuron fault .*\nExample: ", vneuron(f"fault {action} --help"), re.S)


@pytest.mark.parametrize(("target", "taken"), [("--core 3", [3]), ("--device 1", [2, 3])])
def test_a_core_is_taken_back_from_a_holder_that_lives_on(target, taken):
    with Tenant(1, 2, 3) as tenant:
        vneuron(f"reset {target}")
        refused(f"{INFER} --core 3", f"PID {tenant.pid} ")
        vneuron(f"reset {target} --evict")
        assert_works(*taken)
        for core in {1, 2} - {*taken}:
            refused(f"{INFER} --core {core}", f"PID {tenant.pid} ")
        assert tenant.poll() is None


def test_rules_are_listed_and_cleared():
    assert listed() == ["no faults"]
    rules = {
        "hang --core 1": "hang on core 1, now",
        "--on 7 allocation --core 0": "allocation on core 0, at allocation 7",
        "slow --device 2 --delay 15 --on 3": "slow by 15 ms on device 2, at execution 3",
        "reset --core 9 --probability 1e-9": "reset on core 9, with probability 1e-09 and seed 0",
        "hang --device 5 --probability .29 --seed 4": (
            "hang on device 5, with probability 0.29 and seed 4"
        ),
    }
    lines = {}
    for options, text in rules.items():
        rule = int(vneuron(f"fault add {options}"))
        lines[rule] = f"rule {rule}: {text}: armed, 0 strikes"
    assert len(lines) == len(rules)
    assert listed() == list(lines.values())

    vneuron(f"fault clear {rule}")
    assert listed() == list(lines.values())[:-1]
    refused(f"fault clear {rule}", f"no rule {rule}; 'vneuron fault list' shows them")
    vneuron("fault clear")
    assert listed() == ["no faults"]
    assert_works(1)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("uncorrected-memory", "an uncorrected memory error"), ("dma-abort", "a DMA abort")],
)
def test_a_halted_core_is_listed_until_it_is_reset(kind, cause):
    vneuron(f"fault add {kind} --core 3")
    refused(f"{INFER} --core 3 --trace trace.json", f"{cause}.*; reset the core")
    assert not Path("trace.json").exists()
    assert_works(2)
    vneuron("fault clear")
    counted = f"core 3: faults so far: {kind} 1"
    assert listed() == [f"core 3: down after {cause}; run 'vneuron reset --core 3'", counted]
    vneuron("reset --core 3")
    assert listed() == [counted]
    assert_works(3)


def test_faults_that_need_no_reset():
    vneuron("fault add allocation --core 0")
    vneuron("fault add slow --core 0 --delay 1")
    vneuron("fault add corrected-memory --core 0 --probability 1")
    refused(INFER, "an injected allocation fault struck; try again")
    assert_works(0, 0)
    assert listed()[-1] == "core 0: faults so far: slow 1, corrected-memory 2, allocation 1"


def test_a_failed_reset_is_mended_by_another():
    vneuron("fault add reset --core 2")
    refused("reset --device 1", "did not come back from the reset; reset it again")
    assert "core 2: down after a failed reset; run 'vneuron reset --core 2'" in listed()
    refused(f"{INFER} --core 2", "core 2 did not come back")
    assert_works(3)
    vneuron("reset --core 2")
    assert_works(2)


def test_a_lost_device_is_passed_over_until_it_is_plugged_in():
    vneuron("unplug --device 0")
    assert listed() == ["device 0: lost; run 'vneuron plug --device 0'"]
    refused(f"{INFER} --core 1", "device 0 was lost; .*vneuron plug")
    assert "core: 2\n" in run(SANITIZED_VNEURON, *INFER.split(), "--verbose").stderr
    vneuron("plug --device 0")
    assert listed() == ["no faults"]
    assert_works(1)


def test_reset_all_leaves_the_machine_as_new():
    vneuron("fault add hang --core 0")
    vneuron("fault add dma-abort --core 2")
    vneuron("fault add reset --device 1 --probability 1")
    vneuron("unplug --device 5")
    refused(f"{INFER} --core 2", "DMA abort")
    with subprocess.Popen(
        [SANITIZED_VNEURON, *INFER.split()], stderr=subprocess.PIPE, text=True
    ) as holder:
        while "spent" not in listed()[0]:
            assert holder.poll() is None
        vneuron("reset --all")
        assert "device 0 was lost" in holder.stderr.read()
    assert listed() == ["no faults"]
    assert_works(0, 2, 11)


def test_a_full_table_is_refused():
    for _ in range(32):
        vneuron("fault add hang --core 0")
    refused("fault add hang --core 1", "device 0 has 32 fault rules.*; clear some")


@pytest.mark.parametrize(
    ("line", "says", "status"),
    [
        ("fault", "add, list or clear; see 'vneuron fault --help'", 2),
        ("fault hang", "add, list or clear, not 'hang'", 2),
        ("fault add --core 0", "no fault is given; the kinds are hang, slow, .*, link;", 2),
        ("fault add fire --core 0", "no fault 'fire'; the kinds are hang, ", 2),
        ("fault add hang slow --core 0", "'slow' would be a second", 2),
        ("fault add hang", "--core N or --device N", 2),
        ("fault add hang --core 0 --device 0", "one core or one device", 2),
        ("fault add hang --core 12", "no core 12: this process sees cores 0 to 11", 1),
        ("fault add hang --device 6", "this process sees no device 6; neuron-ls", 1),
        ("fault add hang --core 0 --on 0", "--on takes a whole number from 1", 2),
        ("fault add hang --core 0 --on 1 --probability 1", "not both", 2),
        ("fault add hang --core 0 --seed 1", "--seed needs --probability", 2),
        ("fault add hang --core 0 --delay 1", "only for the fault 'slow'", 2),
        ("fault add slow --core 0", "--delay MS", 2),
        *(
            (f"fault add hang --core 0 --probability={text}", "from 1e-9 to 1", 2)
            for text in ["", "0", "-1", "1.1", "1e-10", "nan", "5%", "0,5"]
        ),
        ("fault list 1", "'1' is one argument too many", 2),
        ("fault list --wat", "unknown option --wat", 2),
        ("fault clear 0", "a whole number from 1", 2),
        ("fault clear 1 2", "'2' is one argument too many", 2),
        ("unplug 0", "--device N", 2),
        ("unplug --device 6", "no device 6", 1),
        ("plug", "--device N", 2),
        ("reset", "--core N, --device N or --all", 2),
        ("reset --all --core 0", "at a time", 2),
    ],
)
def test_mistakes_change_nothing(line, says, status):
    refused(line, says, status)
    assert listed() == ["no faults"]


def test_the_guide_runs_as_written(monkeypatch):
    monkeypatch.delenv("VNEURON_PROFILE")
    script = "".join(blocks("faults.md"))
    (shown,) = blocks("faults.md", "text")
    path = f"{SANITIZED_VNEURON.parent}:{os.environ['PATH']}"
    output = run("sh", "-ec", script + "vneuron fault list", env={"PATH": path}).stdout
    assert shown in output
    assert output.endswith("no faults\n")
