# SPDX-License-Identifier: MIT
"""What vneuron costs besides a model's latency: each figure beside its target."""

import ctypes
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import daemon_costs
import model_costs
import nrt
import plugin_costs
import release_costs
from figures import Row, figure
from timing import medians
from workloads import MODELS, TOP, Reference, Workload

ROW = "{:<62} {:>8} {:>7}"


class Loaded:
    """A model that is unloaded when it is dropped, as a session is."""

    def __init__(self, library: nrt.Library, data: bytes) -> None:
        self.library, self.handle = library, ctypes.c_void_p()
        library.call(
            "nrt_load", data, ctypes.c_size_t(len(data)), -1, -1, ctypes.byref(self.handle)
        )

    def __del__(self) -> None:
        self.library.c.nrt_unload(self.handle)


class Costs:
    def __init__(self, prefix: Path, folder: Path, rounds: int) -> None:
        self.prefix, self.folder, self.rounds = prefix, folder, rounds
        self.tool = f"{prefix}/bin/vneuron"

    def chain(self, operator: str, shape: Sequence[int], weights: Sequence[int], n: int) -> Path:
        """Compiles n layers of one operator, each with weights of its own."""
        values = np.random.default_rng(0).normal(size=(n, *weights)) / np.prod(weights[1:]) ** 0.5
        names = [f"x{i}" for i in range(n + 1)]
        options = {"auto_pad": "SAME_UPPER"} if operator == "Conv" else {}
        graph = helper.make_graph(
            [
                helper.make_node(operator, [names[i], f"w{i}"], [names[i + 1]], **options)
                for i in range(n)
            ],
            "chain",
            [helper.make_tensor_value_info(names[0], onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(names[n], onnx.TensorProto.FLOAT, shape)],
            [numpy_helper.from_array(w.astype(np.float32), f"w{i}") for i, w in enumerate(values)],
        )
        source, vneff = self.folder / "chain.onnx", self.folder / f"{operator}-{n}.vneff"
        onnx.save(helper.make_model(graph), source)
        subprocess.check_output([self.tool, "compile", source, "-o", vneff])
        return vneff

    def round_trip(self) -> Iterator[Row]:
        command = [self.tool, "bench", str(self.chain("Add", [1], [1], 1))]
        text = subprocess.check_output(command, env=os.environ | {"VNEURON_THREADS": "1"})
        yield "round trip, one element, in µs", 1e6 / figure(rb"([\d.]+) a second", text), 2

    def crowds(self) -> Iterator[Row]:
        """The models' inputs are small, so that those of many threads still fit in the cache."""

        def cpu_time(vneff: Path, threads: int) -> float:
            crowd = self.prefix.parent / "user/tests/bench/crowd"
            return float(subprocess.check_output([crowd, vneff, str(threads)]))

        for layers in (4, 32):
            vneff = self.chain("MatMul", [16, 128], [128, 128], layers)
            turns = [(cpu_time(vneff, 1), cpu_time(vneff, 256)) for _ in range(min(self.rounds, 9))]
            alone, shared = map(statistics.median, zip(*turns, strict=True))
            yield (
                f"threads, CPU of 256 over one's, on a model of {alone / 1e3:.0f} µs",
                shared / alone,
                1.2,
            )

    def start_up(self, workload: Workload) -> Iterator[Row]:
        vneff = workload.compile(self.prefix, self.folder)
        command, data = workload.compile_command(self.prefix, vneff), vneff.read_bytes()
        with nrt.runtime(self.prefix, 2) as library:
            contenders = [lambda: Reference(workload, 2), lambda: Loaded(library, data)]
            if workload.name == "resnet50":
                contenders.append(lambda: subprocess.check_output(command))
            session, loading, *compiling = medians(contenders, min(self.rounds, 9))
        yield f"load, {workload.name}, over ORT's session creation", loading / session, 0.25
        for seconds in compiling:
            yield f"compile, {workload.name}, over ORT's session creation", seconds / session, 3
        yield f"memory, {workload.name}, MB over weights and activations", self.excess(vneff), 32
        vneff.unlink()

    def excess(self, vneff: Path) -> float:
        planned = figure(
            rb"\((\d+) bytes\)", subprocess.check_output([self.tool, "inspect", vneff])
        )
        command = [self.tool, "bench", str(vneff), "--runs", "1000000", "--verbose"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            try:
                # It speaks once the model is loaded. The peak is counted anew from then on.
                assert process.stderr and process.stderr.readline()
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
                time.sleep(1)
                status = Path(f"/proc/{process.pid}/status").read_bytes()
            finally:
                process.kill()
        kib = figure(rb"VmHWM:\s+(\d+)", status) + figure(rb"HugetlbPages:\s+(\d+)", status)
        return (kib * 1024 - planned) / 1e6

    def growth(self, small: Path, large: Path) -> float:
        with nrt.runtime(self.prefix, 2) as library, ExitStack() as cleanup:
            models = [nrt.Model(library, vneff, cleanup) for vneff in (small, large)]
            short, long = medians([model.execute for model in models], self.rounds)
        return long / short

    def scaling(self) -> Iterator[Row]:
        for name in ("resnet18", "mobilenet", "minilm"):
            pair = [Workload(name, n, 128).compile(self.prefix, self.folder) for n in (1, 10)]
            yield f"batch, {name}, time of 10 over that of 1", self.growth(*pair), 11
        for operator, shape, weights in (
            ("Conv", (1, 64, 56, 56), (64, 64, 3, 3)),
            ("MatMul", (128, 768), (768, 768)),
        ):
            pair = [self.chain(operator, shape, weights, n) for n in (8, 80)]
            yield f"depth, {operator}, time of 80 layers over that of 8", self.growth(*pair), 11

    def compile_scaling(self) -> Iterator[Row]:
        def compiling(count: int) -> Callable[[], object]:
            self.chain("Mul", [8], [8], count)
            source = (self.folder / "chain.onnx").rename(self.folder / f"{count}.onnx")
            return lambda: subprocess.check_output(
                [self.tool, "compile", source, "-o", "/dev/null"]
            )

        short, long = medians([compiling(10_000), compiling(100_000)], min(self.rounds, 9))
        yield "nodes, time to compile 100,000 over that of 10,000", long / short, 15

    def system_calls(self) -> Iterator[Row]:
        """Two lengths of run, so that starting and loading cancel out."""
        # A model that takes longer than its submission, or the queue would never fill.
        vneff, runs = self.chain("MatMul", [16, 64], [64, 64], 1), (1024, 11264)
        script = """for n; do
            strace -f -c -o $n.calls "$0" bench MatMul-1.vneff -n $n --in-flight 512
        done"""
        command = [f"{TOP}/scripts/vm", "--share", ".", "--", "sh", "-ec", script, self.tool]
        environment = os.environ | {"VNEURON_BACKEND": "kernel"}
        subprocess.check_output([*command, *map(str, runs)], cwd=vneff.parent, env=environment)
        total = rb"100\.00 +\S+ +\S+ +(\d+).*total"
        few, many = (figure(total, (self.folder / f"{n}.calls").read_bytes()) for n in runs)
        each = (many - few) / (runs[1] - runs[0])
        yield "system calls, in the guest, for each of 512 in flight", each, 0.01

    def listing(self) -> Iterator[Row]:
        machine = {"VNEURON_PROFILE": "inf1.24xlarge", "VNEURON_STATE_DIR": f"{self.folder}/ls"}
        command, environment = f"{self.prefix}/bin/neuron-ls", os.environ | machine
        (seconds,) = medians(
            [lambda: subprocess.check_output(command, env=environment)], self.rounds
        )
        yield "neuron-ls, on inf1.24xlarge, in ms", seconds * 1e3, 50

    def daemon(self) -> Iterator[Row]:
        small = self.chain("Add", [1], [1], 1)
        with daemon_costs.connected(self.prefix, self.folder) as client:
            ratio = daemon_costs.small_over_health_check(client, small, self.rounds)
            yield "neuron-rtd, one element, over a health check", ratio, 1.5
            ratio = daemon_costs.shared_memory_over_libnrt(
                client, self.prefix, self.folder, 5 * self.rounds
            )
            yield "neuron-rtd, resnet50 in shared memory, over libnrt", ratio, 1.03

    def rows(self) -> Iterator[Row]:
        yield from self.round_trip()
        yield from self.crowds()
        yield from self.listing()
        yield from self.daemon()
        yield from plugin_costs.rows(self.prefix, self.rounds)
        for name in MODELS:
            yield from self.start_up(Workload(name, 1, 128))
        yield from model_costs.rows(self.prefix, self.folder, self.rounds)
        small = self.chain("Add", [1], [1], 1).with_name("chain.onnx")
        yield from release_costs.rows(self.prefix, self.folder, small, self.rounds)
        yield from self.scaling()
        yield from self.compile_scaling()
        yield from self.system_calls()


def report(build: Path, folder: Path, rounds: int) -> None:
    print(ROW.format("measure", "figure", "at most"))
    for title, value, target in Costs(build / "bench", folder, rounds).rows():
        print(ROW.format(title, f"{value:.4g}", target), flush=True)
