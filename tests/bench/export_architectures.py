# SPDX-License-Identifier: MIT
"""Leaves each architecture of the sweep in a folder, as model.onnx and inputs.npz."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import architectures

# PyTorch's default exporter fails on these.
ONLY_TRACED = {"t5"}


def export(name: str, folder: Path) -> None:
    model, make_inputs = architectures.build(name)
    inputs = {f"input{number}": tensor for number, tensor in enumerate(make_inputs())}
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        dynamo=name not in ONLY_TRACED,
        external_data=False,
        verbose=False,
    )
    np.savez(folder / "inputs.npz", **{key: tensor.numpy() for key, tensor in inputs.items()})


def main(top: Path) -> None:
    top.mkdir(parents=True, exist_ok=True)
    for name in architectures.NAMES:
        if (top / name).exists():
            continue
        print(f"bench: exporting {name}", file=sys.stderr)
        # The folder appears whole or not at all: its presence means "done".
        with tempfile.TemporaryDirectory(dir=top.parent) as scratch:
            staged = Path(scratch, name)
            staged.mkdir()
            export(name, staged)
            staged.rename(top / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
