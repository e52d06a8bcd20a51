# SPDX-License-Identifier: MIT
"""Names are shown so that they cannot deceive, and saved exactly."""

import json
import struct
import sys
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

from command import port, refused, save_model
from linked import link_package, python
from support import SANITIZED_VNEURON, run
from tools import LS, Tenant

X = np.float32([1, 2])
OVERRIDE, OVERRIDE_SHOWN = "a\u202eb", r"a\xe2\x80\xaeb"
UNSEEN = [
    chr(code)
    for code in range(1, sys.maxunicode + 1)
    if unicodedata.category(chr(code)) in ("Cc", "Cf", "Zl", "Zp")
]
# The last three are spelt with a joiner or a variation selector.
READABLE = [
    "вход",
    "入力",
    "קלט",
    "مدخل",
    "इनपुट",
    "e\u0301",
    "پیش\u200cبینی",
    "क्\u200dष",
    "❤\ufe0f",
]
AWKWARD = ["\x1b[1m é", "\x1b[1m", "é\x01", "é\n", "é\x7f", OVERRIDE, "arr_0", "file", "a.npy"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


@pytest.fixture
def package(tmp_path):
    return link_package(tmp_path / "site") | {"VNEURON_CACHE": "cache"}


def save_negation(source, results):
    nodes = [make_node("Neg", [source], [result]) for result in results]
    save_model("m.onnx", nodes, [port(source, X.shape)], results)


def shown(names):
    save_negation("x", names)
    lines = run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy").stdout.splitlines()
    return [line.removesuffix(": float32 2: -1 -2") for line in lines]


def test_every_control_and_format_character_is_escaped():
    escapes = ["".join(f"\\x{byte:02x}" for byte in each.encode()) for each in UNSEEN]
    assert shown([f"a{each}b" for each in UNSEEN]) == [f"a{each}b" for each in escapes]


def test_other_scripts_stay_readable():
    assert shown(READABLE) == READABLE


def test_no_command_prints_an_override():
    save_negation(OVERRIDE, [f"{OVERRIDE}2"])
    refused("run", "m.onnx", "-i", "z=x.npy", says=OVERRIDE_SHOWN.replace("\\", r"\\"))
    listing = run(SANITIZED_VNEURON, "inspect", "m.onnx").stdout
    verbose = run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy", "-v", "--trace", "t").stderr
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "model.vneff")
    with Tenant(0, command=OVERRIDE):
        tables = [run(LS).stdout, run(SANITIZED_VNEURON, "status").stdout]
        status = run(SANITIZED_VNEURON, "status", "--json").stdout
    for text in (listing, verbose, *tables):
        assert OVERRIDE_SHOWN in text and "\u202e" not in text
    assert status.isascii() and Path("t").read_text().isascii()
    assert json.loads(status)["processes"][0]["command"].startswith(OVERRIDE)


def test_python_prints_no_override(package):
    save_negation(OVERRIDE, ["y"])
    Path("m.onnx").rename(f"{OVERRIDE}.onnx")
    code = f"""
import pathlib
name = {OVERRIDE!r}
pathlib.Path("/proc/self/comm").write_text(name)
model, stale = vneuron.Model(name + ".onnx"), vneuron.Model(name + ".onnx")
model([1, 2])
print(vneuron.devices()[0].holders[0].command)
pathlib.Path(name + ".onnx").touch()
for mistake in (
    lambda: model([1]),
    lambda: model(["a", "b"]),
    lambda: model([1, 2**24 + 1]),
    lambda: model.run({{name + "2": [1, 2]}}),
    lambda: stale([1, 2]),
    lambda: vneuron.Model(name),
):
    try:
        mistake()
    except Exception as error:
        print(error)
"""
    lines = python(code, env=package).stdout.splitlines()
    assert len(lines) == 7
    for line in lines:
        assert line.isascii() and (r"a\u202eb" in line or OVERRIDE_SHOWN in line)


def test_an_archive_of_outputs_has_their_exact_names():
    save_negation("x", AWKWARD + READABLE)
    run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npy", "-o", "y.npz")
    with np.load("y.npz") as outputs:
        assert {name: y.tolist() for name, y in outputs.items()} == {
            name: [-1, -2] for name in AWKWARD + READABLE
        }


def save_sum_of(names):
    save_model("m.onnx", [make_node("Sum", names, "y")], [port(n, X.shape) for n in names], "y")


@pytest.mark.parametrize("form", ["plain", "with a comment", "zip64"])
def test_an_archive_of_inputs_may_have_any_names(form, monkeypatch):
    save_sum_of(AWKWARD)
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 200)
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.comment = b"Made by hand" if form == "with a comment" else b""
        for name in AWKWARD:
            archive.write("x.npy", f"{name}.npy")
    assert run(SANITIZED_VNEURON, "run", "m.onnx", "-i", "x.npz").stdout == "y: float32 2: 9 18\n"


@pytest.mark.parametrize("offset", [0, 1, 2**31, 2**32 - 1])
def test_an_archive_whose_directory_is_astray_is_refused(offset):
    save_negation("x", ["y"])
    np.savez("x.npz", x=X)
    Path("x.npz").write_bytes(Path("x.npz").read_bytes()[:-6] + struct.pack("<IH", offset, 0))
    refused("run", "m.onnx", "-i", "x.npz", says="the archive is truncated or damaged")


@pytest.mark.parametrize("names", [AWKWARD, ["arr_0"]])
def test_pythons_constants_may_have_any_names(names, package):
    save_sum_of(names)
    code = f"print(vneuron.Model('m.onnx', constants=dict.fromkeys({names!r}, [1, 2]))().tolist())"
    assert python(code, env=package).stdout == f"{(len(names) * X).tolist()}\n"
