# SPDX-License-Identifier: MIT
"""scripts/bench --text: decoders, in turns with llama.cpp and ONNX Runtime."""

import argparse
import contextlib
import ctypes
import mmap
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from text_engines import MAX_TOKENS, Logits, Remote

TOP = Path(__file__).resolve().parents[2]
MODELS = ("smollm2", "gpt2", "llama1b")
# llama.cpp rounds the activations to bytes wherever the weights are integers.
WEIGHTS = {
    "fp16": ["--weights=fp16"],
    "int8": ["--weights=int8", "--precision=int8"],
    "int4": ["--weights=int4", "--precision=int8"],
}
# The files that ONNX Runtime is given, in float32 and at 8 and 4 bits.
FORMS = {
    "smollm2": ("fp32", "nbits8", "int4"),
    "gpt2": ("optimum", "nbits8", "nbits4"),
    "llama1b": ("fp32", "nbits8", "int4"),
}
IDS = np.random.default_rng(0).integers(100, 30000, 512).tolist()
FIRST_PROMPT, POSITION, DECODED, COMPARED = 32, 128, 16, 512
# Python has this text wherever it is installed.
TEXT_TOPICS = ("execmodel", "objects")
SPARE_BYTES = 64e6


def fetch(model: str, form: str) -> Path:
    folder = subprocess.check_output([TOP / "scripts/fetch-models", f"{model}-{form}"], text=True)
    return Path(folder.strip())


@dataclass(frozen=True)
class Compiled:
    path: Path
    weights: float
    cache: float


@contextlib.contextmanager
def compiled(onnx: Path, *options: str, room: int = MAX_TOKENS) -> Iterator[Compiled]:
    import vneuron

    tool = vneuron.PREFIX / "bin/vneuron"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        path = Path(folder, "decoder.vneff")
        command = [str(tool), "compile", str(onnx), f"--max-tokens={room}", f"--output={path}"]
        subprocess.run([*command, *options], check=True)
        listing = subprocess.check_output([tool, "inspect", path], text=True)
        sizes = re.findall(r"(?:weights|state) ([\d.]+) (.)iB", listing)[:2]
        yield Compiled(path, *(float(x) * 1024 ** " KMG".index(unit) for x, unit in sizes))


class Memory:
    """Of a size that no cache holds, and read in whichever way is the fastest."""

    SIZE = 1 << 30

    def __init__(self, build: Path) -> None:
        self.read = ctypes.CDLL(str(build / "user/tests/bench/libbandwidth.so")).read_streams
        self.read.argtypes = [ctypes.c_void_p, *[ctypes.c_size_t] * 3]
        self.pages = mmap.mmap(-1, self.SIZE, mmap.MAP_PRIVATE)
        self.pages.madvise(mmap.MADV_HUGEPAGE)
        self.bytes = np.frombuffer(self.pages, np.uint8)
        self.bytes.fill(1)

    def bandwidth(self, threads: int) -> float:
        size, times = self.SIZE // threads // 4096 * 4096, []
        with ThreadPoolExecutor(threads) as pool:
            for streams, lead in ((1, 0), (1, 2048), (2, 0), (4, 0), (4, 1024)):
                start = time.perf_counter()
                places = (self.bytes.ctypes.data + i * size for i in range(threads))
                for job in [pool.submit(self.read, at, size, streams, lead) for at in places]:
                    job.result()
                times.append(time.perf_counter() - start)
        return size * threads / min(times)


@contextlib.contextmanager
def engines(paths: Sequence[Path], threads: int) -> Iterator[list[Remote]]:
    with contextlib.ExitStack() as cleanup:
        yield [
            cleanup.enter_context(contextlib.closing(Remote(path, threads, IDS[:FIRST_PROMPT])))
            for path in paths
        ]


