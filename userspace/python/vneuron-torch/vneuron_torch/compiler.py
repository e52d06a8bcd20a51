# SPDX-License-Identifier: MIT
"""From a Graph to a Program for the device: found in the cache, or else exported and compiled."""

import contextlib
import ctypes
import dataclasses
import hashlib
import importlib.metadata
import json
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import torch

from vneuron import CompileError
from vneuron._cache import Cache
from vneuron._compiler import digest, stamp
from vneuron._constants import Constants
from vneuron._files import memory_file
from vneuron._process import COMMAND, OutputError, vneuron

from . import export
from .compiled import Program, state_port
from .graph import Graph
from .progress import Progress


def bytes_of(tensor: torch.Tensor) -> memoryview:
    """Of one that is contiguous, and for as long as it lives."""
    return memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())).cast("B")


def fingerprint(graph: Graph) -> str:
    """Of all that decides what it computes, and of the tools that compile it."""
    tools = [stamp(COMMAND), stamp(Path(export.__file__)), torch.__version__]
    tools.append(importlib.metadata.version("onnxscript"))
    steps = [dataclasses.replace(step, place="") for step in graph.steps]
    total = hashlib.sha256(repr((tools, graph.inputs, graph.outputs, steps, graph.types)).encode())
    for tensor in graph.constants.values():
        packed = tensor.contiguous()
        total.update(bytes_of(packed))
    return total.hexdigest()


@dataclass
class Compiler:
    name: str  # which the tools show
    precision: str
    progress: Progress
    workdir: Path | None = None
    cores: int = 1

    def program(
        self,
        graph: Graph,
        states: Sequence[tuple[int, int]] = (),
        *,
        lends: bool = False,
        lender: Program | None = None,
    ) -> Program:
        """Each state is a value that the graph may read, and the one that takes its place."""
        old, new = [pair[0] for pair in states], [pair[1] for pair in states]
        inputs = [number for number in graph.inputs if number not in old]
        outputs = [number for number in graph.outputs if number not in new]
        graph = dataclasses.replace(graph, inputs=inputs + old, outputs=outputs + new)
        options = [f"--precision={self.precision}", *["--lend"] * lends]
        options += [f"--cores={self.cores}"] * (self.cores > 1)
        options += ["--state=state*=new_state*"] * bool(states)
        key = digest(fingerprint(graph), self.name, options, len(states), lender and lender.key)
        cache = Cache()
        with cache.turn(key):
            try:
                file = cache.open(f"{key}.vneff")
            except OSError:
                file = self.compile(graph, len(states), options, lender, cache)
                cache.add(f"{key}.vneff", file)
        ports = [[(number, graph.types[number]) for number in side] for side in (inputs, outputs)]
        return Program(file, ports[0], ports[1], borrows=lender is not None, key=key)

    def compile(
        self, graph: Graph, states: int, options: list[str], lender: Program | None, cache: Cache
    ) -> BinaryIO:
        names = [state_port(index) for index in range(states)]
        inputs = [f"input{i}" for i in range(len(graph.inputs) - states)] + names
        outputs = [f"output{i}" for i in range(len(graph.outputs) - states)]
        outputs += [f"new_{name}" for name in names]
        # Or the compiler would take a size of 0 for an open one.
        shapes = zip(inputs, (graph.types[number].shape for number in graph.inputs), strict=True)
        options = options + [f"--shape={n}={'x'.join(map(str, s))}" for n, s in shapes if 0 in s]
        with tempfile.TemporaryDirectory(prefix="vneuron-torch-", dir=self.workdir) as folder:
            path = Path(folder, f"{self.name}.onnx")
            self.progress.activity = "exporting"
            export.export(graph, inputs, outputs, path)
            self.progress.activity = "compiling"
            with contextlib.suppress(OSError, OutputError):
                return run_compiler(path, options, lender, cache.new_file())
            return run_compiler(path, options, lender, memory_file())

    def check(self, graph: Graph) -> None:
        """Raises what compiling it would."""
        self.compile(graph, 0, [f"--precision={self.precision}"], None, Cache()).close()


def check_notes(notes: Collection[str]) -> None:
    """A program would repeat its random numbers in each call, whatever PyTorch's seed."""
    if "random" in notes:
        raise CompileError("it draws random numbers")


def run_compiler(
    path: Path, options: list[str], lender: Program | None, file: BinaryIO
) -> BinaryIO:
    options, files = [*options, f"--output=/dev/fd/{file.fileno()}"], [file]
    if lender:
        options.append(f"--borrow=/dev/fd/{lender.file.fileno()}")
        files.append(lender.file)
    try:
        report = vneuron("compile", path, *options, constants=Constants({}), files=files)
        check_notes(json.loads(report).get("notes", {}))
    except BaseException:
        file.close()
        raise
    return file
