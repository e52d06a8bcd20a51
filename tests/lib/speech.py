# SPDX-License-Identifier: MIT
"""Sentences for Piper, which takes phonemes."""

import json
from pathlib import Path

import numpy as np

from nrt import Array

RATE = 22050
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001


def piper_inputs(folder: Path, phonemes: str) -> dict[str, Array]:
    """With both scales of noise at 0."""
    numbers = json.loads((folder / "voice.json").read_text())["phoneme_id_map"]
    ids = [number for each in f"^{phonemes}" for number in numbers[each] + numbers["_"]]
    ids += numbers["$"]
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
