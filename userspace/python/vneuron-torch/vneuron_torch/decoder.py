# SPDX-License-Identifier: MIT
"""From one of transformers' language models to an ONNX file whose cache goes in and out."""

import os
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from .export import OPSET, ExportError, lock, root_cause, silence

# The exporter takes a size of 0 or 1, or two that are equal, for a rule.
PAST, TOKENS = 5, 3


class WithCache(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, positions: torch.Tensor, past: list[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        # Given the configuration, it would drop what leaves a sliding window.
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(ids, position_ids=positions, past_key_values=cache, use_cache=True)[0]
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def program_of(model: Any) -> Any:
    ids, positions = torch.arange(TOKENS)[None], torch.arange(PAST, PAST + TOKENS)[None]
    _, *past = WithCache(model)(torch.arange(PAST)[None], torch.arange(PAST)[None], [])
    names = [f"{layer}.{part}" for layer in range(len(past) // 2) for part in ("key", "value")]
    return torch.onnx.export(
        WithCache(model).eval(),
        (ids, positions, [part.contiguous() for part in past]),
        input_names=["input_ids", "position_ids", *(f"past_key_values.{x}" for x in names)],
        output_names=["logits", *(f"present.{x}" for x in names)],
        dynamic_shapes=({1: "tokens"}, {1: "tokens"}, [{2: "past"}] * len(past)),
        opset_version=OPSET,
        verbose=False,
    )


def export(model: Any, path: Path) -> None:
    if isinstance(model, str | os.PathLike):
        model = transformers.AutoModelForCausalLM.from_pretrained(model, dtype="auto")
    modes = {module: module.training for module in model.modules()}
    # Before the long part, in case it cannot be written.
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        try:
            with lock, silence(), torch.no_grad():
                program = program_of(model.eval())
        except Exception as error:
            raise ExportError(f"PyTorch cannot export it: {root_cause(error)}") from error
        finally:
            for module, mode in modes.items():
                module.training = mode
        program.save(Path(staging, path.name), external_data=True)
        # The model comes last, so that one which is there has its weights.
        path.unlink(missing_ok=True)
        for file in sorted(Path(staging).iterdir(), reverse=True):
            file.replace(path.with_name(file.name))
