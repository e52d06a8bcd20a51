# SPDX-License-Identifier: MIT
from __future__ import annotations

import dataclasses
import operator
import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._compiler import Port, Shapes, Source
from ._constants import Constants
from ._dlpack import array_of
from ._library import OUTPUT, STATE_INPUT, c
from ._model import Model, Precision, Weights
from ._process import Compiler
from ._replica import Replica
from ._sampling import Sampler
from ._tensor import Array
from ._vneff import Lender, Vneff

DEFAULT_TOKENS = 1024
TOKEN_LIMITS = range(4, 2**19 + 1)
INPUTS = (Port("input_ids", "int64", (1, None)), Port("past_length", "int64", (1,)))


def listed(ids: Any) -> Any:
    """NumPy would take a set or an iterator for one object."""
    return list(ids) if isinstance(ids, (Iterator, set, frozenset)) else ids


class DecoderSource(Source):
    """It tells of no state, since a cache that is lost can be computed again."""

    def __init__(self, path: Path, precision: str, weights: str | None, max_tokens: int) -> None:
        super().__init__(path, precision, weights, Constants({}), {})
        names = [port.name for port in self.inputs]
        if self.is_compiled and (names != [port.name for port in INPUTS] or not self.state):
            raise ValueError(f"{path} is no decoder; compile it with --max-tokens")
        self.options.append(f"--max-tokens={max_tokens}")
        self.inputs, self.outputs, self.state = INPUTS, ("logits",), ()
        self.is_whole = self.has_buckets = True
        self.loads = 0

    def compiled(
        self,
        compiler: Compiler,
        variant: object,
        shapes: Shapes,
        lender: Lender | None,
        *,
        anew: bool = False,
    ) -> Vneff:
        self.loads += 1
        vneff = super().compiled(compiler, variant, {}, None, anew=anew)
        return dataclasses.replace(vneff, shapes="")


class Sizes(NamedTuple):
    room: int
    chunk: int
    vocabulary: int


class Engine(Model):
    def __init__(self, source: DecoderSource, core: int | None, timeout: float | None) -> None:
        self._place(core, timeout)
        self._open(source)

    def load(self) -> Sizes:
        def measure(replica: Replica) -> Sizes:
            program, _ = replica.program_for({"input_ids": (1, 1), "past_length": (1,)})
            replica.compiler.dismiss()
            values = c.vneuron_bucket_port(program, 0, STATE_INPUT, 1)[0]
            logits = c.vneuron_bucket_port(program, 0, OUTPUT, 0)[0]
            chunk = 1 << c.vneuron_model_bucket_count(program) - 1
            return Sizes(values.shape[3], chunk, logits.shape[1])

        return self._on_a_replica(measure)


