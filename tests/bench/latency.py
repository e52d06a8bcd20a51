# SPDX-License-Identifier: MIT
"""nrt_execute, on the embedded backend, against ONNX Runtime and OpenVINO."""

import ctypes
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import nrt
from openvino_rival import OpenVino
from timing import alternate, summary
from workloads import TOLERANCE, Reference, Workload, relative_error

ROW = "{:<20} {:>5} {:>7} {:>13} {:>13} {:>5} {:>13} {:>5} {:>5} {:>5} {:>7}"
TITLES = "model,batch,threads,vneuron ms,ORT ms,ratio,OpenVINO ms,ratio,limit,share,error"
PEERS: dict[str, type[Reference | OpenVino]] = {"ONNX Runtime": Reference, "OpenVINO": OpenVino}


@dataclass
class Result:
    name: str
    batch: int
    threads: int
    seconds: float
    limit: float
    # Each peer's latency over ours.
    ratios: dict[str, float]


def compare(
    workload: Workload,
    model: nrt.Model,
    threads: int,
    rounds: int,
    run_fmas: Callable[[], int],
    with_openvino: bool,
) -> Result:
    """Prints a row. Only rows with OpenVINO are of trained float32 weights, and so held to 1e-4."""
    inputs = workload.inputs(0)
    peers = {name: PEERS[name](workload, threads) for name in list(PEERS)[: 1 + with_openvino]}
    expected, before = peers["ONNX Runtime"].run(inputs), model.library.operations()
    errors = {"vneuron": relative_error(model.run(inputs), expected)}
    operations = model.library.operations() - before
    if with_openvino:
        errors["OpenVINO"] = relative_error(peers["OpenVINO"].run(inputs), expected)
        for name, error in errors.items():
            if not error <= TOLERANCE:
                sys.exit(f"{name} has {workload.name} wrong by {error:.1e}, over {TOLERANCE:.0e}")

    runs = [partial(peer.run, inputs) for peer in peers.values()]
    own, *rivals, fma_times = alternate([model.execute, *runs, run_fmas], rounds)
    limit = run_fmas() / statistics.median(fma_times) * threads or float("nan")
    ours = statistics.median(own)
    ratios = [statistics.median(times) / ours for times in rivals]
    cells = [workload.name, workload.batch, threads, summary(own)]
    for times, ratio in zip(rivals, ratios, strict=True):
        cells += [summary(times), f"{ratio:.2f}"]
    cells += [] if with_openvino else ["", ""]
    cells += [f"{limit / 1e9:.0f}", f"{operations / ours / limit:.0%}", f"{errors['vneuron']:.1e}"]
    print(ROW.format(*cells), flush=True)
    return Result(
        workload.name, workload.batch, threads, ours, limit, dict(zip(peers, ratios, strict=True))
    )


def summaries(results: Sequence[Result]) -> Iterator[str]:
    columns = {peer: [each.ratios[peer] for each in results] for peer in results[0].ratios}
    if len(columns) > 1:
        columns["the faster of them"] = [min(each.ratios.values()) for each in results]
    for peer, ratios in columns.items():
        mean, least = statistics.geometric_mean(ratios), min(ratios)
        yield f"geometric mean of the ratios to {peer}: {mean:.2f}; the least: {least:.2f}"
    gains = [
        (one.seconds / two.seconds, two.limit / one.limit)
        for one, two in pairwise(results)
        if (one.threads, two.threads) == (1, 2) and one.seconds > 5e-3
    ]
    if gains:
        ours, limit = map(statistics.geometric_mean, zip(*gains, strict=True))
        least = min(gains)[0]
        yield f"two threads over one: {ours:.2f}; the least: {least:.2f}; the limit's: {limit:.2f}"


def report(
    build: Path,
    folder: Path,
    workloads: Iterable[Workload],
    threads: Sequence[int],
    rounds: int,
    with_openvino: bool,
) -> list[Result]:
    run_fmas = ctypes.CDLL(str(build / "user/tests/bench/libfma-limit.so")).run_fmas
    run_fmas.restype = ctypes.c_long
    print(ROW.format(*TITLES.split(",")))
    results = []
    for workload in workloads:
        vneff = workload.compile(build / "bench", folder)
        for count in threads:
            with nrt.loaded(build / "bench", vneff, count) as model:
                results.append(compare(workload, model, count, rounds, run_fmas, with_openvino))
        vneff.unlink()
    print(*summaries(results), sep="\n")
    return results
