# SPDX-License-Identifier: MIT
"""neuron-top, as it looks in tmux."""

import re
import shlex
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import SANITIZED_VNEURON, eventually, run
from tools import (
    HOSTILE,
    HOSTILE_AS_TEXT,
    TOP_TOOL,
    Tenant,
    break_core,
    device_memory_of,
    size_text,
)

pytestmark = pytest.mark.usefixtures("fleet")


def tmux(*arguments, **options):
    """With a server and a socket of this test's own."""
    return run("tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *arguments, **options).stdout


def screen_with(pattern):
    """Waits for it."""
    return eventually(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.MULTILINE)).string


def resize(columns, rows):
    tmux("resize-window", "-x", columns, "-y", rows)


@contextmanager
def top(columns=80, rows=24, locale="C.UTF-8"):
    command = f"LC_ALL={locale} {shlex.quote(str(TOP_TOOL))} 2>errors; echo $? >s; mv s status"
    tmux("new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", command)
    try:
        screen_with("^neuron-top")
        yield
        tmux("send-keys", "q")
        eventually(Path("status").exists)
        assert (Path("status").read_text(), Path("errors").read_text()) == ("0\n", "")
    finally:
        tmux("kill-server", check=False)


def readings(screen):
    cells = screen.split("\n", 1)[1].split("vCPUs")[0]
    found = re.findall(r"(\d+) [^\d\n]*?(free|DOWN|LOST|\d+%)", cells)
    return {int(core): reading for core, reading in found}


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_64_cores_fit_on_80_by_24(locale, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.24xlarge")
    break_core(9)
    run(SANITIZED_VNEURON, "unplug", "--device", "14")
    memory = size_text(device_memory_of())
    with Tenant(63) as tenant, top(locale=locale):
        screen = screen_with("1:all")
        tenant.infer(-1)
        screen_with("63 [█#]{5} .*[▇█*%] +\\d+%$")
    states = {9: "DOWN", 63: "0%"} | dict.fromkeys(range(56, 60), "LOST")
    assert readings(screen) == dict.fromkeys(range(64), "free") | states
    assert f"\nDevice {memory.replace(' MiB', 'M')}: " in screen
    assert "\nFaults device 14 lost  uncorrected-memory 1" in screen
    assert re.search(f"^ *{tenant.pid} .* {memory}  tenant model.vneff 63$", screen, re.MULTILINE)


@pytest.mark.slow
def test_it_survives_any_size():
    with Tenant(0), top():
        for columns, rows in [(1, 1), (200, 3), (5, 60), (30, 9), (300, 100)]:
            resize(columns, rows)
            tmux("send-keys", "m", "Down", "m")
            screen_with("\\An" if columns > 1 else "\\A$")
        resize(90, 30)
        expected = dict.fromkeys(range(16), "free") | {0: "0%"}
        # Until it is drawn anew, tmux shows what is left of an earlier screen.
        eventually(lambda: readings(screen_with(r"\Aneuron-top(.*\n){29}q:quit")) == expected)


def test_keys():
    with Tenant(0, tag="web", command="first"), Tenant(1, tag="batch", command="second"), top():
        screen_with(r"first .*\n.*core 0: fashion.onnx\n.*second .*\n.*core 1: fashion")
        tmux("send-keys", "x")
        screen_with(r"first .*\n.*second ")
        tmux("send-keys", "3")
        screen_with(r"MODELS *\n.*second .*\n$")
        tmux("send-keys", "a")
        screen_with(r"MODELS *\n.*first .*\n$")
        tmux("send-keys", "f")
        screen_with(r"^ 0 .* 0G")
        tmux("send-keys", "m")
        screen_with(r"\A.*\nvCPUs")


def test_hostile_text_stays_text():
    with Tenant(0, command=HOSTILE, tag=HOSTILE), top():
        screen = screen_with("2:")
    assert screen.count(HOSTILE_AS_TEXT) == 2
    assert screen.startswith("neuron-top")


def test_a_script_is_told_what_to_use():
    result = run(TOP_TOOL, check=False, input="")
    assert (result.returncode, result.stdout) == (1, "")
    assert "needs a terminal; in a script, use neuron-monitor" in result.stderr
