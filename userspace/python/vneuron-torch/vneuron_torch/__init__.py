# SPDX-License-Identifier: MIT
"""The code behind torch_neuronx and torch_neuron. Import those, or this for export_decoder().

`import torch` imports this file, so it must stay light and never fail.
"""

import importlib.metadata
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


def autoload() -> None:
    """Adds the device, and lets `import torch.neuron` work. That comes last, after any of AWS's."""
    from . import native

    sys.modules["torch"].__path__.append(str(FOLDER / "in_torch"))
    native.register()


def refuse_to_shadow() -> None:
    """Ours are single files, so that installing them overwrites nothing in AWS's folders."""
    for name in ("torch_neuronx", "torch_neuron"):
        specs = (PathFinder.find_spec(name, [entry]) for entry in sys.path)
        places = [Path(x.origin).parent for x in specs if x and x.origin and x.parent == name]
        places += [
            Path(str(x.locate_file(""))) for x in importlib.metadata.distributions(name=name)
        ]
        if places:
            raise ImportError(
                f"AWS's {name.replace('_', '-')} is installed in {places[0]}, and vneuron-torch "
                "will not stand in for it; uninstall one of them, or use another environment"
            )


def export_decoder(model: Any, path: str | os.PathLike[str]) -> None:
    """Writes the ONNX file that vneuron.Decoder takes, with its weights in a file beside it.

    `model` is one of transformers' causal language models, or the Hub name or the folder of one.
    """
    from . import decoder

    decoder.export(model, Path(path))
