# SPDX-License-Identifier: MIT
"""torch_neuronx, from its wheel. Most of the tests are in tests/torch, which needs PyTorch."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from pages import blocks
from soak import assert_script_is_flat
from support import CACHE, PREFIX, TOP, VM, need_packages, only_full, run, run_shell_library

pytestmark = pytest.mark.system

REQUIREMENTS = {
    "torch": "scripts/models/requirements.txt",
    "torch-2.9": "tests/torch/requirements-2.9.txt",
}


def packages_in(venv):
    return next(venv.glob("lib/python*/site-packages"))


@pytest.fixture(scope="module")
def install(wheel, tmp_path_factory):
    """Makes a new environment with the two wheels, which borrows a cached one's PyTorch."""
    second = run(TOP / "scripts/wheel", "--torch", tmp_path_factory.mktemp("wheel")).stdout.strip()

    def install(name):
        run_shell_library('need_venv "$@"', name, REQUIREMENTS[name])
        venv = tmp_path_factory.mktemp("venv")
        run(sys.executable, "-m", "venv", "--without-pip", venv)
        (packages_in(venv) / "cached.pth").write_text(str(packages_in(CACHE / f"venv-{name}")))
        run(venv / "bin/python", "-m", "pip", "install", "--no-index", wheel, second)
        return venv

    return install


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("torch", "not full"),
        only_full("torch", "full"),
        only_full("torch-2.9", "not survey and not native"),
    ],
)
def test_the_front_end(install, name, marks, tmp_path):
    command = [install(name) / "bin/python", "-m", "pytest", TOP / "tests/torch", "-m", marks]
    command += ["-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    settings = {"VNEURON_CACHE": str(tmp_path / "cache"), "PATH": f"{PREFIX}/bin:{os.defpath}"}
    summary = run(*command, cwd=tmp_path, env=settings, timeout=3600).stdout.splitlines()[-1]
    assert " passed" in summary
    assert "skipped" not in summary


def test_fuzzing_the_archive(install, tmp_path):
    seconds = os.environ.get("FUZZ_SECONDS", "15")
    coverage = [install("torch") / "bin/python", "-m", "coverage"]
    readers = [f"*/vneuron_torch/{name}.py" for name in ("archive", "graph", "structure")]
    fuzzer = [f"--include={','.join(readers)}", TOP / "tests/torch/fuzz_archive.py", seconds]
    tally = run(*coverage, "run", *fuzzer, cwd=tmp_path, timeout=None).stdout
    report = run(*coverage, "report", "--show-missing", cwd=tmp_path).stdout
    print(tally, report, sep="")
    assert re.match(r"[1-9]\d* inputs, of which [1-9]\d* loaded and [1-9]\d* ran", tally)
    assert report.count(".py ") == len(readers)


TRAINING = """
import torch, training_models
model, batch = training_models.gpt(batch=2, length=16, width=32, words=64)
compiled = torch.compile(model.to("neuron"), backend="neuron")
optimizer = torch.optim.AdamW(model.parameters())

def step():
    for _ in range(20):
        loss = compiled(*(x.to("neuron") for x in batch))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert loss.item() < 5
    return 20
"""


@pytest.mark.full
def test_soak_of_training(install, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{TOP}/tests/lib:{TOP}/userspace/examples")
    monkeypatch.setenv("VNEURON_CACHE", str(tmp_path / "cache"))
    assert_script_is_flat("steps", install("torch") / "bin/python", TRAINING, 4096, cwd=tmp_path)


IN_THE_GUEST = """
import os, torch, torch_neuronx
model = torch.jit.load("model.pt")
x, y = torch.load("expected.pt")
assert torch.equal(model(x), y)
total = torch.ones(2, device="neuron")
torch.compile(lambda total, x: total.add_(x.amax(1)), backend="neuron")(total, x.to("neuron"))
assert torch.equal(total.cpu(), 1 + x.amax(1))
print(*{os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")})
"""
ON_THE_HOST = """
import torch, torch_neuronx
x = torch.randn(2, 8)
model = torch_neuronx.trace(torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.GELU()), x)
model.save("model.pt")
torch.save((x, model(x)), "expected.pt")
"""


@pytest.mark.full
def test_a_saved_model_and_the_device_run_on_the_module(install, tmp_path):
    python = install("torch") / "bin/python"
    run(python, "-c", ON_THE_HOST, cwd=tmp_path)
    shares = ["--share", tmp_path, "--share", python.parents[1]]
    result = run(VM, *shares, "--", python, "-c", IN_THE_GUEST, cwd=tmp_path, timeout=2400)
    assert "/dev/neuron0" in result.stdout.split()


@pytest.mark.full
@pytest.mark.parametrize(
    ("script", "nodes", "profile"),
    [("ray_serve.py", 1, "inf1.xlarge"), ("ray_train.py", 2, "trn1.2xlarge")],
)
def test_ray(script, nodes, profile, install, cluster, monkeypatch):
    folders = packages_in(install("torch")), packages_in(CACHE / "venv-torch")
    monkeypatch.setenv("PYTHONPATH", ":".join(map(str, folders)))
    cluster.up("ray", nodes, profile)
    cluster.run("python", TOP / "tests/python" / script)


@pytest.fixture
def activated(install, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{install('torch')}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VNEURON_CACHE", str(tmp_path / "cache"))


@pytest.mark.full
def test_fashion_on_two_ranks(activated, cluster):
    """The cluster gives it a network of its own."""
    need_packages("dataset-fashion-mnist")
    cluster.up("slurm", 1, "trn1.2xlarge")
    (command,) = blocks("training.md")
    command = command.replace("torchrun", "python -m torch.distributed.run")
    report = cluster.run("sh", "-ec", command, timeout=1800)
    print(report)
    assert float(re.findall(r"test accuracy ([\d.]+)%", report)[-1]) > 90


@pytest.mark.full
def test_the_rehearsal(activated, cluster):
    shutil.copy(TOP / "docs/compiler.md", "text.txt")
    report = cluster.follow("".join(blocks("requeue.md")))
    log = Path("gpt.log").read_text()
    print(report)
    assert re.search(r"(?m)^ 5: .*status=6 message=Hardware Error", log)
    told = re.findall(r"A collective failed on rank (\d+) .*\brank 5\b", log)
    assert {*map(int, told), 5} == set(range(16))
    first, second = report.split("starting after ")[1:]
    last_saved = re.findall(r"saved (step \d+)", first)[-1]
    assert first.startswith("step 0, on 16 ranks")
    assert second.startswith(f"{last_saved}, on 15 ranks")
    losses = [float(loss) for loss in re.findall(r"loss of ([\d.]+)", report)]
    assert "saved step 60" in second and losses[-1] < losses[0]
    assert re.search(r"vneuron doctor has .* node6", report)
