# SPDX-License-Identifier: MIT
"""The real models: their inputs, compiling them, and ONNX Runtime as the reference."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Padding, Tokenizer, Truncation

from nrt import Array

TOP = Path(__file__).resolve().parents[2]
MODELS = ("resnet50", "resnet18", "mobilenet", "minilm", "distilbert", "vit")
# The largest error allowed, as a share of the largest output value.
TOLERANCE = 1e-4

SENTENCES = (
    "I love you.",
    "The driver maps two rings into every process that opens it.",
    "Rain again; the 7:45 to Zürich was late, unsurprisingly, and nobody on board could say why.",
    "No.",
    "A dull plot, wooden acting and an ending that takes forever.",
    "Where is the nearest bakery?",
    "It was the best meal that we had all year!",
)


def fetch(name: str) -> Path:
    output = subprocess.check_output([TOP / "scripts/fetch-models", name], text=True)
    return Path(output.strip())


class Workload:
    """A model at one shape. Only the text models have a number of tokens."""

    def __init__(self, name: str, batch: int, tokens: int) -> None:
        self.name, self.batch, self.tokens = name, batch, tokens
        self.folder = fetch(name)
        self.family = name.partition("-")[0]
        self.is_text = (self.folder / "tokenizer.json").exists()

    def encode(self, sentences: Sequence[str]) -> dict[str, Array]:
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.truncation = Truncation(max_length=self.tokens)
        tokenizer.padding = Padding(length=self.tokens)
        rows = list(map(tokenizer.compile().encode, sentences))
        fields = {"input_ids": "ids", "attention_mask": "attention_mask"}
        if self.name.startswith("minilm"):
            fields["token_type_ids"] = "type_ids"
        return {
            name: np.array([getattr(row, field) for row in rows], np.int64)
            for name, field in fields.items()
        }

    def inputs(self, seed: int) -> dict[str, Array]:
        if self.is_text:
            return self.encode([SENTENCES[(seed + i) % len(SENTENCES)] for i in range(self.batch)])
        if self.family == "whisper":
            return {
                "input_features": np.random.default_rng(seed)
                .normal(size=(1, 80, 3000))
                .astype(np.float32)
            }
        # Patches of colour under noise: unlike noise alone, these give logits that differ.
        random = np.random.default_rng(seed)
        patches = random.normal(size=(self.batch, 3, 7, 7)).repeat(32, 2).repeat(32, 3)
        images = (patches + random.normal(scale=0.3, size=patches.shape)).astype(np.float32)
        return {"pixel_values" if self.family in ("resnet50", "vit") else "x": images}

    def compile_command(self, prefix: Path, vneff: Path) -> list[str]:
        command = [
            f"{prefix}/bin/vneuron",
            "compile",
            f"{self.folder}/model.onnx",
            "-o",
            str(vneff),
        ]
        for name, array in self.inputs(0).items():
            command += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
        return command

    def compile(self, prefix: Path, folder: Path, *options: str) -> Path:
        vneff = folder / f"{self.name}-{self.batch}{''.join(options)}.vneff"
        command = [*self.compile_command(prefix, vneff), *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return vneff


class Exported(Workload):
    """A model that lies beside its inputs."""

    def __init__(self, folder: Path) -> None:
        self.name, self.batch, self.folder = folder.name, 1, folder

    def inputs(self, seed: int) -> dict[str, Array]:
        return dict(np.load(self.folder / "inputs.npz"))


class Reference:
    """ONNX Runtime on the CPU, fully optimised."""

    def __init__(self, workload: Workload, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        # Its workers still spin between operators, which it needs for its best speed, but
        # they stop when a run ends, and so take no CPU from whatever is timed next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(
            workload.folder / "model.onnx", options, providers=["CPUExecutionProvider"]
        )
        self.names = [output.name for output in self.session.get_outputs()]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return dict(zip(self.names, self.session.run(self.names, inputs), strict=True))


def relative_error(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    """The worst output's largest error over its largest value. NaN if any value is."""
    shapes = [{name: array.shape for name, array in side.items()} for side in (actual, expected)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"the outputs are {shapes[0]}, and should be {shapes[1]}")
    errors = [np.abs(actual[name] - x).max() / np.abs(x).max() for name, x in expected.items()]
    return float(np.max(errors))
