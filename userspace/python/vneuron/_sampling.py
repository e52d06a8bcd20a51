# SPDX-License-Identifier: MIT
"""Choosing the next token from its logits."""

from __future__ import annotations

import math
import operator

import numpy as np

from ._tensor import Array


class Sampler:
    def __init__(
        self, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None
    ) -> None:
        if temperature is None:
            temperature = 0 if top_k is None and top_p is None else 1
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature is {temperature}; give a number from 0 up, or None")
        if top_k is not None and operator.index(top_k) < 1:
            raise ValueError(f"top_k is {top_k}; give a count from 1 up, or None")
        if top_p is not None and not 0 < top_p <= 1:
            raise ValueError(f"top_p is {top_p}; give a share above 0 and up to 1, or None")
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.random = np.random.default_rng(seed) if temperature else None

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise FloatingPointError(
                f"the model gives the logit {logits[best]} for token {best}; check its weights"
            )
        if self.random is None:
            return best

        tokens = np.arange(len(logits))
        if self.top_k is not None and self.top_k < len(logits):
            tokens = np.sort(np.argpartition(logits, -self.top_k)[-self.top_k :])
        with np.errstate(over="ignore"):
            odds = np.exp((logits[tokens].astype(np.float64) - logits[best]) / self.temperature)
        odds /= odds.sum()
        if self.top_p is not None and self.top_p < 1:
            # The rest together are too unlikely to be among those, and sorting them takes long.
            likely = np.flatnonzero(odds >= min((1 - self.top_p) / len(odds), odds.max()))
            likely = likely[np.argsort(-odds[likely], kind="stable")]
            likely = likely[: np.searchsorted(odds[likely].cumsum(), self.top_p) + 1]
            tokens, odds = tokens[likely], odds[likely] / odds[likely].sum()
        return int(self.random.choice(tokens, p=odds))
