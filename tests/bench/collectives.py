# SPDX-License-Identifier: MIT
"""scripts/bench --collectives: float32 sums, in turns with Open MPI and PyTorch's Gloo."""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
SIZES = [4 * 16**power for power in range(7)]


@dataclass(frozen=True)
class Layout:
    ranks: int
    nodes: int

    def runs(self, size: int) -> int:
        """For about a tenth of a second."""
        overhead = 20_000 if self.nodes > 1 else 2_000 if self.ranks > 2 else 500
        return max(3, 200_000_000 // self.ranks // (size + overhead * self.ranks))


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def await_all(processes: Sequence[subprocess.Popen[str]]) -> str:
    outputs = [process.communicate()[0] for process in processes]
    if any(process.returncode for process in processes):
        sys.exit("a rank has failed")
    return outputs[0]


@dataclass
class Benchmark:
    nccom_test: Path
    mpi_sums: Path
    scratch: Path
    rounds: int

    def start(self, layout: Layout, *words: object) -> list[subprocess.Popen[str]]:
        """A node is a virtual machine of its own."""
        command = [self.nccom_test, "-r", layout.ranks, "-N", layout.nodes, "-d", "fp32", *words]
        settings = {"NEURON_RT_ROOT_COMM_ID": free_address(), "VNEURON_BACKEND": "embedded"}
        settings |= {"VNEURON_PROFILE": "inf1.24xlarge" if layout.ranks > 32 else "trn1.32xlarge"}
        return [
            subprocess.Popen(
                [*map(str, command), f"--node-rank={node}"],
                env=os.environ | settings | {"VNEURON_STATE_DIR": f"{self.scratch}/{node}"},
                stdout=subprocess.PIPE,
                text=True,
            )
            for node in range(layout.nodes)
        ]

    def time(self, layout: Layout, runs: int, *words: object) -> float:
        report = self.scratch / "report.json"
        options = ("-n", runs, "-w", runs // 4 + 1, "--report-to-json-file", report)
        await_all(self.start(layout, *options, *words))
        return float(json.loads(report.read_text())["results"][0]["time:avg(us)"])

    def ours(self, layout: Layout, size: int) -> float:
        return self.time(layout, layout.runs(size), "-b", size, "-e", size, "--check", "allr")

    def open_mpi(self, layout: Layout, size: int) -> float:
        command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(layout.ranks)]
        settings = {"btl": "self,tcp" if layout.nodes > 1 else "self,vader", "pml": "ob1"}
        settings |= {"btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo"}
        settings["mpi_yield_when_idle"] = str(int(layout.ranks > len(os.sched_getaffinity(0))))
        command += [word for setting in settings.items() for word in ("--mca", *setting)]
        command += [str(word) for word in (self.mpi_sums, size, layout.runs(size))]
        return float(subprocess.check_output(command))

    def gloo(self, layout: Layout) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, "--gloo", f"{folder}/store", str(layout.ranks)]
            settings = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            ranks = [
                subprocess.Popen(
                    [*command, str(i)], env=settings, stdout=subprocess.PIPE, text=True
                )
                for i in range(layout.ranks)
            ]
            return [float(x) for x in await_all(ranks).split()[-len(SIZES) :]]

    def compare(self, layout: Layout) -> None:
        ratios = []
        for size, gloo in zip(SIZES, self.gloo(layout), strict=True):
            turns = [
                (self.ours(layout, size), self.open_mpi(layout, size)) for _ in range(self.rounds)
            ]
            times = [*map(statistics.median, zip(*turns, strict=True)), gloo]
            ratios.append(min(times[1:]) / times[0])
            cells = (layout.ranks, layout.nodes, size, *(f"{x:.2f}" for x in (*times, ratios[-1])))
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        print(f"| | | geometric mean | | | | {statistics.geometric_mean(ratios):.2f} |")

    def scaling(self) -> None:
        turns = [[self.time(Layout(n, 1), 1000, "barrier") for n in (8, 64)] for _ in range(5)]
        few, many = map(statistics.median, zip(*turns, strict=True))
        print(f"\na barrier of 8 ranks, {few:.1f} µs; of 64, {many:.1f} µs; ratio {many / few:.1f}")

        size = 4 << 20
        (launcher,) = self.start(Layout(64, 1), "-b", size, "-e", size, "-w", 10**6, "allr")
        time.sleep(10)
        ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in ranks)
        launcher.kill()
        launcher.communicate()
        peak = max(map(int, re.findall(r"VmHWM:\s*(\d+)", status))) * 1024
        print(f"a rank's peak memory beyond its tensors, at 64: {(peak - 2 * size) / 1e6:.1f} MB")


def compare_pipeline(vneuron: Path, scratch: Path, rounds: int) -> None:
    folder = subprocess.check_output([TOP / "scripts/fetch-models", "resnet50"], text=True).strip()
    settings = {"VNEURON_BACKEND": "embedded", "VNEURON_STATE_DIR": f"{scratch}/pipeline"}

    def rate(cores: int) -> float:
        command = [str(vneuron), "bench", f"{folder}/model.onnx", "--shape=1x3x224x224"]
        command += [f"--cores={cores}", "--runs=60", "--in-flight=8"]
        output = subprocess.check_output(
            command, env=os.environ | settings | {"VNEURON_THREADS": "2"}, text=True
        )
        return float(re.findall(r"([\d.]+) a second", output)[0])

    ratio = statistics.median(rate(2) / rate(1) for _ in range(rounds))
    print(f"throughput of ResNet-50 on two cores over one, with two threads: {ratio:.2f}")


def be_gloo_rank(store: str, ranks: int, rank: int) -> None:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=ranks)
    for size in SIZES:
        data, runs = torch.zeros(size // 4), 3 if size > 1 << 20 else 20
        dist.all_reduce(data)
        dist.barrier()
        start = time.perf_counter()
        for _ in range(runs):
            dist.all_reduce(data)
        print((time.perf_counter() - start) / runs * 1e6)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --collectives")
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--programs", type=Path, nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--gloo", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.gloo:
        be_gloo_rank(arguments.gloo[0], int(arguments.gloo[1]), int(arguments.gloo[2]))
        return
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(*re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1])
    print("\n| Ranks | Nodes | Bytes | vneuron, µs | Open MPI, µs | Gloo, µs | Ratio |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        nccom_test, mpi_sums = arguments.programs
        benchmark = Benchmark(nccom_test, mpi_sums, Path(scratch), arguments.rounds)
        for layout in (Layout(2, 1), Layout(8, 1), Layout(4, 4)):
            benchmark.compare(layout)
        benchmark.scaling()
        compare_pipeline(nccom_test.with_name("vneuron"), Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