class Decoder:
    """A language model, and the text that it has read so far, whose cache stays on the device.

    It compiles once, and takes a core, as it is made.

    Args:
        path: an ONNX file with the inputs input_ids and past_key_values.N.key and .value, or a
            .vneff that was compiled from one with --max-tokens.
        max_tokens: the longest that the text may get. The default is a .vneff's own, else 1,024.
        weights, precision, timeout: as for `Model`.
        core: as `cores` is for that.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        max_tokens: int | None = None,
        *,
        weights: Weights = None,
        precision: Precision = "fp32",
        core: int | None = None,
        timeout: float | None = None,
    ) -> None:
        if max_tokens is not None and operator.index(max_tokens) not in TOKEN_LIMITS:
            least, most = TOKEN_LIMITS[0], TOKEN_LIMITS[-1]
            raise ValueError(f"max_tokens is {max_tokens}; give a count from {least} to {most}")
        room = max_tokens or DEFAULT_TOKENS
        self._source = DecoderSource(Path(path).absolute(), precision, weights, room)
        self._engine = Engine(self._source, None if core is None else operator.index(core), timeout)
        try:
            self._sizes = self._engine.load()
            self._max_tokens = operator.index(max_tokens or self._sizes.room)
            if self._max_tokens > self._sizes.room:
                raise ValueError(
                    f"max_tokens is {max_tokens}, and {path} has room for {self._sizes.room}; "
                    f"compile it again with --max-tokens {max_tokens}"
                )
            if self._sizes.chunk == 1:
                warnings.warn(
                    f"{path} takes one token at a time, and so reads a prompt slowly; export it "
                    "for any number of new tokens",
                    stacklevel=2,
                )
        except BaseException:
            # The traceback may keep this object for long.
            self.detach()
            raise
        # Guards the three below. The cache has the first tokens of the text, unless the model
        # has been loaded again since.
        self._lock = threading.Lock()
        self._text: list[int] = []
        self._cached = 0
        self._loads = self._source.loads

    @property
    def max_tokens(self) -> int:
        return self._max_tokens

    @property
    def tokens(self) -> tuple[int, ...]:
        """The text so far: all that it was given and has yielded."""
        return tuple(self._text)

    def step(self, ids: Iterable[int] | Array) -> Array:
        """Adds tokens to the text, and gives the logits of the one after them."""
        with self._lock:
            text = self._text + self._checked(ids)
            logits = self._read(text)
            self._text = text
            return logits

    def generate(
        self,
        ids: Iterable[int] | Array,
        max_new_tokens: int | None = None,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        eos_token_id: int | Iterable[int] | None = None,
    ) -> Iterator[int]:
        """Adds `ids` to the text, and then each token that it yields.

        It takes the likeliest, unless there is a temperature above 0, a top_k or a top_p. It ends
        after `max_new_tokens`, after an `eos_token_id`, or when the text has `max_tokens`.
        """
        if max_new_tokens is not None and operator.index(max_new_tokens) < 0:
            raise ValueError(f"max_new_tokens is {max_new_tokens}; give a count, or None")
        sampler = Sampler(temperature, top_k, top_p, seed)
        ends = {
            *map(operator.index, np.ravel(listed([] if eos_token_id is None else eos_token_id)))
        }
        with self._lock:
            self._text += self._checked(ids, may_be_empty=bool(self._text))
        count = self._max_tokens if max_new_tokens is None else max_new_tokens
        return self._continuation(count, sampler, ends)

    def reset(self, keep: int = 0) -> None:
        """Forgets the text, but for its first `keep` tokens."""
        with self._lock:
            if not 0 <= operator.index(keep) <= len(self._text):
                raise ValueError(f"keep is {keep}, and the text has {len(self._text)} tokens")
            del self._text[keep:]

    def detach(self) -> None:
        """Gives back the core and the memory. The next call takes them, and rereads the text."""
        self._engine.detach()

    def __enter__(self) -> Decoder:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a vneuron.Decoder belongs to its process; make one from the path in each")

    def __repr__(self) -> str:
        name, count = self._source.path.name, len(self._text)
        return f"<vneuron.Decoder {name!r}, {count} of {self._max_tokens} tokens>"

    def _checked(self, ids: Iterable[int] | Array, may_be_empty: bool = False) -> list[int]:
        """It also drops from the cache what is no longer part of the text."""
        if isinstance(ids, (str, bytes)):
            raise TypeError("a decoder takes token ids, not text; encode it with a tokenizer")
        array, _ = array_of(listed(ids))
        self._cached = min(self._cached, len(self._text))
        if not array.size and may_be_empty:
            return []
        if not array.size:
            raise ValueError("ids is empty; give at least one token")
        if array.dtype.kind not in "iu":
            raise TypeError(f"token ids are integers, and these are {array.dtype}")
        if array.ndim and array.size != array.shape[-1]:
            raise ValueError(f"ids has the shape {array.shape}; give the tokens of one text")
        if len(self._text) + array.size > self._max_tokens:
            raise ValueError(
                f"{array.size} tokens after the {len(self._text)} so far are past max_tokens, "
                f"which is {self._max_tokens}; pass fewer, call reset(), or raise max_tokens"
            )
        tokens: list[int] = array.ravel().tolist()
        for token in (min(tokens), max(tokens)):
            if not 0 <= token < self._sizes.vocabulary:
                raise ValueError(
                    f"{token} is no token of this model, whose ids are 0 to "
                    f"{self._sizes.vocabulary - 1}; use the model's own tokenizer"
                )
        return tokens

    def _read(self, text: list[int]) -> Array:
        """The logits after `text`. What the cache has beyond `_cached` is of no account."""
        self._cached = min(self._cached, len(text) - 1)
        while True:
            start = self._cached
            count = min(1 << (len(text) - start).bit_length() - 1, self._sizes.chunk)
            ids = np.array([text[start : start + count]], np.int64)
            logits: Array = self._engine(ids, np.array([start], np.int64))[0]
            is_sound = self._loads == self._source.loads or not start
            self._cached = start + count if is_sound else 0
            self._loads = self._source.loads
            if self._cached == len(text):
                return logits

    def _continuation(self, count: int, sampler: Sampler, ends: set[int]) -> Iterator[int]:
        for _ in range(count):
            with self._lock:
                if not 0 < len(self._text) < self._max_tokens:
                    return
                token = sampler(self._read(self._text))
                self._text.append(token)
            yield token
            if token in ends:
                return
