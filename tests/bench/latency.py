# SPDX-License-Identifier: MIT
"""nrt_execute, on the embedded backend, against ONNX Runtime and OpenVINO."""

import ctypes
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import nrt
from openvino_rival import OpenVino
from timing import alternate, summary
from workloads import TOLERANCE, Reference, Workload, relative_error

ROW = "{:<10} {:>5} {:>7} {:>13} {:>13} {:>5} {:>13} {:>5} {:>5} {:>5} {:>7}"
TITLES = "model,batch,threads,vneuron ms,ORT ms,ratio,OpenVINO ms,ratio,limit,share,error"


def compare(
    workload: Workload, model: nrt.Model, threads: int, rounds: int, run_fmas: Callable[[], int]
) -> float:
    """Prints a row, and returns ONNX Runtime's latency over ours."""
    inputs = workload.inputs(0)
    reference, other = Reference(workload, threads), OpenVino(workload, threads)
    expected, before = reference.run(inputs), model.library.operations()
    errors = {
        "vneuron": relative_error(model.run(inputs), expected),
        "OpenVINO": relative_error(other.run(inputs), expected),
    }
    operations = model.library.operations() - before
    for name, error in errors.items():
        if not error <= TOLERANCE:
            sys.exit(f"{name} has {workload.name} wrong by {error:.1e}, over {TOLERANCE:.0e}")

    contenders = [model.execute, lambda: reference.run(inputs), lambda: other.run(inputs)]
    *times, fma_times = alternate([*contenders, run_fmas], rounds)
    limit = run_fmas() / statistics.median(fma_times) * threads or float("nan")
    ours, *theirs = map(statistics.median, times)
    cells = [workload.name, workload.batch, threads, summary(times[0])]
    for rival, median in zip(times[1:], theirs, strict=True):
        cells += [summary(rival), f"{median / ours:.2f}"]
    cells += [f"{limit / 1e9:.0f}", f"{operations / ours / limit:.0%}", f"{errors['vneuron']:.1e}"]
    print(ROW.format(*cells), flush=True)
    return theirs[0] / ours


def report(
    build: Path, folder: Path, workloads: Iterable[Workload], threads: Sequence[int], rounds: int
) -> None:
    run_fmas = ctypes.CDLL(str(build / "user/tests/bench/libfma-limit.so")).run_fmas
    run_fmas.restype = ctypes.c_long
    print(ROW.format(*TITLES.split(",")))
    ratios = []
    for workload in workloads:
        vneff = workload.compile(build / "bench", folder)
        for count in threads:
            with nrt.loaded(build / "bench", vneff, count) as model:
                ratios.append(compare(workload, model, count, rounds, run_fmas))
        vneff.unlink()
    print(f"geometric mean of the ratios to ORT: {statistics.geometric_mean(ratios):.2f}")
