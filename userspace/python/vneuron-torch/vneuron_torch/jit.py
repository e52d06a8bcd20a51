# SPDX-License-Identifier: MIT
"""torch.jit.save and torch.jit.load, for traced models as well as for TorchScript."""

import contextlib
import os
import zipfile
from collections.abc import MutableMapping
from typing import IO, Any

import torch
from torch.jit import _script, _serialization, _trace

from . import archive
from .controls import traced_in
from .module import NeuronModule, misuse
from .parallel import DataParallel

# How TorchScript spells the class or the operator that holds a NEFF.
AWS_MARKS = (b"torch.classes.neuron.", b"ops.neuron.")
# PyTorch 2.16 has dropped these from torch.jit, and keeps their code.
DROPPED = {"trace": _trace, "trace_module": _trace, "script": _script}


def save(m: Any, f: Any, _extra_files: Any = None) -> None:
    if isinstance(m, NeuronModule):
        m.save(f, _extra_files)
    elif isinstance(m, DataParallel):
        raise TypeError(
            "a DataParallel cannot be saved; save its .module, and wrap that on loading"
        )
    elif isinstance(m, torch.nn.Module) and traced_in(m):
        raise misuse({})
    else:
        _serialization.save(m, f, _extra_files)


def is_from_aws(file: IO[bytes]) -> bool:
    position = file.tell()
    try:
        with zipfile.ZipFile(file) as script:
            code = (script.read(name) for name in script.namelist() if name.endswith(".py"))
            return any(mark in text for text in code for mark in AWS_MARKS)
    except zipfile.BadZipFile:
        return False
    finally:
        file.seek(position)


def load_traced(file: IO[bytes], extra_files: MutableMapping[str, Any]) -> NeuronModule:
    with archive.damage_named(file):
        model = NeuronModule(archive.load(file, extra_files))
    if model.settings.async_load and not model.settings.lazy_load:
        model.placement.load_in_background()
    elif not model.settings.lazy_load:
        model.placement.load()
    return model


def load(
    f: Any, map_location: Any = None, _extra_files: Any = None, *args: Any, **kwargs: Any
) -> Any:
    with contextlib.ExitStack() as cleanup:
        file = f
        if isinstance(f, str | os.PathLike):
            # PyTorch has its own words for what is not there.
            file = cleanup.enter_context(open(f, "rb")) if os.path.isfile(f) else None
        if file and archive.is_ours(file):
            return load_traced(file, _extra_files or {})
        if file and is_from_aws(file):
            raise RuntimeError(
                f"{getattr(file, 'name', 'the model')} holds a NEFF from AWS's compiler, which "
                "only their hardware can run; trace the model again here, and save that"
            )
    return _serialization.load(f, map_location, _extra_files, *args, **kwargs)


def install() -> None:
    torch.jit.save, torch.jit.load = save, load
    for name, module in DROPPED.items():
        if name not in vars(torch.jit):
            setattr(torch.jit, name, getattr(module, name))
