# SPDX-License-Identifier: MIT
from __future__ import annotations

import contextlib
import itertools
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import c_void_p
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from . import _cores, _inputs, _outputs
from ._chooser import Chooser
from ._compiler import Port, Source
from ._constants import Constants
from ._dlpack import array_of
from ._inputs import Value
from ._library import DTYPES, ON_DEVICE, ON_HOST, Error
from ._replica import Replica
from ._state import State, Store
from ._tensor import Array, Tensor, numpy_type

Result = TypeVar("Result")
Precision = Literal["fp32", "bf16", "fp16", "int8"]
Weights = Literal["fp16", "bf16", "int8", "int4", None]


def close_all(replicas: list[Replica]) -> None:
    """One that Ctrl-C leaves open stays in the list, since it may have the state."""
    while replicas:
        replicas[-1].close()
        replicas.pop()


def discard(replicas: list[Replica], state: Store) -> None:
    state.clear()
    close_all(replicas)


class Model:
    """An ONNX model, or a compiled .vneff, to be called with arrays.

    It takes a core at its first call, and compiles once for each set of input shapes, all of
    which share one copy of the weights. Where a size depends on the data, it runs in parts, and
    compiles the next for each size that it finds.

    Args:
        path: the model's file.
        cores: the core to run on, or several to spread the calls of threads over. They count
            from 0 among those in NEURON_RT_VISIBLE_CORES. By default it takes a free one,
            and if there is none, shares one that this process holds.
        precision: what the operands of products are rounded to. "int8" holds only for those
            whose weights are integers.
        weights: what the weights of matrix products are stored as, if not as in the file.
        constants: inputs to freeze, such as those that decide a shape.
        state: inputs that stay on the device, each with the output that renews it. A * stands
            for the same text in both.
        seed: of the random operators. Each call draws new numbers, in a sequence that this fixes.
        timeout: seconds that one execution may take. The default is the device's.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        cores: int | Iterable[int] | None = None,
        precision: Precision = "fp32",
        weights: Weights = None,
        constants: Mapping[str, Value] | None = None,
        state: Mapping[str, str] | None = None,
        seed: int = 0,
        timeout: float | None = None,
    ) -> None:
        frozen = Constants({name: np.asarray(value) for name, value in (constants or {}).items()})
        self._place(cores, timeout)
        self._open(Source(Path(path).absolute(), precision, weights, frozen, state or {}, seed))

    def _place(self, cores: int | Iterable[int] | None, timeout: float | None) -> None:
        if timeout is not None and not 0.001 <= timeout < 2**32 / 1000:
            raise ValueError(f"timeout is {timeout}; give a positive number of seconds, or None")
        self._positions: list[int | None] = [None]
        if cores is not None:
            self._positions = [
                *map(operator.index, cores if isinstance(cores, Iterable) else [cores])
            ]
        if not self._positions:
            raise ValueError("cores is empty; name one, or pass None")
        self._timeout_ms = round((timeout or 0) * 1000)

    def _open(self, source: Source) -> None:
        self._source, frozen = source, source.constants
        if self._source.state and len(self._positions) > 1:
            raise ValueError(
                "a model with state runs on one core, since each core would renew a copy of its "
                "own; name one, and make a Model for each of the others"
            )
        self._store = Store(self._source)
        self._draws = itertools.count()
        self._inputs = tuple(port for port in self._source.inputs if port.name not in frozen.shapes)
        # Guards the two below. The list has no open replica while the model is detached.
        self._lock = threading.Lock()
        self._replicas: list[Replica] = []
        self._chooser: Chooser[Replica] | None = None
        weakref.finalize(self, discard, self._replicas, self._store).atexit = False

    @property
    def inputs(self) -> tuple[Port, ...]:
        """What a call must pass."""
        return self._inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._source.outputs

    @property
    def state(self) -> State:
        """Reads and writes what stays on the device from one call to the next."""
        return State(self._store, self._pause)

    @property
    def cores(self) -> tuple[int, ...]:
        """The cores that it is on, as `devices` numbers them: none while it is detached."""
        return tuple(each.core.number for each in self._usable())

    def __call__(self, /, *values: Value, **named: Value) -> Any:
        """Takes the inputs in order or by name. Gives the one output, or a tuple of them."""
        names = [port.name for port in self.inputs]
        if len(values) > len(names) or not named.keys().isdisjoint(names[: len(values)]):
            raise TypeError(f"the model is given too many inputs, or one twice; it has {names}")
        arrays = tuple(self._run(dict(zip(names, values)) | named, ON_HOST))
        return arrays[0] if len(arrays) == 1 else arrays

    def run(self, inputs: Mapping[str, Value]) -> dict[str, Array]:
        """The same, with every input and output by name. A sequence is a list."""
        return dict(zip(self.outputs, self._run(inputs, ON_HOST)))

    def run_on_device(self, inputs: Mapping[str, Value]) -> dict[str, Tensor]:
        """Leaves the outputs on the device, where a later call reads them without a copy."""
        return dict(zip(self.outputs, self._run(inputs, ON_DEVICE)))

    def to_device(self, value: Value) -> Tensor:
        """Copies an array to the device, once for any number of calls."""
        array, _ = array_of(value)
        if array.dtype.name not in (*DTYPES, "uint16"):
            raise TypeError(
                f"the device has no {array.dtype}; convert the array to the model's type"
            )
        if array.dtype.name == "bfloat16":
            array = array.view(numpy_type("bfloat16"))
        tensor = Tensor(array)
        self._on_a_replica(lambda replica: replica.memory_of(tensor))
        return tensor

    def detach(self) -> None:
        """Gives back the cores and the memory. The next call takes them again."""
        with self._lock:
            close_all(self._replicas)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a vneuron.Model belongs to its process; make one from the path in each")

    def __repr__(self) -> str:
        place = f"on cores {list(self.cores)}" if self.cores else "detached"
        return f"<vneuron.Model {self._source.path.name!r}, {place}>"

    def _usable(self) -> list[Replica]:
        return [each for each in self._replicas if not each.closed and not each.core.is_inherited]

    def _attach(self) -> Chooser[Replica]:
        with self._lock:
            if not self._chooser or not self._usable():
                close_all(self._replicas)
                try:
                    for position in self._positions:
                        core = _cores.table().join(position)
                        self._replicas.append(
                            Replica(core, self._source, self._store, self._timeout_ms)
                        )
                    self._chooser = Chooser(list(self._replicas))
                except BaseException:
                    close_all(self._replicas)
                    raise
            return self._chooser

    @contextlib.contextmanager
    def _pause(self) -> Iterator[c_void_p | None]:
        """Keeps calls away from the state, and gives a program that leads to it, if one does."""
        with self._lock:
            usable = self._usable()
            if usable and not usable[0].core.is_gone:
                with usable[0].lock:
                    yield usable[0].programs.any
                return
            if usable:
                usable[0].give_up()
            close_all(self._replicas)
            yield None

    def _on_a_replica(self, work: Callable[[Replica], Result | None]) -> Result:
        """Tries again if the model was detached meanwhile, or if `work` gives None."""
        while True:
            chooser = self._attach()
            index = chooser.take()
            replica, is_broken = chooser.replicas[index], False
            try:
                with replica.lock:
                    try:
                        result = None if replica.closed else work(replica)
                    except Error as error:
                        is_broken = replica.is_broken_by(error)
                        raise
            finally:
                if is_broken:
                    replica.give_up()
                chooser.give(index, replica.closed)
            if result is not None:
                return result

    def _run(self, inputs: Mapping[str, Value], place: int) -> list[Any]:
        ports, source = self.inputs, self._source
        values = _inputs.bind(ports, inputs, source.input_types)
        shapes = {port.name: value.shape for port, value in zip(ports, values)}
        # Of buckets, the library tells, with a list of those that there are.
        if not source.has_buckets:
            for port in ports:
                _inputs.check_shape(port, shapes[port.name])
        tensors = self._on_a_replica(lambda each: each.run(shapes, values, place, self._draws))
        return _outputs.gather(source, tensors, to_host=place == ON_HOST)
