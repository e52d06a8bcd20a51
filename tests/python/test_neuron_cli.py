# SPDX-License-Identifier: MIT
"""neuron-cli, and the examples of docs/daemon.md."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import command
import daemon as d
from pages import blocks
from support import DEMO_MODEL, PREFIX, VNEURON, run
from tools import HOSTILE, HOSTILE_AS_TEXT

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def files(client, vneff):
    Path("m.vneff").write_bytes(vneff)
    np.save("x.npy", np.array([1, 2, 3], np.float32))


def cli(line):
    return run(d.CLI, *line.split()).stdout.strip()


def rows(line):
    lines = [line for line in cli(line).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def refused(line, says, status=1):
    command.refused(*line.split(), says=says, status=status, tool=d.CLI)


def test_a_models_life(files):
    first, group = cli("create-ncg 5"), cli("create-ncg 2")
    assert cli("list-ncg").startswith("Device count 4 NC count 16\nFound 2 NCG's\n")
    assert rows("list-ncg") == [
        ["NCG ID", "NC COUNT", "DEVICE START INDEX", "NC START INDEX"],
        [first, "5", "0", "0"],
        [group, "2", "1", "1"],
    ]
    model = cli(f"load m.vneff --ncg-id {group}")
    assert rows("list-model")[1][1:] == [model, "STANDBY", group, "1", "1", "2", "small.onnx"]
    refused(f"infer {model} -i x.npy", r"start it first \(NERR_FAIL\)")
    cli(f"start {model}")
    assert rows(f"list-model {model}")[3] == ["input", "x", "float32", "3", "12"]
    printed = cli(f"infer {model} -i x.npy")
    assert printed == "double: float32 3: 2 4 6\nnegative: float32 3: -1 -2 -3"
    cli(f"infer {model} --input x=x.npy --output y.npz")
    assert np.load("y.npz")["negative"].tolist() == [-1, -2, -3]
    for line in (f"stop {model}", f"unload {model}", f"destroy-ncg {group}", "reset"):
        assert cli(line) == ""
    assert len(rows("list-ncg")) == len(rows("list-model")) == 1


def test_a_large_onnx_model_gives_the_bytes_of_a_local_run(client):
    np.save("x.npy", np.random.default_rng(0).random((900, 1, 28, 28), np.float32))
    model = cli(f"load {DEMO_MODEL} --dim batch=900 --timeout 600")
    cli(f"infer {model} -i x.npy -o remote.npy")
    local = {"VNEURON_STATE_DIR": "other"}
    run(VNEURON, "run", DEMO_MODEL, "-i", "x.npy", "-o", "local.npy", env=local)
    assert Path("remote.npy").read_bytes() == Path("local.npy").read_bytes()


def test_the_ways_to_load(files):
    cli("load m.vneff --ncg-id 0")
    cli("load m.vneff --ncg-id -1 --enable-direct-file-load")
    assert [row[2] for row in rows("list-model")[1:]] == ["STANDBY", "READY"]
    refused("load m.vneff --ncg-id 0 --ninfer 5000", "at most 1024")
    assert len(rows("list-ncg")) == 3


def test_a_load_that_is_never_sent_leaves_no_group(files):
    refused("load absent.vneff --ncg-id 0 --enable-direct-file-load", "cannot find absent.vneff")
    assert "Found 0 NCG's" in cli("list-ncg")


def test_the_address_may_stand_anywhere(client, monkeypatch):
    monkeypatch.setenv("NEURON_RTD_ADDRESS", "unix:absent")
    refused("list-ncg", "cannot reach neuron-rtd at unix:absent: No such file.*start it")
    assert cli(f"-a {d.ADDRESS} list-ncg") == cli(f"list-ncg --address {d.ADDRESS}")


def test_over_tcp():
    with d.serving("-g", "0") as client:
        group = cli(f"-a {client.daemon.address} create-ncg")
        assert group == str(client.must("list_egs").eg_info[0].eg.id)


def test_mistakes(files):
    model = cli("load m.vneff")
    np.save("short.npy", np.zeros(2, np.float32))
    refused(f"infer {model} -i short.npy -o double=y.npy", "has the shape 2, and input 'x' needs 3")
    refused(f"infer {model}", "input 'x' .* is missing")
    refused("infer 7 -i x.npy", "no model 7; the daemon may have restarted")
    refused("load m.onnx --cores 2", "runs no pipeline", 2)
    refused("unload", "no model id is given", 2)
    refused("destroy-ncg first", "'first' is no group id", 2)
    refused("create-ncg 16", "longest free run is 15")
    assert not Path("y.npy").exists()


def test_a_models_name_stays_text(client):
    os.symlink(DEMO_MODEL, HOSTILE + b".onnx")
    run(d.CLI, "load", os.fsdecode(HOSTILE + b".onnx"), "--dim", "batch=1")
    assert (
        rows("list-model")[1][-1] == client.call("List").models[0].name == f"{HOSTILE_AS_TEXT}.onnx"
    )


def test_the_documented_clients(client):
    shell, generate = blocks("daemon.md", heading="Clients")
    os.symlink(DEMO_MODEL, "fashion.onnx")
    np.save("image.npy", np.zeros((1, 1, 28, 28), np.float32))
    path = f"{PREFIX}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    run("sh", "-ec", shell + generate, env={"PATH": path, "PREFIX": str(PREFIX)})
    printed = run(sys.executable, "-c", *blocks("daemon.md", "python", "Clients")).stdout
    assert printed == f"{np.load('result.npy').argmax()}\n"
    assert d.holdings(client) == (0, 0, 0)
