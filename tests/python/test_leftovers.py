# SPDX-License-Identifier: MIT
"""Whatever ends a writer, and on any file system, each file is whole and there are no others."""

import resource
import signal
import stat
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

from command import port, save_model
from linked import MISHAPS, after_mounting, link_package, python
from support import PREFIX, VNEURON, run

X = np.arange(6, dtype=np.float32)
PRELOAD = {"LD_PRELOAD": str(MISHAPS)}
# The command to run under, and settings. Without /proc, the loader cannot expand $ORIGIN.
PLACES = {
    "ordinary": ((), PRELOAD),
    "no O_TMPFILE": ((), PRELOAD | {"MISHAP_NO_TMPFILE": "1"}),
    "no proc": (
        after_mounting("mount -t tmpfs none /proc"),
        PRELOAD | {"LD_LIBRARY_PATH": str(PREFIX / "lib")},
    ),
}
EACH_PLACE = [
    pytest.param(name, marks=[pytest.mark.system] if within else [])
    for name, (within, _) in PLACES.items()
]
WRITERS = {
    "compile": "compile m.onnx -o out/m.vneff",
    "npy": "run m.onnx -i x.npy -o y=out/y.npy -o z=out/z.npy",
    "npz": "run m.onnx -i x.npy -o out/all.npz",
    "trace": "run m.onnx -i x.npy --trace out/trace.json",
    "slurm": "generate slurm -o out",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    np.save("x.npy", X)
    nodes = [make_node("Neg", "x", "y"), make_node("Add", "xx", "z")]
    save_model("m.onnx", nodes, [port("x", X.shape)], "yz")


def outputs():
    """A janitor shares its writer's standard output, so run() has waited for it."""
    files = (path for path in Path("out").rglob("*") if path.is_file())
    return {str(path): path.read_bytes() for path in files if path.suffix != ".lock"}


def write(writer, place, **mishap):
    within, settings = PLACES[place]
    settings = settings | {name: str(number.value) for name, number in mishap.items()}
    command = (*within, VNEURON, *WRITERS[writer].split())
    return run(*command, env=settings, check=not mishap, start_new_session=True).returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("place", EACH_PLACE)
@pytest.mark.parametrize("writer", WRITERS)
def test_a_signal_leaves_nothing(writer, place, number):
    assert write(writer, place, MISHAP_IN_WRITE=number) == -number
    assert outputs() == {}

    write(writer, place)
    old = outputs()
    assert old and not any("/." in name for name in old)
    for moment in ("MISHAP_IN_WRITE", "MISHAP_IN_RENAME"):
        assert write(writer, place, **{moment: number}) == -number
        assert outputs() == old


@pytest.mark.parametrize("place", EACH_PLACE)
def test_files_are_made_and_replaced_with_their_modes(place):
    write("npy", place)
    Path("out/y.npy").write_text("old")
    Path("out/y.npy").chmod(0o604)
    write("npy", place)
    np.testing.assert_array_equal(np.load("out/y.npy"), -X, strict=True)
    write("slurm", place)
    modes = [stat.S_IMODE(Path("out", name).stat().st_mode) for name in ("y.npy", "task-prolog")]
    assert modes == [0o604, 0o755]


def test_more_outputs_than_the_usual_limit_on_descriptors():
    def limit_descriptors():
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard))

    names = [f"y{i}" for i in range(50)]
    save_model("m.onnx", [make_node("Neg", "x", [n]) for n in names], [port("x", X.shape)], names)
    files = (f"--output={name}=out/{name}.npy" for name in names)
    run(VNEURON, "run", "m.onnx", "-i", "x.npy", *files, preexec_fn=limit_descriptors)
    assert [np.load(name).tolist() for name in outputs()] == [(-X).tolist()] * len(names)


@pytest.mark.parametrize("place", EACH_PLACE)
def test_a_killed_python_leaves_nothing_in_its_cache_or_tmpdir(place, tmp_path):
    within, settings = PLACES[place]
    settings = settings | link_package(tmp_path / "site")
    settings |= {"VNEURON_CACHE": "out", "TMPDIR": str(tmp_path / "out")}
    code = "print(vneuron.Model('m.onnx', constants={'x': np.load('x.npy')})()[1].tolist())"

    deadly = settings | {"MISHAP_IN_WRITE": str(signal.SIGKILL.value)}
    killed = python(code, within=within, env=deadly, check=False, start_new_session=True)
    assert (killed.returncode, outputs()) == (-signal.SIGKILL, {})

    assert python(code, within=within, env=settings).stdout == f"{(2 * X).tolist()}\n"
    assert sorted(Path(name).suffix for name in outputs()) == [".json", ".vneff"]
