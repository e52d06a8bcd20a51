# SPDX-License-Identifier: MIT
"""A model's state, which is on the device from a call on, and on the host in between."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import c_void_p

import numpy as np

from . import _inputs
from ._compiler import Port, Shapes, Source
from ._library import STATE_INPUT, Error, c, check
from ._tensor import Array, Lost, numpy_type

# What exporters write for a size that has no name.
NO_NAMES = ("?", "None", "-1", "0")


def named_sizes(ports: Iterable[Port], shapes: Shapes) -> dict[str, int]:
    return {
        name: size
        for port in ports
        for name, size in zip(port.shape or (), shapes.get(port.name, ()))
        if isinstance(name, str) and name not in NO_NAMES
    }


def index_of(program: c_void_p, name: str) -> int:
    index = 0
    while c.vneuron_bucket_port(program, 0, STATE_INPUT, index)[0].name != name.encode():
        index += 1
    return index


class Store:
    """The lock of the model's replica guards it, or while there is none, the model's own.

    A `program` is any of the model's that is loaded.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.ports = source, {port.name: port for port in source.state}
        # What has been written or taken off the device, and goes there before the next call.
        self.on_host: dict[str, Array | Lost] = {}
        # Where the rest is. If not there, it is zeroes.
        self.is_on_device = False
        # Those of the last call. They hold from the first one until the state is cleared.
        self.shapes: Shapes = {}
        self.shapes_hold = False

    def clear(self) -> None:
        self.is_on_device = self.shapes_hold = False
        self.on_host.clear()

    def write(self, name: str, value: _inputs.Value) -> None:
        port = self.ports[name]
        array = np.asarray(_inputs.converted(port, value))
        _inputs.check_shape(port, array.shape)
        if self.shapes_hold and array.shape != self.shapes[name]:
            raise ValueError(
                f"state {name!r} is given the shape {array.shape}, and has {self.shapes[name]}; "
                "call state.clear() before you change its sizes"
            )
        self.on_host[name] = np.array(array, array.dtype.newbyteorder("="), order="C")

    def read(self, name: str, program: c_void_p | None) -> Array:
        if name in self.on_host:
            value = self.on_host[name]
            return value.copy() if isinstance(value, np.ndarray) else value.read()
        dtype = numpy_type(_inputs.type_of(self.ports[name]))
        if not program or not self.is_on_device:
            return np.zeros(self.shape_of(name, {}), dtype)
        array = np.empty(self.shapes[name], dtype)
        index = index_of(program, name)
        check(c.vneuron_state_read(program, index, array.ctypes.data, array.nbytes))
        return array

    def shape_of(self, name: str, inputs: Shapes) -> tuple[int, ...]:
        """An open size comes from what was written, else from `inputs`, else stays as it was."""
        written = {key: x.shape for key, x in self.on_host.items() if isinstance(x, np.ndarray)}
        if name in written:
            return written[name]
        sizes = named_sizes(self.source.inputs, {**inputs, **self.source.constants.shapes})
        sizes |= named_sizes(self.ports.values(), written)
        declared, last = self.ports[name].shape, self.shapes.get(name)
        if declared is None and last is not None:
            return last
        shape = []
        for axis, size in enumerate(declared or ()):
            if isinstance(size, int):
                shape.append(size)
            elif size in sizes:
                shape.append(sizes[size])
            elif last:
                shape.append(last[axis])
        if declared is None or len(shape) < len(declared):
            raise ValueError(
                f"state {name!r} has the shape {declared}, and nothing has given its open sizes; "
                f"write an array to state[{name!r}] first"
            )
        return tuple(shape)

    def shapes_for(self, inputs: Shapes) -> Shapes:
        """For a call, which cannot be made while a part is lost."""
        for value in self.on_host.values():
            if isinstance(value, Lost):
                value.read()
        if self.shapes_hold:
            return self.shapes
        return {name: self.shape_of(name, inputs) for name in self.ports}

    def move_to(self, program: c_void_p, shapes: Shapes) -> None:
        """Ctrl-C at any point leaves it whole, in one place or the other."""
        if self.shapes and not self.shapes_hold:
            check(c.vneuron_state_clear(program))
        for name, array in self.on_host.items():
            assert isinstance(array, np.ndarray)
            index = index_of(program, name)
            check(c.vneuron_state_write(program, index, array.ctypes.data, array.nbytes))
        self.shapes, self.shapes_hold, self.is_on_device = shapes, True, True
        self.on_host.clear()

    def move_from(self, program: c_void_p) -> None:
        """Before the last program is unloaded."""
        try:
            for name in self.names_on_device():
                self.on_host[name] = self.read(name, program)
        except Error as error:
            self.lose(error)
        self.is_on_device = False

    def lose(self, cause: Error) -> None:
        for name in self.names_on_device():
            loss = f"state {name!r} is lost, until you write it or call state.clear()"
            self.on_host[name] = Lost(loss, cause)
        self.is_on_device = False

    def names_on_device(self) -> list[str]:
        return [name for name in self.ports if self.is_on_device and name not in self.on_host]


class State(Mapping[str, Array]):
    """A model's state, by the names of its inputs. Reading and writing copy the arrays."""

    def __init__(
        self, store: Store, pause: Callable[[], contextlib.AbstractContextManager[c_void_p | None]]
    ) -> None:
        self._store, self._pause = store, pause

    def __getitem__(self, name: str) -> Array:
        self._check(name)
        with self._pause() as program:
            return self._store.read(name, program)

    def __setitem__(self, name: str, value: _inputs.Value) -> None:
        self._check(name)
        with self._pause():
            self._store.write(name, value)

    def update(self, values: Mapping[str, _inputs.Value]) -> None:
        for name, value in values.items():
            self[name] = value

    def clear(self) -> None:
        """Makes all of it zeroes, as it started. Its open sizes may then change."""
        with self._pause():
            self._store.clear()

    def __contains__(self, name: object) -> bool:
        return name in self._store.ports

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.ports)

    def __len__(self) -> int:
        return len(self._store.ports)

    def __repr__(self) -> str:
        return f"<vneuron.State {list(self)}>"

    def _check(self, name: str) -> None:
        if name not in self:
            raise KeyError(f"the model has no state {name!r}; it has {list(self)}")
