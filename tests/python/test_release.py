# SPDX-License-Identifier: MIT
"""What users built on an earlier release goes on working. Each is built from git's history."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from demo import assert_demo_is_right
from graphs import Graph, assert_matches, describe, every_kernel, reference
from linked import link_package, python
from record import Record
from support import (
    PLAIN,
    PREFIX,
    TOP,
    VM,
    VNEURON,
    assert_suites_passed,
    fetch_model,
    need_packages,
    run,
    run_shell_library,
)
from test_ray import embedding
from test_state import CLAIMING, LIBRARY

pytestmark = pytest.mark.full

RELEASES = {
    "0.1": "69d56a1bee4b8882903508dd9fb8370fca111d50",
}


def is_beyond_history(commit):
    """In a whole clone, a commit that is missing is a failure."""
    if not (TOP / ".git").exists():
        return True
    git = ("git", "-c", f"safe.directory={TOP}", "-C", TOP)
    is_shallow = run(*git, "rev-parse", "--is-shallow-repository").stdout == "true\n"
    return is_shallow and run(*git, "cat-file", "-e", commit, check=False).returncode != 0


def release_library(script, *arguments):
    return Path(run_shell_library(f". scripts/lib/release.sh\n{script}", *arguments))


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    """A folder with its source, its prefix and its built examples."""
    commit = RELEASES[request.param]
    if is_beyond_history(commit):
        # scripts/test knows this reason by its first words.
        pytest.skip(
            f"not run: no git history to build release {request.param} from; use a whole clone"
        )
    return release_library('need_release "$1"', commit)


def copy_demo(demo_data, release, folder):
    """With one.vneff as that release compiles it."""
    shutil.copytree(demo_data, folder, dirs_exist_ok=True)
    compiler = release / "prefix/bin/vneuron"
    run(compiler, "compile", "fashion.onnx", "-o", "one.vneff", "--dim", "batch=1", cwd=folder)


@pytest.fixture
def folder(release, demo_data, tmp_path, monkeypatch):
    copy_demo(demo_data, release, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def libraries_loaded(logs):
    """The files of ours that the loader says it has started."""
    text = "".join(log.read_text() for log in logs)
    started = re.findall(r"calling init: (.*/lib(?:nrt|vneuron)\.so.*)", text)
    return {Path(path).resolve() for path in started}


def libraries_in(prefix, *names):
    return {(prefix / f"lib/lib{name}.so.1").resolve() for name in names}


@contextmanager
def on_todays(*names):
    """Settings under which a program takes these libraries of today's. It must then do so."""
    yield {"LD_LIBRARY_PATH": f"{PREFIX}/lib", "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": "loader"}
    assert libraries_loaded(Path().glob("loader.*")) == libraries_in(PREFIX, *names)


# Its programs, on today's libraries


def test_classify(release, folder):
    with on_todays("nrt", "vneuron") as settings:
        report = run(release / "examples/classify", "one.vneff", "images", "labels", env=settings)
    assert Path("score").read_text() in report.stdout


def test_pipeline(release, folder, demo_data):
    with on_todays("vneuron") as settings:
        answers = subprocess.check_output(
            [release / "examples/pipeline", "one.vneff"],
            input=np.load("x.npy").tobytes(),
            env=os.environ | settings,
        )
    np.save("y.npy", np.frombuffer(answers, np.float32).reshape(-1, 10))
    assert_demo_is_right(folder / "y.npy", demo_data)


def test_its_command(release, folder, demo_data):
    with on_todays("vneuron") as settings:
        command = release / "prefix/bin/vneuron"
        run(command, "run", "fashion.onnx", "-i", "x.npy", "-o", "y.npy", env=settings)
    assert_demo_is_right(folder / "y.npy", demo_data)


@pytest.mark.parametrize("package", ["its package", "today's package"])
def test_train(release, folder, package):
    need_packages("dataset-fashion-mnist")
    source = release / "source" if package == "its package" else TOP
    site = link_package(folder / "site", source) | {"VNEURON_CACHE": "cache"}
    with on_todays("vneuron") as settings:
        example = release / "source/userspace/examples/train.py"
        report = run(sys.executable, example, env=site | settings).stdout
    assert float(re.search(r"epoch 5: test accuracy ([\d.]+)%", report)[1]) >= 85


