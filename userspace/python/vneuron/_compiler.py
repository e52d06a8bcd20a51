# SPDX-License-Identifier: MIT
"""From a model's file to a .vneff for some shapes: found in the cache, or else compiled.

The first shapes give the base, which has the weights. Any others borrow those, and have only code.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ._cache import Cache
from ._constants import Constants
from ._files import memory_file
from ._library import CompileError, notify
from ._process import COMMAND, Compiler, OutputError, vneuron
from ._vneff import Lender, Vneff

Shapes = Mapping[str, tuple[int, ...]]
# Among the shapes of a later part: the bytes that the earlier ones have found.
FINDINGS = "vneuron:size:"


@dataclass(frozen=True)
class Port:
    """An input as the model declares it. A size is a number, a name, or None if it is open."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None


def port_of(record: Mapping[str, Any]) -> Port:
    shape = record["shape"]
    return Port(record["name"], record["dtype"], None if shape is None else tuple(shape))


def findings_in(shapes: Shapes) -> bytes:
    return bytes(shapes.get(FINDINGS, ()))


def stamp(path: Path) -> tuple[int, ...] | None:
    """Differs once a file has been written or replaced. Reading it all would take too long."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def interface_of(path: Path, *options: str) -> Any:
    return json.loads(vneuron("inspect", "--interface", path, *options, constants=Constants({})))


class Source:
    """A model's file, and all that decides how it compiles but the shapes."""

    def __init__(
        self,
        path: Path,
        precision: str,
        weights: str | None,
        constants: Constants,
        state: Mapping[str, str],
        seed: int = 0,
    ) -> None:
        if precision not in ("fp32", "bf16", "fp16", "int8"):
            raise ValueError(f"precision is {precision!r}; choose 'fp32', 'bf16', 'fp16' or 'int8'")
        if weights not in (None, "fp16", "bf16", "int8", "int4"):
            raise ValueError(f"weights is {weights!r}; choose 'fp16', 'bf16', 'int8' or 'int4'")
        if not 0 <= operator.index(seed) < 2**63:
            raise ValueError(f"seed is {seed}; choose a whole number from 0 to 2**63 - 1")
        self.path, self.constants, self.stamp = path, constants, stamp(path)
        # Of the files of external data, as each was when it was first heard of.
        self.data_stamps: dict[Path, object] = {}
        pairs = [f"--state={name}={output}" for name, output in state.items()]
        self.options = [f"--precision={precision}", *pairs]
        self.options += [f"--weights={weights}"] if weights else []
        self.options += [f"--seed={seed}"] if seed else []
        self.noticed: set[str] = set()
        interface = interface_of(path)
        self.is_compiled: bool = interface["compiled"]
        if self.is_compiled and (precision != "fp32" or constants.shapes or state):
            raise ValueError(f"{path} is compiled already; drop precision, constants and state")
        if self.is_compiled and (weights or seed):
            raise ValueError(f"{path} is compiled already; drop {'weights' if weights else 'seed'}")
        # Whether one file has all the shapes that there will be.
        self.is_whole = self.is_compiled
        if pairs:
            interface = interface_of(path, *pairs)
        self.inputs = tuple(map(port_of, interface["inputs"]))
        self.outputs = tuple(port["name"] for port in interface["outputs"])
        self.sequences = {port["name"] for port in interface["outputs"] if "sequence" in port}
        # The declared types that the device lacks, by the port and the type that carries each.
        self.input_types, self.output_types = (
            {(x["name"], x["dtype"]): x["stands_for"] for x in interface[side] if "stands_for" in x}
            for side in ("inputs", "outputs")
        )
        self.state = tuple(port_of(pair["input"]) for pair in interface.get("state", ()))
        # The sizes in which buckets differ are listed as open.
        self.has_buckets = self.is_compiled and any(
            port.shape is None or None in port.shape for port in self.inputs
        )

    def check_unchanged(self) -> None:
        """Or one shape would have other weights than the rest."""
        for path, first in [(self.path, self.stamp), *self.data_stamps.items()]:
            if stamp(path) != first:
                raise CompileError(
                    f"{str(path)!r} has changed since it was opened; make a new Model"
                )

    def compiled(
        self,
        compiler: Compiler,
        variant: object,
        shapes: Shapes,
        lender: Lender | None,
        *,
        anew: bool = False,
    ) -> Vneff:
        """The cache has one file for each `variant`, for the shapes that first asked for it."""
        self.check_unchanged()
        if self.is_compiled:
            return Vneff(self.path.open("rb"))
        identity = (stamp(COMMAND), self.path.parent, self.stamp, self.options)
        key = digest(identity, self.constants.digest, variant, lender and lender.id)
        cache = Cache()
        if not anew and (vneff := self.look_up(cache, key)):
            return vneff
        with cache.turn(key):
            if vneff := self.look_up(cache, key):
                if not anew:
                    return vneff
                with vneff:
                    cache.discard(vneff.entries)
            vneff = self.compile(compiler, cache, key, shapes, lender)
            # So that a base is not trimmed before those that are useless without it.
            cache.touch(lender.entries if lender else ())
            return vneff

    def entries(self, key: str, note: Mapping[str, Any]) -> tuple[str, str]:
        """The names of the note, and of the file that it describes."""
        paths = [self.path.parent / name for name in note["external_data"]]
        stamps = [self.data_stamps.setdefault(path, stamp(path)) for path in paths]
        return f"{key}.json", digest(key, note["shapes"], stamps) + ".vneff"

    def give_notice(self, note: Mapping[str, Any]) -> None:
        """Once for each kind, whether the part is new or from the cache."""
        for kind, text in dict(note.get("notes", {})).items():
            if kind not in self.noticed:
                self.noticed.add(kind)
                notify(f"{self.path.name}: {text}")

    def look_up(self, cache: Cache, key: str) -> Vneff | None:
        """Which files of external data matter is known only from an earlier compilation."""
        try:
            with cache.open(f"{key}.json") as file:
                note = json.load(file)
            entries = self.entries(key, note)
            self.give_notice(note)
            return Vneff(cache.open(entries[1]), note["shapes"], entries, is_from_cache=True)
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def compile(
        self, compiler: Compiler, cache: Cache, key: str, shapes: Shapes, lender: Lender | None
    ) -> Vneff:
        for new_file in (cache.new_file, memory_file):
            with contextlib.suppress(OSError, OutputError), contextlib.ExitStack() as cleanup:
                file = cleanup.enter_context(new_file())
                note = self.compile_to(compiler, file, shapes, lender) | {"shapes": repr(shapes)}
                entries = self.entries(key, note)
                self.give_notice(note)
                if cache.add(entries[1], file):
                    cache.add_text(entries[0], json.dumps(note))
                    # That may be a copy, which spares the memory of this one.
                    with contextlib.suppress(OSError):
                        return Vneff(cache.open(entries[1]), repr(shapes), entries)
                cleanup.pop_all()
                return Vneff(file, repr(shapes), entries)
        if lender:
            raise OutputError("there is no room for a file, and only a file can borrow")
        # The report follows the model.
        options = [f"--findings={findings_in(shapes).hex()}", "--output=/dev/fd/1"]
        answer = vneuron(*self.arguments(shapes), *options, constants=self.constants)
        self.check_unchanged()
        return Vneff(answer[: answer.rindex(b'{"external_data"')], repr(shapes))

    def compile_to(
        self, compiler: Compiler, file: BinaryIO, shapes: Shapes, lender: Lender | None
    ) -> Any:
        with lender.as_file() if lender else contextlib.nullcontext() as base:
            report = compiler.compile(self.arguments(shapes), findings_in(shapes), file, base)
        self.check_unchanged()
        return report

    def arguments(self, shapes: Shapes) -> list[str | Path]:
        sizes = [
            f"--shape={name}={'x'.join(map(str, shape)) or 'scalar'}"
            for name, shape in shapes.items()
            if name != FINDINGS
        ]
        return ["compile", self.path, "--lend", *self.options, *sizes]
