# SPDX-License-Identifier: MIT
"""Placement, batches over cores, threads, other processes and faults."""

import json
import multiprocessing
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import torch_neuronx
import vneuron
from helpers import Net, assert_agree, holders, tool, traced_net
from torch_neuronx import experimental

X = torch.linspace(-1, 1, 16).view(2, 8)


@pytest.fixture
def saved():
    traced_net().save("model.pt")
    return "model.pt"


def test_models_go_to_the_cores_in_turn_and_give_back_their_memory(saved):
    models = [torch.jit.load(saved) for _ in range(5)]
    assert [model.cores for model in models] == [(0,), (1,), (2,), (3,), (0,)]
    loaded = vneuron.devices()[0].memory_used
    del models
    assert vneuron.devices()[0].memory_used == 0 < loaded


def test_the_tools_show_a_model_by_its_class(saved):
    model = torch.jit.load(saved)
    with subprocess.Popen(["neuron-monitor"], stdout=subprocess.PIPE) as monitor:
        (runtime,) = json.loads(monitor.stdout.readline())["neuron_runtime_data"]
        monitor.terminate()
    (shown,) = runtime["report"]["memory_used"]["loaded_models"]
    assert (runtime["pid"], shown["name"]) == (os.getpid(), f"{model.original_name}.onnx")
    assert model.original_name == "Net"


def test_placement(saved):
    with experimental.neuron_cores_context(start_nc=1, nc_count=2):
        model = torch.jit.load(saved)
    assert model.cores == (1, 2)
    with torch_neuronx.multicore_context():
        assert torch.jit.load(saved).cores == (0, 1, 2, 3)
    experimental.set_neuron_cores(model, start_nc=3)
    for start, count in [(3, 2), (0, 0), (-1, 5), (-2, 1)]:
        with pytest.raises(ValueError, match="nc_count"):
            torch_neuronx.set_neuron_cores(model, start, count)
    assert model.cores == (3,)
    torch_neuronx.set_multicore(torch.nn.Sequential(Net(), model))
    assert model.cores == (0, 1, 2, 3)
    assert torch.classes.neuron.Runtime().get_visible_nc_count() == 4


def test_dynamic_batch():
    model = traced_net()
    assert torch_neuronx.dynamic_batch(model) is model
    model.save("model.pt")
    model = torch.jit.load("model.pt")
    for x in (torch.randn(size, 8) for size in (1, 2, 7)):
        assert_agree(model(x), Net()(x))
    with pytest.raises(ValueError, match="Only dimension 0"):
        model(torch.zeros(2, 9))


def test_data_parallel():
    parallel, x = torch_neuronx.DataParallel(traced_net(), ["nc:1", 3]), torch.randn(9, 8)
    assert_agree(parallel(x), Net()(x))
    assert parallel.num_workers == 4
    parallel.disable_dynamic_batching()
    assert_agree(parallel(x[:4]), Net()(x[:4]))
    with pytest.raises(RuntimeError, match="Incorrect tensor shape"):
        parallel(x)
    with pytest.raises(ValueError, match="'nc:4', and this process has 4 cores"):
        torch_neuronx.DataParallel(parallel.module, ["nc:4"])


def test_data_parallel_on_another_dimension():
    model = torch_neuronx.trace(
        lambda x, y: (x + y).cumsum(0), (torch.zeros(3, 2), torch.zeros(3, 2))
    )
    x, y = torch.randn(2, 3, 8)
    parallel = torch_neuronx.DataParallel(model, dim=1)
    assert_agree(parallel(x, y), (x + y).cumsum(0))
    with pytest.raises(ValueError, match=r"one size in dimension 1.*\[8, 4\]"):
        parallel(x, y[:, :4])


def test_threads_share_a_model():
    model, inputs = traced_net(), torch.randn(400, 2, 8)
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(model, inputs))
    assert_agree(torch.cat(outputs), Net()(inputs.flatten(0, 1)))


def in_a_worker(model, connection):
    try:
        connection.send((model(X).tolist(), holders()[os.getpid()]))
    except RuntimeError as error:
        connection.send(str(error))


def answer_of_a_worker(method, model):
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context(method).Process(target=in_a_worker, args=(model, theirs))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
    return ours.recv()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_takes_a_core_of_its_own(method, monkeypatch):
    monkeypatch.setenv("NEURON_RT_NUM_CORES", "1")
    model = traced_net()
    expected = model(X).tolist()
    assert answer_of_a_worker(method, model) == (expected, (1,))
    assert model(X).tolist() == expected


def test_cores_are_exclusive():
    model = traced_net()
    model(X)
    answer = answer_of_a_worker("fork", model)
    assert answer.startswith("The PyTorch Neuron Runtime could not be initialized")
    assert str(os.getpid()) in answer
    assert "NEURON_RT_NUM_CORES" in answer


def test_faults_arrive_as_on_aws(saved, monkeypatch):
    monkeypatch.setenv("NEURON_FAIL_ON_NAN", "1")
    model = torch.jit.load(saved)
    with pytest.raises(RuntimeError, match=r"^Failed to execute the model status=1003 message=Num"):
        model(X * torch.nan)
    tool("fault", "add", "uncorrected-memory", "--core", "0")
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"^Failed to execute the model status=1201 "):
            model(X)
    tool("fault", "add", "allocation", "--core", "1")
    with pytest.raises(RuntimeError, match=r"^Could not load the model status=4 message=Alloc"):
        torch.jit.load(saved)
    torch.classes.neuron.Runtime().unsafe_close()
    assert_agree(model(X), Net()(X))