def test_ray_sentences(release, cluster):
    """The cluster has only today's package and libraries."""
    sentences = [f"Ticket {i} is {'very ' * i}late." for i in range(6)]
    Path("sentences.txt").write_text("\n".join(sentences))
    minilm, example = fetch_model("minilm"), release / "source/userspace/examples/ray_sentences.py"
    cluster.up("ray", 1, "inf2.xlarge")
    cluster.run("python", example, "--actors", 2, minilm, "sentences.txt", "vectors.npy")
    expected = np.array(list(embedding(minilm, sentences)), np.float32)
    assert_matches(np.load("vectors.npy"), expected, "vectors")


# What its compiler writes


def assert_its_model_gives(expected, release, model, feeds, *options):
    run(release / "prefix/bin/vneuron", "compile", model, "-o", "m.vneff", *options)
    np.savez("x.npz", **feeds)
    with on_todays("vneuron") as settings:
        run(VNEURON, "run", "m.vneff", "-i", "x.npz", "-o", "y.npz", env=settings)
    with np.load("y.npz") as outputs:
        assert set(outputs) == set(expected)
        for name, value in expected.items():
            assert_matches(outputs[name], value, name)


def winograd(g):
    return g.Conv(g.x(1, 64, 28, 28), g.w(64, 64, 3, 3), g.w(64), pads=[1] * 4)


def integers(g):
    rows = g.Gather(g.w(9, 5, dtype="int32"), g.x(4, dtype="int64", low=0, high=8))
    return g.ArgMax(g.Where(g.x(4, 5, dtype="bool"), rows, g.Neg(rows)), axis=1)


@pytest.mark.parametrize("build", [every_kernel, winograd, integers])
def test_its_compiled_graphs(release, folder, build):
    graph = Graph(opset=20)
    expected = reference(graph, [build(graph)])
    onnx.save(graph.model([describe(*output) for output in expected.items()]), "m.onnx")
    assert_its_model_gives(expected, release, "m.onnx", graph.feeds)


def test_its_compiled_minilm(release, folder):
    model = fetch_model("minilm") / "model.onnx"
    ids = np.random.default_rng(0).integers(1000, 30000, (2, 16))
    feeds = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
    expected = {"last_hidden_state": onnxruntime.InferenceSession(model).run(None, feeds)[0]}
    dims = ("--dim=batch_size=2", "--dim=sequence_length=16")
    assert_its_model_gives(expected, release, model, feeds, *dims)


def test_it_refuses_a_later_format_by_its_version(release, folder):
    run(VNEURON, "compile", "fashion.onnx", "-o", "m.vneff", "--dim=batch=1")
    refusal = run(release / "prefix/bin/vneuron", "inspect", "m.vneff", check=False)
    assert refusal.returncode == 1
    assert re.search("format version 2, .* reads version 1; upgrade vneuron", refusal.stderr)


# One release's libraries on the other's module


def build_id(module):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", module).stdout)[1]


@pytest.fixture(scope="module", params=["6.12", "6.1"])
def guest(request, release, demo_data, tmp_path_factory):
    """The record of a boot, and for each pairing in it the prefix and the module's build ID."""
    folder, kernel = tmp_path_factory.mktemp("guest"), request.param
    copy_demo(demo_data, release, folder)
    old = release_library('need_kernel "$1"; need_release_module "$2"', kernel, release)
    new = release_library('need_kernel "$1"; build_module; echo "$module_file"', kernel)
    run(
        *(VM, "--kernel", kernel, "--share", folder, "--timeout", 1200, "--"),
        *(Path(__file__).with_name("release_steps.sh"), folder, PREFIX, release, old),
        PLAIN / "tests/device/device-suite",
        env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
        timeout=1800,
    )
    return Record(folder), {
        "old-libraries": (release / "prefix", build_id(new)),
        "old-module": (PREFIX, build_id(old)),
    }


def test_plans_and_cancelling_need_nothing_new_of_the_module(guest):
    assert_suites_passed(guest[0].output("old-module-plans"))


