# SPDX-License-Identifier: MIT
"""What it costs to go through neuron-rtd, from a stock grpcio client on a Unix socket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

import nrt
from rtd import Client, Daemon, checked, inline, shared
from timing import medians
from workloads import Workload

CALLS_IN_A_TURN = 100
THREADS = 2


@contextmanager
def connected(prefix: Path, folder: Path) -> Iterator[Client]:
    machine = {"VNEURON_STATE_DIR": f"{folder}/daemon", "VNEURON_THREADS": str(THREADS)}
    command = f"{prefix}/bin/neuron-rtd", "-c", "config", "-g", f"unix:{folder}/socket"
    (folder / "config").write_text('{"infer_timeout": 60}')
    with (
        Daemon(*command, env=os.environ | machine, cwd=folder) as daemon,
        Client(prefix, daemon.address) as client,
    ):
        yield client


def small_over_health_check(client: Client, vneff: Path, rounds: int) -> float:
    """The model has one float, "x0", for its input."""
    model = client.load(vneff.read_bytes())
    check, question = HealthStub(client.channel).Check, HealthCheckRequest()
    infer = client.stub("infer")
    request = client.request("infer", h_nn=model, ifmap=[inline("x0", bytes(4))])
    checked(infer(request))
    checking, inferring = medians(
        [
            lambda: [check(question) for _ in range(CALLS_IN_A_TURN)],
            lambda: [infer(request) for _ in range(CALLS_IN_A_TURN)],
        ],
        rounds,
    )
    return inferring / checking


def shared_memory_over_libnrt(client: Client, prefix: Path, folder: Path, rounds: int) -> float:
    workload = Workload("resnet50", 1, 0)
    vneff, inputs = workload.compile(prefix, folder), workload.inputs(0)
    with nrt.loaded(prefix, vneff, THREADS) as local:
        ((x, image),), ((y, logits),) = inputs.items(), local.run(inputs).items()
        (x_path, x_memory), (y_path, y_memory) = map(client.share, (image.nbytes, logits.nbytes))
        x_memory[:] = image.tobytes()
        tensors = {"ifmap": [shared(x, x_path)], "shm_ofmap": [shared(y, y_path)]}
        request = client.request("infer", h_nn=client.load(vneff.read_bytes()), **tensors)
        infer = client.stub("infer")
        checked(infer(request))
        if y_memory[:] != logits.tobytes():
            raise RuntimeError("the daemon's answer differs from libnrt's")
        direct, remote = medians([local.execute, lambda: infer(request)], rounds)
    return remote / direct
