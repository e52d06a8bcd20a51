# SPDX-License-Identifier: MIT
"""With --json, a program learns why a compilation failed, and need not read standard error."""

import json
import os

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node

from command import port, save_model
from support import VNEURON, run

ODD = "it's\n\\ $odd"
COMPILE = ("compile", "m.onnx", "-o", "m.vneff")
SOUND = (*COMPILE, "--dim=n=6", "--const=s.npz")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [make_node("Reshape", "xs", "r"), make_node("Expand", ["r", ODD], "y")]
    sizes = [port(name, [2], TensorProto.INT64) for name in ("s", ODD)]
    save_model("m.onnx", nodes, [port("x", ["n"]), *sizes], "y")
    save_constants([2, 3])


def save_constants(s):
    np.savez("s.npz", s=s, **{ODD: [2, 3]})


def failure(*arguments):
    plain = run(VNEURON, *arguments, check=False)
    result = run(VNEURON, *arguments, "--json", check=False)
    assert plain.returncode and plain.stdout == ""
    assert (result.returncode, result.stderr) == (plain.returncode, plain.stderr)
    error = json.loads(result.stdout)["error"]
    assert error["message"] in result.stderr
    return error


def test_the_inputs_to_freeze():
    error = failure(*COMPILE, "--dim=n=6")
    assert (error["kind"], error["inputs"]) == ("freeze", ["s", ODD])
    assert error["message"].startswith("m.onnx: ") and "freeze" not in error["message"]


@pytest.mark.parametrize(
    ("value", "kind", "message", "more"),
    [
        (
            np.float32([2, 3]),
            "type",
            "holds float32, and input 's' needs int64",
            {"dtype": "int64"},
        ),
        (
            [0.5, 3],
            "value",
            "holds 0.5, which would be lost in the int64 of input 's'; correct the array",
            {},
        ),
        (["2", "3"], "form", "it holds strings, records or objects", {}),
    ],
)
def test_the_constant_at_fault(value, kind, message, more):
    save_constants(value)
    expected = {"kind": f"constant_{kind}", "message": message, "constant": "s"}
    assert failure(*SOUND) == expected | more


@pytest.mark.parametrize(
    ("arguments", "kind", "ending"),
    [
        (COMPILE, "invalid", "has an unfixed dimension (n)"),
        ((*COMPILE, "--precision=3"), "usage", "not '3'"),
        ((*SOUND, "-o", "/dev/full"), "output", "No space left on device"),
        (("inspect", "--interface", "none.onnx"), "system", "No such file or directory"),
        (("inspect", "--interface", "s.npz"), "damaged", ""),
    ],
)
def test_other_kinds(arguments, kind, ending):
    error = failure(*arguments)
    assert (error["kind"], len(error)) == (kind, 2)
    assert error["message"].endswith(ending)


def test_the_output_may_be_a_file_without_a_name(tmp_path):
    run(VNEURON, *SOUND)
    with open(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR), "rb") as file:
        run(VNEURON, *SOUND, "-o", f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
        assert file.read() == (tmp_path / "m.vneff").read_bytes()