@pytest.mark.parametrize("pairing", ["old-libraries", "old-module"])
def test_in_the_guest(guest, pairing, demo_data):
    record, pairings = guest
    prefix, module = pairings[pairing]

    def output(step):
        return record.output(f"{pairing}-{step}")

    assert "".join(output("module").split()).endswith(module)
    logs = record.folder.glob(f"{pairing}-loader.*")
    assert libraries_loaded(logs) == libraries_in(prefix, "nrt", "vneuron")

    assert (demo_data / "score").read_text() in output("classify")
    assert "y = [321, 0]" in output("rings")
    assert "backend: kernel" in output("run")
    assert_demo_is_right(record.folder / f"{pairing}.npy", demo_data)
    events = json.loads((record.folder / f"{pairing}.json").read_text())["traceEvents"]
    assert any(event["ph"] == "X" for event in events)
    assert [device["health"] for device in json.loads(output("status"))["devices"]] == ["ok"]
    assert [device["nc_count"] for device in json.loads(output("ls"))] == [4]

    output("fault")
    assert "DMA" in record.complaint(f"{pairing}-struck")
    output("reset")
    assert_demo_is_right(record.folder / f"{pairing}-recovered.npy", demo_data)


# One state folder

INFER = """
model = vneuron.Model("fashion.onnx", cores={core})

def infer():
    right = np.load("expected.npy")
    return np.allclose(model(np.load("x.npy")), right, rtol=0, atol=1e-4 * right.max())
"""


def ledger_version(source):
    headers = "".join(path.read_text() for path in source.glob("driver/chip/*.h"))
    return re.search(r"#define VN_LEDGER_VERSION (\d+)", headers)[1]


def try_core(core, settings):
    return python(INFER.format(core=core) + "print(infer())", env=settings, check=False)


@contextmanager
def holding_core_0(settings):
    """It says whether its answer is right at once, and again for each line that it reads."""
    code = "import sys, numpy as np, vneuron" + INFER.format(core=0)
    code += "print(infer(), flush=True)\nfor _ in sys.stdin: print(infer(), flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | settings, **pipes) as it:
        assert it.stdout.readline() == "True\n"
        yield it


@pytest.mark.parametrize("end", ["exits", "is killed"])
@pytest.mark.parametrize("order", ["earlier first", "today's first"])
def test_two_releases_never_own_one_core(release, folder, order, end):
    versions = {ledger_version(release / "source"), ledger_version(TOP)}
    first = link_package(folder / "earlier", release / "source", release / "prefix")
    newcomer = link_package(folder / "today")
    if order == "today's first":
        first, newcomer = newcomer, first
    for settings in (first, newcomer):
        settings["VNEURON_CACHE"] = "cache"

    with holding_core_0(first) as holder:
        same, other = try_core(0, newcomer), try_core(1, newcomer)
        assert (same.returncode, same.stdout) == (1, "")
        if other.returncode == 0:
            assert other.stdout == "True\n"
            assert f"PID {holder.pid}" in same.stderr
        else:
            for refusal in (same.stderr, other.stderr):
                assert "ledger version" in refusal and len(versions) == 2, refusal
                assert versions <= set(re.findall(r"version (\d+)\b(?!\.\d)", refusal)), refusal

        # The visit has taken nothing from the holder.
        assert f"PID {holder.pid}" in try_core(0, first).stderr
        print(file=holder.stdin, flush=True)
        assert holder.stdout.readline() == "True\n"
        if end == "is killed":
            holder.kill()

    for settings in (newcomer, first):
        result = try_core(0, settings)
        assert result.stdout == "True\n", result.stderr


@pytest.mark.parametrize("order", ["earlier first", "today's first"])
def test_nor_do_they_within_one_process(release, folder, order):
    """As the system's library and a wheel's would be. The last word is a third process's."""
    libraries = [release / "prefix/lib/libvneuron.so.1", LIBRARY]
    script = f"""{CLAIMING}
import os, subprocess
first, second, *third = sys.argv[1:]
print(claim(*open_machine(first)))
descriptors = set()
for _ in range(3):
    print(claim(*open_machine(second)))
    descriptors.add(len(os.listdir("/proc/self/fd")))
assert len(descriptors) == 1
subprocess.run(third, check=True)
"""
    first, second = libraries if order == "earlier first" else reversed(libraries)
    third = [sys.executable, "-c", f"{CLAIMING}\nprint(claim(*open_machine(sys.argv[1])))", first]
    lines = run(sys.executable, "-u", "-c", script, first, second, *third).stdout.splitlines()
    assert lines[0] == "claimed"
    assert ["ledger version" in line for line in lines[1:4]] == [True] * 3
    assert "holds core 0" in lines[4]
