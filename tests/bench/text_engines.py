# SPDX-License-Identifier: MIT
"""The engines that generate text, each in a process of its own, and all with the same calls."""

import ctypes
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]
MAX_TOKENS = 1024


class Engine(Protocol):
    def step(self, ids: Sequence[int]) -> Logits: ...

    def reset(self, keep: int) -> None: ...


def vneuron_engine(path: Path, threads: int) -> Engine:
    import vneuron

    return vneuron.Decoder(path)


class LlamaCpp:
    """With its defaults, but for the threads and the size of the cache."""

    def __init__(self, path: Path, threads: int) -> None:
        import llama_cpp as api

        self.api, self.length = api, 0
        self.silence = api.llama_log_callback(lambda *_: None)
        api.llama_log_set(self.silence, None)
        api.llama_backend_init()
        model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = MAX_TOKENS, threads, threads
        self.context = api.llama_init_from_model(model, settings)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def step(self, ids: Sequence[int]) -> Logits:
        tokens = (ctypes.c_int32 * len(ids))(*ids)
        if self.api.llama_decode(self.context, self.api.llama_batch_get_one(tokens, len(ids))):
            raise RuntimeError("llama.cpp cannot decode")
        logits = self.api.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (self.vocabulary,)).copy()

    def reset(self, keep: int) -> None:
        self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, keep, -1)


class OnnxRuntime:
    """The cache stays in its own tensors. GroupQueryAttention renews them in place."""

    HEAD_WIDTH = 64

    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        self.value_of = onnxruntime.OrtValue.ortvalue_from_numpy
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = {port.name: port for port in self.session.get_inputs()}
        self.in_place, self.length = "position_ids" not in self.inputs, 0
        room = MAX_TOKENS if self.in_place else 0
        self.cache = {
            name: self.value_of(np.zeros((1, port.shape[1], room, self.HEAD_WIDTH), np.float32))
            for name, port in self.inputs.items()
            if name.startswith("past")
        }
        self.binding = self.session.io_binding()
        self.binding.bind_output("logits")
        self.bind_cache()

    def bind_cache(self) -> None:
        for name, value in self.cache.items():
            self.binding.bind_ortvalue_input(name, value)
            present = name.replace("past_key_values", "present")
            if self.in_place:
                self.binding.bind_ortvalue_output(present, value)
            else:
                self.binding.bind_output(present)

    def step(self, ids: Sequence[int]) -> Logits:
        start, self.length = self.length, self.length + len(ids)
        self.binding.bind_cpu_input("input_ids", np.array([ids], np.int64))
        self.binding.bind_cpu_input("attention_mask", np.ones((1, self.length), np.int64))
        if not self.in_place:
            self.binding.bind_cpu_input("position_ids", np.arange(start, self.length)[None])
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)
        logits, *presents = self.binding.get_outputs()
        if not self.in_place:
            self.cache = dict(zip(self.cache, presents, strict=True))
            self.bind_cache()
        return np.array(logits.numpy()[0, -1])

    def reset(self, keep: int) -> None:
        self.length = keep
        if not self.in_place:
            kept = {name: value.numpy()[:, :, :keep].copy() for name, value in self.cache.items()}
            self.cache = {name: self.value_of(array) for name, array in kept.items()}
            self.bind_cache()


ENGINES: dict[str, tuple[str, Callable[[Path, int], Engine]]] = {
    ".vneff": ("vneuron", vneuron_engine),
    ".gguf": ("llama_cpp", LlamaCpp),
    ".onnx": ("onnxruntime", OnnxRuntime),
}


class Trials:
    """What can be asked of an engine. The times are in seconds."""

    def __init__(self, path: Path, threads: int, prompt: Sequence[int]) -> None:
        module, make = ENGINES[path.suffix]
        __import__(module)
        start = time.perf_counter()
        self.engine = make(path, threads)
        self.engine.step(prompt)
        self.started = time.perf_counter() - start

    def first_token(self) -> float:
        return self.started

    def read(self, ids: Sequence[int]) -> float:
        self.engine.reset(0)
        start = time.perf_counter()
        self.engine.step(ids)
        return time.perf_counter() - start

    def decode(self, position: int, count: int) -> float:
        """For each token, after the first `position` of those that it has read."""
        self.engine.reset(position)
        token, start = 100, time.perf_counter()
        for _ in range(count):
            token = int(self.engine.step([token]).argmax())
        return (time.perf_counter() - start) / count

    def logits(self, ids: Sequence[int]) -> Logits:
        self.engine.reset(0)
        return np.stack([self.engine.step([token]) for token in ids])

    def peak_memory(self) -> int:
        status = Path("/proc/self/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def serve(connection: Connection, path: Path, threads: int, prompt: Sequence[int]) -> None:
    os.environ.update(VNEURON_THREADS=str(threads), ORT_DISABLE_TELEMETRY="1")
    trials = Trials(path, threads, prompt)
    while request := connection.recv():
        connection.send(getattr(trials, request[0])(*request[1:]))


class Remote:
    """Trials in another process. Its file's suffix chooses the engine."""

    # For the threads of the one before to stop spinning.
    PAUSE = 0.05

    def __init__(self, path: Path, threads: int, prompt: Sequence[int]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, far_end = context.Pipe()
        self.process = context.Process(
            target=serve, args=(far_end, path, threads, prompt), daemon=True
        )
        self.process.start()
        far_end.close()
        self.first_token: float = self.ask("first_token")

    def ask(self, *request: object) -> Any:
        time.sleep(self.PAUSE)
        self.connection.send(request)
        return self.connection.recv()

    def close(self) -> None:
        self.connection.send(None)
        self.process.join()
