# SPDX-License-Identifier: MIT
"""Buckets, and weights that are stored once, through each way to run a model."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import daemon as d
import nrt
from advice import save
from command import port, refused, save_model
from graphs import assert_matches
from rtd import inline, shared
from support import PREFIX, SANITIZED_VNEURON, run

pytestmark = pytest.mark.usefixtures("folder")

WIDTH = 96
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(WIDTH, WIDTH)).astype(np.float32)


def vneuron(line):
    return run(SANITIZED_VNEURON, *line.split()).stdout


def save_dense(path="m.onnx", weights=WEIGHTS):
    """Its output is as large for 1x4 as for 2x2, and each length has constants of its own."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"]),
        helper.make_node("Shape", ["x"], ["length"], start=1, end=2),
        helper.make_node("Cast", ["length"], ["bias"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Add", ["product", "bias"], ["y"]),
    ]
    inputs = [port("x", ["batch", "length", WIDTH])]
    save_model(path, nodes, inputs, "y", [numpy_helper.from_array(weights, "w")])


def sample(batch, length):
    x = RANDOM.normal(size=(batch, length, WIDTH)).astype(np.float32)
    return x, x @ WEIGHTS + np.float32(length)


@pytest.fixture
def buckets(folder):
    save_dense()
    vneuron("compile m.onnx -o m.vneff --dim batch=1,2 --dim length=2,4,7")
    return Path("m.vneff")


def weights_of(path):
    size, unit = re.search(r"weights ([\d.]+) (\w+)", vneuron(f"inspect {path}")).groups()
    return float(size) * {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}[unit]


def test_each_combination_is_a_bucket_and_the_weights_are_there_once(buckets):
    names = re.findall(r"^bucket \d: (.*)", vneuron("inspect m.vneff"), re.M)
    assert names == [f"batch={b} length={n}" for b in (1, 2) for n in (2, 4, 7)]
    assert WEIGHTS.nbytes <= weights_of(buckets) < 1.05 * WEIGHTS.nbytes
    assert '"shape": [null, null, 96]' in vneuron("inspect m.vneff --interface")


def test_buckets_that_sizes_cannot_tell_apart_are_pointed_out():
    save_dense()
    command = (SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--dim=batch=1,2")
    assert run(*command, "--dim=length=2,3").stderr == ""
    note = run(*command, "--dim=length=2,4").stderr
    assert "note: the buckets batch=1 length=4 and batch=2 length=2 have inputs of equal" in note


def test_sizes_may_be_typed_loosely(buckets):
    dims = ("--dim", "batch=1, 2,1", "--dim=length= 2 ,4,7")
    run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "loose.vneff", *dims)
    assert Path("loose.vneff").read_bytes() == buckets.read_bytes()


@pytest.mark.parametrize(
    ("dims", "says", "status"),
    [
        (["batch=1,", "length=2"], "--dim takes", 2),
        (["batch=1,x", "length=2"], "--dim takes .*'x'", 2),
        (
            [f"{name}={','.join(map(str, range(1, 18)))}" for name in ("batch", "length")],
            "over 256",
            1,
        ),
        (["batch=1", f"length={','.join(map(str, range(2000)))}"], "256 buckets", 2),
        (["batch=1,2000000000", "length=2"], "with batch=2000000000: .*too large", 1),
    ],
)
def test_bad_lists_are_refused(dims, says, status):
    save_dense()
    options = [f"--dim={dim}" for dim in dims]
    refused("compile", "m.onnx", "-o", "m.vneff", *options, says=says, status=status)


@pytest.mark.parametrize("shape", [(1, 2), (1, 4), (2, 2), (2, 7)])
def test_the_command_goes_by_shape(buckets, shape):
    x, y = sample(*shape)
    np.save("x.npy", x)
    vneuron("run m.vneff -i x.npy -o y.npy")
    assert_matches(np.load("y.npy"), y, "y")


@pytest.mark.parametrize("sizes", ["2,3", "3,2"])
def test_buckets_must_have_the_same_outputs(sizes):
    save("(float[n,2] x) => (seq(float[1,2]) y) { y = SplitToSequence(x) }")
    refused(
        "compile", "m.onnx", "-o", "m.vneff", f"--dim=n={sizes}", says="other inputs or outputs"
    )


def test_the_command_pads_nothing(buckets):
    np.save("x.npy", sample(4, 1)[0])
    listed = r"shape 4x1x96, and no bucket .*: 1x2x96 \(batch=1 length=2\), .* 2x7x96 \(.*7\)$"
    refused("run", "m.vneff", "-i", "x.npy", says=listed)


def test_every_batch_takes_the_same_filters():
    """Alone, the larger batch would take Winograd's other tile."""
    filters = numpy_helper.from_array(RANDOM.normal(size=(128, 128, 3, 3)).astype("f"), "w")
    node = helper.make_node("Conv", "xw", "y", pads=[1] * 4)
    save_model("c.onnx", [node], [port("x", ["batch", 128, 7, 7])], "y", [filters])
    for name, options in {"one": "1", "alone": "8", "lends": "8 --lend", "both": "8,1"}.items():
        vneuron(f"compile c.onnx -o {name}.vneff --dim batch={options}")
    vneuron("compile c.onnx -o borrows.vneff --dim batch=3 --borrow lends.vneff")
    assert weights_of("one.vneff") == weights_of("both.vneff") < weights_of("alone.vneff")
    assert weights_of("borrows.vneff") == 0

    np.save("x.npy", RANDOM.random((8, 128, 7, 7), np.float32))
    for name in ("alone", "both"):
        vneuron(f"run {name}.vneff -i x.npy -o {name}.npy")
    assert_matches(np.load("both.npy"), np.load("alone.npy"), "y")


def test_libnrt_goes_by_size(buckets, capfd):
    with nrt.runtime(PREFIX, 1) as library, ExitStack() as cleanup:
        model = nrt.Model(library, buckets, cleanup)
        assert model.inputs["x"].shape == (1, 2, WIDTH)

        def call(x):
            for tensors, name in ((model.inputs, "x"), (model.outputs, "y")):
                info = nrt.TensorInfo(name.encode(), size=x.nbytes, dtype=10)
                tensors[name] = nrt.Tensor(model._allocate(info).handle, "float32", x.shape)
            model.sets = model._set_of(model.inputs), model._set_of(model.outputs)
            return model.run({"x": x})["y"]

        for shape in ((2, 7), (1, 2), (1, 7)):
            x, y = sample(*shape)
            assert_matches(call(x), y, "y")
        for shape, says in [
            ((1, 3), "1152 bytes, and no bucket"),
            ((2, 2), "both the bucket batch=1 length=4 and the bucket batch=2 length=2"),
        ]:
            with pytest.raises(RuntimeError, match="NRT_INVALID"):
                call(sample(*shape)[0])
            assert says in capfd.readouterr().err


def test_the_daemon_goes_by_size(buckets, client):
    model = client.load(buckets.read_bytes())
    x, y = sample(2, 7)
    name, memory = client.share(x.nbytes)
    memory.write(x.tobytes())
    for given in (inline("x", x.tobytes()), shared("x", name)):
        answer = d.outputs(client.call("infer", h_nn=model, ifmap=[given]))["y"]
        assert_matches(np.frombuffer(answer, np.float32).reshape(y.shape), y, "y")
    d.assert_refused(d.infer(client, model, sample(1, 3)[0].tobytes()), d.BAD_INPUT, "no bucket")
    d.assert_refused(d.infer(client, model, sample(2, 2)[0].tobytes()), d.BAD_INPUT, "fit both")


def test_neuron_cli_checks_the_shape_too(buckets, client):
    model = run(d.CLI, "load", buckets).stdout.strip()
    assert "In the first of 6 buckets" in run(d.CLI, "list-model", model).stdout
    x, y = sample(2, 7)
    np.save("x.npy", x)
    run(d.CLI, "infer", model, "-i", "x.npy", "-o", "y.npy")
    assert_matches(np.load("y.npy"), y, "y")
    np.save("x.npy", x.reshape(7, 2, WIDTH))
    refused(
        "infer",
        model,
        "-i",
        "x.npy",
        says="cli: input .x. has the shape 7x2x96, and no",
        tool=d.CLI,
    )


def test_a_borrower_leaves_out_what_its_lender_has_and_no_more(buckets):
    dims = "--dim batch=1 --dim length=9"
    vneuron(f"compile m.onnx -o same.vneff {dims} --borrow m.vneff")
    assert 0 < weights_of("same.vneff") < 1024
    refused("bench", "same.vneff", says="borrows its weights .* without --borrow")

    changed = WEIGHTS.copy()
    changed[-1, -1] += 1
    save_dense("tuned.onnx", changed)
    vneuron(f"compile tuned.onnx -o tuned.vneff {dims} --borrow m.vneff")
    assert weights_of("tuned.vneff") >= WEIGHTS.nbytes

    for lender, says, status in [
        ("same.vneff", "borrows its own weights", 1),
        ("m.onnx", "m.onnx: not a .vneff", 1),
        ("none", "cannot read none", 1),
        (".", "takes a regular file", 1),
        ("out.vneff", "would overwrite", 2),
    ]:
        Path("out.vneff").write_bytes(buckets.read_bytes())
        options = (*dims.split(), "--borrow", lender)
        refused("compile", "m.onnx", "-o", "out.vneff", *options, says=says, status=status)


def test_a_borrower_with_no_slot_for_its_lender_does_not_keep_state_of_its_own():
    names = [f"y{i}" for i in range(1021)]
    nodes = [helper.make_node("Neg", "s", [name]) for name in names]
    save_model("m.onnx", nodes, [port("s", [1]), port("x", ["n"])], names)
    options = ("compile", "m.onnx", "--state=s=y0", "--dim=n=1", "-o")
    run(SANITIZED_VNEURON, *options, "base.vneff")
    refused(*options, "m.vneff", "--borrow=base.vneff", says="one too many to share its state")


@pytest.mark.parametrize("shift", range(8))
def test_a_weight_may_lie_anywhere_in_its_file(shift):
    """The same bytes come of it, and UBSan sees no misaligned access."""
    save_dense()
    vneuron("compile m.onnx -o first.vneff --shape 1x2x96")
    model = onnx.load("m.onnx")
    model.producer_name = "x" * shift
    onnx.save(model, "m.onnx")
    vneuron("compile m.onnx -o second.vneff --shape 1x2x96")
    assert Path("first.vneff").read_bytes() == Path("second.vneff").read_bytes()


def test_running_an_onnx_file_writes_no_file_of_its_size():
    save_dense()
    np.save("x.npy", sample(1, 2)[0])
    vneuron("status")  # makes the state file
    limited = ("prlimit", f"--fsize={WEIGHTS.nbytes // 2}", SANITIZED_VNEURON)
    assert run(*limited, "run", "m.onnx", "-i", "x.npy").stdout.startswith("y: float32 1x2x96")


def test_damaged_weights_are_found_wherever_they_are_read(buckets):
    data = bytearray(buckets.read_bytes())
    data[-1000] ^= 1
    buckets.write_bytes(data)
    for command in ("inspect", "bench"):
        refused(command, "m.vneff", says="m.vneff: the model is damaged: its checksum")