def in_turns(contenders: Sequence[Remote], rounds: int, *request: object) -> list[float]:
    times = [[each.ask(*request) for each in contenders] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def first_token_ratio(pair: Sequence[Path], threads: int) -> float:
    """From new processes. The files are in the page cache."""

    def time_of(path: Path) -> float:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
        with engines([path], threads) as (engine,):
            return engine.first_token

    return statistics.median(time_of(pair[0]) / time_of(pair[1]) for _ in range(3))


def divergence(reference: Logits, other: Logits) -> float:
    """Kullback and Leibler's, as a mean over the positions."""
    logs = [x.astype(np.float64) for x in (reference, other)]
    p, q = (x - np.logaddexp.reduce(x, axis=1, keepdims=True) for x in logs)
    return float((np.exp(p) * (p - q)).sum(axis=1).mean())


def print_row(*cells: object) -> None:
    texts = (
        f"{x:.{0 if x >= 100 else 1 if x >= 10 else 2}f}" if isinstance(x, float) else str(x)
        for x in cells
    )
    print("|", " | ".join(texts), "|", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


@dataclass
class Benchmark:
    models: Sequence[str]
    thread_counts: Sequence[int]
    rounds: int
    memory: Memory

    def float32(self, model: str) -> Path:
        return fetch(model, FORMS[model][0]) / "model.onnx"

    def rates(self, pair: Sequence[Remote], threads: int) -> tuple[list[float], list[float], float]:
        """Tokens a second, in reading a prompt and in decoding; and the memory's bytes a second."""
        reading = in_turns(pair, max(1, self.rounds // 3), "read", IDS)
        turns = [
            [*in_turns(pair, 1, "decode", POSITION, DECODED), self.memory.bandwidth(threads)]
            for _ in range(self.rounds)
        ]
        *decoding, bandwidth = map(statistics.median, zip(*turns, strict=True))
        return [len(IDS) / x for x in reading], [1 / x for x in decoding], bandwidth

    def against_llama_cpp(self) -> None:
        print_heading(
            *("Model", "Weights", "Threads", "Decoding", "llama.cpp", "Ratio", "Memory, GB/s"),
            *("Share", "Prompt", "llama.cpp", "Ratio", "First token", "Peak memory"),
        )
        ratios = []
        for model, weights in [(m, x) for m in self.models for x in WEIGHTS]:
            theirs = fetch(model, "gguf") / f"{weights}.gguf"
            with compiled(self.float32(model), *WEIGHTS[weights]) as ours:
                for threads in self.thread_counts:
                    with engines([ours.path, theirs], threads) as pair:
                        reading, decoding, bandwidth = self.rates(pair, threads)
                        peak = pair[0].ask("peak_memory")
                    moved = ours.weights + ours.cache * (POSITION + DECODED / 2) / MAX_TOKENS
                    ratios.append(decoding[0] / decoding[1])
                    print_row(
                        *(model, weights, threads, *decoding, ratios[-1], bandwidth / 1e9),
                        *(
                            f"{moved * decoding[0] / bandwidth:.0%}",
                            *reading,
                            reading[0] / reading[1],
                        ),
                        first_token_ratio([ours.path, theirs], threads),
                        peak / (1.1 * ours.weights + ours.cache + SPARE_BYTES),
                    )
        print(
            f"\ngeometric mean of the ratios in decoding: {statistics.geometric_mean(ratios):.2f}"
        )

    def against_onnx_runtime(self) -> None:
        print_heading(
            *("Model", "File", "Threads", "Decoding", "ONNX Runtime", "Ratio"),
            *("Prompt", "ONNX Runtime", "Ratio"),
        )
        for model, form in [(m, x) for m in self.models for x in FORMS[m]]:
            onnx = fetch(model, form) / "model.onnx"
            with compiled(onnx) as ours:
                for threads in self.thread_counts:
                    with engines([ours.path, onnx], threads) as pair:
                        reading, decoding, _ = self.rates(pair, threads)
                    print_row(
                        *(model, form, threads, *decoding, decoding[0] / decoding[1]),
                        *(*reading, reading[0] / reading[1]),
                    )

    def accuracy(self) -> None:
        from pydoc_data.topics import topics

        from transformers import AutoTokenizer

        def logits_of(path: Path) -> Logits:
            with engines([path], max(self.thread_counts)) as (engine,):
                logits: Logits = engine.ask("logits", ids)
                return logits

        print_heading("Model", "Weights", "Peer", "Divergence", "The peer's", "Ratio")
        for model in [m for m in self.models if m != "llama1b"]:
            tokenizer = AutoTokenizer.from_pretrained(fetch(model, "checkpoint"))
            words = " ".join(topics[name] for name in TEXT_TOPICS).split()
            ids = tokenizer.encode(" ".join(words))[:COMPARED]
            reference = logits_of(self.float32(model))
            cases = [
                (
                    name,
                    "llama.cpp",
                    self.float32(model),
                    options,
                    fetch(model, "gguf") / f"{name}.gguf",
                )
                for name, options in WEIGHTS.items()
            ]
            for form in FORMS[model][1:]:
                onnx = fetch(model, form) / "model.onnx"
                cases.append((form, "ONNX Runtime", onnx, [], onnx))
            for name, peer, onnx, options, theirs in cases:
                with compiled(onnx, *options) as ours:
                    own, other = (divergence(reference, logits_of(x)) for x in (ours.path, theirs))
                print_row(model, name, peer, f"{own:.2g}", f"{other:.2g}", own / other)

    def room(self) -> None:
        print_heading("Weights", "Threads", "A token at 64 with room for 4,096, over 128")
        for weights, options in WEIGHTS.items():
            onnx = fetch("smollm2", "optimum") / "model.onnx"
            with (
                compiled(onnx, *options, room=4096) as roomy,
                compiled(onnx, *options, room=128) as tight,
            ):
                for threads in self.thread_counts:
                    with engines([roomy.path, tight.path], threads) as pair:
                        in_turns(pair, 1, "read", IDS[:64])
                        times = in_turns(pair, 3 * self.rounds, "decode", 64, 8)
                    print_row(weights, threads, times[0] / times[1])


PARTS = {
    "llama.cpp": Benchmark.against_llama_cpp,
    "onnxruntime": Benchmark.against_onnx_runtime,
    "accuracy": Benchmark.accuracy,
    "room": Benchmark.room,
}


def main() -> None:
    import llama_cpp

    parser = argparse.ArgumentParser(prog="scripts/bench --text")
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=int, default=9, metavar="N")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"unknown model '{min(unknown)}'; choose from {', '.join(MODELS)}")
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    print(*re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1])
    print(
        f"llama-cpp-python {llama_cpp.__version__}:", llama_cpp.llama_print_system_info().decode()
    )
    memory = Memory(arguments.build.resolve())
    benchmark = Benchmark(arguments.models or MODELS, arguments.threads, arguments.rounds, memory)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(VNEURON_BACKEND="embedded", VNEURON_STATE_DIR=f"{scratch}/state")
        for part in arguments.parts:
            PARTS[part](benchmark)


if __name__ == "__main__":
    main()
