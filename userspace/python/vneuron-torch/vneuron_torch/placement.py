# SPDX-License-Identifier: MIT
"""Which cores a model is on, and when it gets there."""

import contextlib
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vneuron._chooser import Chooser

from . import nrt
from .compiled import Program
from .replica import Replica


@dataclass(frozen=True)
class Cores:
    """Some in a row. They count from 0 among the process's, and -1 is the least used."""

    start: int = -1
    count: int | None = 1  # None for all

    def listed(self, visible: int) -> list[int]:
        count = visible if self.count is None else self.count
        if visible and (count > visible or self.start + count > visible):
            raise ValueError(
                f"start_nc={self.start} and nc_count={count} reach beyond the {visible} cores of "
                "this process; ask for fewer, or raise NEURON_RT_NUM_CORES"
            )
        start = 0 if self.start < 0 and count > 1 else self.start
        return list(range(start, start + max(count, 1)))


def cores_from(start_nc: int, nc_count: int) -> Cores:
    if start_nc < -1 or nc_count < -1 or not nc_count:
        raise ValueError(
            f"start_nc is {start_nc} and nc_count is {nc_count}; give a core from 0 and a count "
            "from 1, or -1 for the default of either"
        )
    return Cores(start_nc, abs(nc_count))


ALL_CORES = Cores(0, None)
# For models that are loaded from now on. The last one counts.
defaults = [Cores()]


@contextlib.contextmanager
def default_cores(cores: Cores) -> Iterator[None]:
    defaults.append(cores)
    try:
        yield
    finally:
        defaults.pop()


class Loader:
    """Loads a model's programs on a core once, however many placements name that core."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.programs = programs
        # Guards the one below, and the placements that use this.
        self.lock = threading.Lock()
        self.replicas: weakref.WeakValueDictionary[int, Replica] = weakref.WeakValueDictionary()
        loaders.add(self)

    def replica_on(self, runtime: nrt.Runtime, core: int) -> Replica:
        replica = self.replicas.get(core)
        if not replica or replica.runtime is not runtime or replica.is_broken:
            replica = Replica(runtime, core, self.programs)
            self.replicas[replica.core] = replica
        return replica


def unlock_in_child() -> None:
    """A thread that the child lacks may have been loading."""
    for loader in loaders:
        loader.lock = threading.Lock()


loaders: "weakref.WeakSet[Loader]" = weakref.WeakSet()
os.register_at_fork(after_in_child=unlock_in_child)


class Placement:
    def __init__(self, loader: Loader, cores: Cores | Sequence[int]) -> None:
        self.loader, self.cores = loader, cores
        self.chooser: Chooser[Replica] | None = None

    def load(self) -> Chooser[Replica]:
        chooser = self.chooser
        if chooser and chooser.replicas[0].runtime.is_open:
            return chooser
        runtime, cores = nrt.process.start(), self.cores
        listed = cores.listed(runtime.core_count) if isinstance(cores, Cores) else cores
        with self.loader.lock:
            if not self.chooser or self.chooser is chooser:
                self.chooser = Chooser([self.loader.replica_on(runtime, core) for core in listed])
            return self.chooser

    def load_in_background(self) -> None:
        """If that fails, the first call tries again, and raises the error."""

        def load() -> None:
            with contextlib.suppress(RuntimeError, ValueError):
                self.load()

        threading.Thread(target=load, name="vneuron-load").start()
