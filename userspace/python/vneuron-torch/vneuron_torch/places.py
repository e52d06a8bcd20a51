# SPDX-License-Identifier: MIT
"""Where in the user's model a trace is, and warnings that point there."""

import sys
import warnings
from pathlib import Path
from types import FrameType

import torch

NOT_THE_MODEL = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/")
FROZEN = (
    "The model turns a tensor into a Python value, which the trace freezes: "
    "the traced model may be wrong for other inputs."
)
KEPT = (
    "The model changes a tensor that it keeps. Each call of the traced model does as this one, "
    "and keeps nothing, unless input_output_aliases makes that tensor state."
)


def place_in_model() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(NOT_THE_MODEL):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "?:0"


class Warner:
    """Says each thing once for a line, however often the model comes by."""

    def __init__(self) -> None:
        self.said: set[tuple[str, str]] = set()

    def __call__(self, message: str) -> None:
        place = place_in_model()
        if (message, place) not in self.said:
            self.said.add((message, place))
            file, line = place.rsplit(":", 1)
            warnings.warn_explicit(message, torch.jit.TracerWarning, file, int(line))
