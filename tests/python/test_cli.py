# SPDX-License-Identifier: MIT
"""The vneuron command as users meet it, and above all what it says about bad input."""

import json
import re
import resource
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from command import port, refused, save_model
from support import DEMO_MODEL, SANITIZED_VNEURON, run

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones((2, 3), np.float32)
INPUTS = ("--input", "a=a.npy", "--input", "b=b.npy")
OUTPUT = ("--output", "sum=out.npy")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    """A working folder with a model of two inputs and two outputs, compiled and not."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    nodes = [helper.make_node("Add", "ab", ["sum"]), helper.make_node("Sub", "ab", ["difference"])]
    save_model("m.onnx", nodes, [port(n, ["rows", 3]) for n in "ab"], ["sum", "difference"])
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--dim", "rows=2")
    np.save("a.npy", A)
    np.save("b.npy", B)
    return work


@pytest.mark.parametrize("model", ["m.onnx", "m.vneff"])
def test_run_saves_each_output(model):
    run(SANITIZED_VNEURON, "run", model, *INPUTS, *OUTPUT, "--output", "difference=other.npy")
    np.testing.assert_array_equal(np.load("out.npy"), A + B, strict=True)
    np.testing.assert_array_equal(np.load("other.npy"), A - B, strict=True)


def test_run_prints_outputs_that_have_no_file():
    assert run(SANITIZED_VNEURON, "run", "m.vneff", *INPUTS).stdout.splitlines() == [
        "sum: float32 2x3: 1 2 3 4 5 6",
        "difference: float32 2x3: -1 0 1 2 3 4",
    ]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_header_version(version):
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, A, version)
    run(SANITIZED_VNEURON, "run", "m.vneff", *INPUTS, *OUTPUT)
    np.testing.assert_array_equal(np.load("out.npy"), A + B)


def test_a_lone_tensor_needs_no_name_and_pipes_work(folder):
    np.save("image.npy", np.zeros((1, 1, 28, 28), np.float32))
    command = [SANITIZED_VNEURON, "run", DEMO_MODEL, "-i", "/dev/stdin", "-o", "/dev/stdout"]
    image = (folder / "image.npy").read_bytes()
    result = subprocess.run(command, input=image, capture_output=True, check=True)
    (folder / "out.npy").write_bytes(result.stdout)
    assert np.load("out.npy").sum() == pytest.approx(1)


def test_equal_input_compiles_to_equal_bytes(folder):
    run(SANITIZED_VNEURON, "compile", DEMO_MODEL, "-o", "1.vneff", "--dim", "batch=2")
    plain = {"VNEURON_ISA": "plain"}
    run(
        SANITIZED_VNEURON,
        "compile",
        DEMO_MODEL,
        "-o",
        "2.vneff",
        "--shape",
        "image=2x1x28x28",
        env=plain,
    )
    assert (folder / "1.vneff").read_bytes() == (folder / "2.vneff").read_bytes()


def test_inspect():
    lines = run(SANITIZED_VNEURON, "inspect", "m.vneff").stdout.splitlines()
    assert "input b: float32 2x3 (24 B)" in lines
    assert "output difference: float32 2x3 (24 B)" in lines
    assert "device memory: 4.0 KiB (4096 bytes): weights 0 B, activations 0 B, code 688 B" in lines
    assert lines[-3] == "instructions: 2"
    assert lines[-1].split() == ["1", "elementwise", "sub", "6", "Sub", "'difference'"]


def test_activations_share_memory():
    nodes = [helper.make_node("Tanh", [f"v{i}"], [f"v{i + 1}"]) for i in range(50)]
    save_model("deep.onnx", nodes, [port("v0", [256])], ["v50"])
    assert "activations 2.0 KiB" in run(SANITIZED_VNEURON, "inspect", "deep.onnx").stdout


def traced_slices(*arguments):
    run(SANITIZED_VNEURON, "run", *arguments, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_bytes().decode())["traceEvents"]
    assert all({"ph", "pid", "name"} <= event.keys() for event in events)
    slices = [event for event in events if event["ph"] == "X"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return slices, {tracks[event["tid"]] for event in slices}


def test_a_trace_has_a_slice_for_each_instruction():
    (first, second), tracks = traced_slices("m.vneff", *INPUTS, *OUTPUT, "--core", "2")
    assert [first["name"], second["name"]] == ["Add 'sum'", "Sub 'difference'"]
    assert tracks == {"core 2"}
    assert min(first["dur"], second["dur"]) >= 0
    assert first["ts"] + first["dur"] == pytest.approx(second["ts"], abs=0.01, rel=0)
    np.testing.assert_array_equal(np.load("out.npy"), A + B)


def test_any_name_leaves_a_trace_valid(folder):
    node = helper.make_node("Relu", "x", "y", name='a"b\\c\nd größe @@')
    save_model("n.onnx", [node], [port("x", [2, 3])], "y")
    (folder / "n.onnx").write_bytes((folder / "n.onnx").read_bytes().replace(b"@@", b"\xff\xc3"))
    (only,), _ = traced_slices("n.onnx", "-i", "a.npy")
    assert only["name"] == r"""Relu 'a"b\c\x0ad größe \xff\xc3'"""


def test_bench():
    text = run(
        SANITIZED_VNEURON, "bench", "m.vneff", "--runs", "20", env={"VNEURON_THREADS": "3"}
    ).stdout
    assert re.search(r"backend: embedded, \w+, 3 threads\nruns: 20,", text)
    figures = [float(x) for x in re.findall(r"\d+\.\d+", text.splitlines()[2])]
    assert len(figures) == 5
    assert figures == sorted(figures)
    assert figures[0] > 0


@pytest.mark.parametrize("in_flight", [2, 7, 1024])
def test_bench_with_a_queue(in_flight):
    text = run(
        SANITIZED_VNEURON, "bench", "m.vneff", "--runs", "2500", "--in-flight", in_flight
    ).stdout
    assert "\nruns: 2500," in text


@pytest.mark.parametrize(
    "command", ["compile", "run", "bench", "inspect", "load", "unload", "reset", "plug", "unplug"]
)
def test_help(command):
    assert f"  {command} " in run(SANITIZED_VNEURON, "--help").stdout
    assert run(SANITIZED_VNEURON, command, "--help").stdout.startswith(f"Usage: vneuron {command}")
    refused(command, "--wat", says=f"unknown option --wat; see 'vneuron {command}", status=2)


def test_a_bad_letter_is_not_blamed_on_the_option_before_it():
    refused("compile", "--no-winograd", "-xy", "m.onnx", says="unknown option -x;", status=2)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("m.onnx", r"m\.onnx: .*(truncated|empty).*; export or download the model again"),
        ("m.vneff", r"m\.vneff: the model is (truncated|empty).*; copy it again"),
        ("a.npy", r"a\.npy: .*(truncated|empty).*; save it again"),
    ],
)
@pytest.mark.slow
def test_truncated_files(folder, name, says):
    whole = (folder / name).read_bytes()
    model = name if name != "a.npy" else "m.vneff"
    for size in {*range(0, len(whole), len(whole) // 25), *range(len(whole) - 8, len(whole))}:
        (folder / name).write_bytes(whole[:size])
        refused("run", model, *INPUTS, *OUTPUT, says=says)


@pytest.mark.parametrize(
    ("name", "at", "says"),
    [
        ("m.vneff", 0, "start is damaged; make one with 'vneuron compile"),
        ("m.vneff", 8, "format version 253.*; upgrade vneuron"),
        ("m.vneff", 400, "checksum does not match; copy it again"),
        ("m.onnx", 0, "damaged one; export or download"),
        ("a.npy", 1, r"not a \.npy file.*; write it with numpy.save"),
        ("a.npy", 9, "header is truncated or damaged; save it again"),
        ("a.npy", 14, "header is truncated or damaged; save it again"),
    ],
)
def test_damaged_files(folder, name, at, says):
    data = bytearray((folder / name).read_bytes())
    data[at] ^= 0xFF
    (folder / name).write_bytes(data)
    refused("run", name if name != "a.npy" else "m.vneff", *INPUTS, *OUTPUT, says=says)


@pytest.mark.slow
def test_no_damage_to_a_model_crashes_the_compiler(folder):
    model = onnx.load(DEMO_MODEL)
    model.graph.ClearField("value_info")
    whole = model.SerializeToString()
    structure = [*range(whole.index(model.graph.initializer[0].raw_data))]
    structure += range(len(whole) - 100, len(whole))
    random = np.random.default_rng(1)
    statuses = set()
    for at in random.choice(structure, 150):
        data = bytearray(whole)
        data[at] ^= 1 << random.integers(8)
        (folder / "bad.onnx").write_bytes(data)
        result = run(SANITIZED_VNEURON, "inspect", "bad.onnx", "--shape", "1x1x28x28", check=False)
        assert re.fullmatch(r"(vneuron: [^\n]+; [^\n]+\n)?", result.stderr), (at, result.stderr)
        statuses.add(result.returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize("model", ["m.onnx", "m.vneff"])
@pytest.mark.parametrize(
    ("array", "says"),
    [
        (A.reshape(3, 2), r"shape 3x2, and .* needs (2x3|rows x 3); (reshape|pass that shape)"),
        (A.astype(np.uint8), r"holds uint8, and input 'a' needs float32; .*astype"),
        (A.astype(np.float64) * 1e300, r"1\.0+\d*e\+300, which would be lost in the float32"),
        (A.astype(np.int64) + 2**24, "holds 16777217, which would be lost in the float32"),
        (A.astype(str), "strings, records or objects; save"),
    ],
)
def test_wrong_arrays(model, array, says):
    np.save("a.npy", array)
    refused("run", model, *INPUTS, *OUTPUT, says=says)


@pytest.mark.parametrize("model", ["m.onnx", "m.vneff"])
@pytest.mark.parametrize(
    ("arguments", "says", "status"),
    [
        (INPUTS[:2], "input 'b' .*is missing; pass --input b=FILE.npy", 1),
        ((*INPUTS, "-i", "c=a.npy"), "no input 'c'; its inputs are 'a', 'b'", 1),
        (("-i", "a.npy"), "has 2 inputs, so name each; its inputs are 'a', 'b'", 1),
        ((*INPUTS, "-i", "a=b.npy"), "input 'a' is given twice", 2),
        ((*INPUTS, "-o", "x=x.npy"), "no output 'x'; its outputs are 'sum', 'difference'", 1),
        (("-i", "a=nowhere.npy"), "cannot read nowhere.npy: No such file", 1),
        ((*INPUTS, "-o", "difference=no/out.npy"), "cannot write no/out.npy: No such file", 1),
        ((*INPUTS, "-o", "difference=out.npy"), "two outputs would go to out.npy", 2),
        ((*INPUTS, "--trace", "no/t.json"), "cannot write no/t.json: No such file", 1),
        ((*INPUTS, "--trace", "t.json", "-o", "difference=no/d"), "cannot write no/d", 1),
        ((*INPUTS, "--trace", "out.npy"), "the trace and an output would go to out.npy", 2),
        ((*INPUTS, "--trace", ""), "--trace needs a file's name", 2),
        ((*INPUTS, "--core", "4"), "no core 4: this process sees cores 0 to 3", 1),
    ],
)
def test_wrong_arguments_to_run(folder, model, arguments, says, status):
    (folder / "out.npy").write_text("an earlier result")
    refused("run", model, *OUTPUT, *arguments, says=says, status=status)


def test_a_chosen_core_must_be_a_visible_one(monkeypatch):
    monkeypatch.setenv("NEURON_RT_VISIBLE_CORES", "2-3")
    refused("run", "m.vneff", *INPUTS, "--core", "0", says="core 0 is not among those of NEURON")
    assert (
        "core: 3\n"
        in run(SANITIZED_VNEURON, "run", "m.vneff", *INPUTS, "--core", "3", "--verbose").stderr
    )


@pytest.mark.parametrize(
    ("arguments", "says", "status"),
    [
        ((), r"input 'a' has an unfixed dimension \(rows x 3\); fix it with --dim rows=N", 1),
        (("--dim", "row=2"), "no dimension 'row'; --dim takes 'rows'", 1),
        (("--dim", "rows=-1"), "--dim takes a whole number", 2),
        (("--shape", "a=2x"), "--shape takes up to 8 sizes", 2),
        (("--shape", "a=2x4"), "shape 2x4, and the model needs rows x 3", 1),
        (("--shape", "a=2x3", "--dim", "rows=1"), "'rows' is 1 by --dim and 2 in input 'a'", 1),
        (("--dim", "rows=2", "-o", "m.onnx"), "would overwrite the model", 2),
    ],
)
def test_wrong_arguments_to_compile(arguments, says, status):
    refused("compile", "m.onnx", "-o", "new.vneff", *arguments, says=says, status=status)


def test_an_unnamed_dimension_needs_a_shape():
    save_model("u.onnx", [helper.make_node("Relu", "x", "y")], [port("x", [None, 2])], "y")
    refused("compile", "u.onnx", "-o", "u.vneff", says=r"\(\? x 2\); fix it with --shape x=")


def test_a_failed_write_keeps_the_old_file():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = ("compile", DEMO_MODEL, "-o", "m.vneff", "--dim", "batch=1")
    refused(*arguments, says="cannot write m.vneff: File too large", preexec_fn=limit_file_size)


@pytest.mark.parametrize("command", [("run",), ("inspect",), ("compile", "-o", "new.vneff")])
def test_a_neff_from_aws_is_refused_as_such(folder, command):
    header = struct.pack("<5Q", 2, 1024, 512, 1, 0).ljust(220, b"\0") + b"resnet50"
    (folder / "aws.neff").write_bytes(header.ljust(1024 + 512, b"\0"))
    refused(*command, "aws.neff", says=r"NEFF from AWS's .*'resnet50', version 1\.0.*; export")


def test_unsupported_operators_are_listed_at_once():
    nodes = [
        helper.make_node("StringSplit", "a", "b"),
        helper.make_node("Relu", "b", "c"),
        helper.make_node("ImageDecoder", "c", "d"),
        helper.make_node("StringSplit", "d", "e"),
        helper.make_node("Relu", "e", "f", domain="com.example"),
    ]
    save_model("u.onnx", nodes, [port("a", ["n", 2])], "f")
    says = (
        r"StringSplit \(2 nodes, first 'b'\), ImageDecoder \(1 node, 'd'\), "
        r"com.example.Relu \(1 node, 'f'\); .*--operators"
    )
    refused("compile", "u.onnx", "-o", "u.vneff", says=says)
    listed = run(SANITIZED_VNEURON, "compile", "--operators").stdout.split()
    assert "Relu" in listed
    assert "StringSplit" not in listed


def test_what_the_compiler_would_ignore_is_refused():
    node = helper.make_node("Relu", "x", "y", name="act", slope=0.5)
    save_model("u.onnx", [node], [port("x", [2])], "y")
    refused("inspect", "u.onnx", says="Relu 'act': its attribute 'slope' is not supported")


def test_a_shape_from_data_is_refused():
    inputs = [port("x", [4]), port("s", [2], TensorProto.INT64)]
    save_model("u.onnx", [helper.make_node("Reshape", "xs", "y")], inputs, "y")
    refused(
        "inspect",
        "u.onnx",
        says="Reshape 'y': its input 's' decides a shape .*; .* --const s=FILE.npy",
    )


def test_an_index_out_of_range_names_its_node():
    node = helper.make_node("Gather", ["table", "ids"], ["y"], name="embed")
    table = numpy_helper.from_array(A, "table")
    save_model("g.onnx", [node], [port("ids", [1], TensorProto.INT64)], "y", [table])
    np.save("ids.npy", np.array([2]))
    refused("run", "g.onnx", "-i", "ids.npy", "-o", "y.npy", says="out of range in Gather 'embed'")


def test_names_stay_text():
    name = "größe\x1b[2J\n"
    shown = r"größe\x1b[2J\x0a"
    save_model("n.onnx", [helper.make_node("Relu", [name], ["y"])], [port(name, [2])], "y")
    assert f"input {shown}: float32" in run(SANITIZED_VNEURON, "inspect", "n.onnx").stdout
    refused("run", "n.onnx", says=re.escape(f"input '{shown}' is missing"))
