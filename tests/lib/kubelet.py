# SPDX-License-Identifier: MIT
"""A kubelet's side of the device plugin's protocols, on grpcio, for the benchmark and the tests.

A message is a list of fields, each a number and a value, and so owes nothing to our own schemas.
"""

import queue
import subprocess
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import empty_pb2, unknown_fields

DEVICES, CORES = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"
PATIENCE = 60


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def pack(*fields: tuple[int, int | str | bytes]) -> bytes:
    packed = b""
    for number, value in fields:
        if isinstance(value, int):
            packed += varint(number << 3) + varint(value % 2**64)
        else:
            data = value.encode() if isinstance(value, str) else value
            packed += varint(number << 3 | 2) + varint(len(data)) + data
    return packed


def repeated(number: int, values: Iterable[object]) -> list[tuple[int, str]]:
    return [(number, str(value)) for value in values]


def values_of(message: bytes, number: int) -> list[Any]:
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]


def text_of(message: bytes, number: int) -> str:
    return b"".join(values_of(message, number)).decode()


@dataclass
class Grant:
    """The last three are the host's paths, by the container's."""

    variables: dict[str, str]
    read_only: dict[str, str]
    writable: dict[str, str]
    nodes: dict[str, str]


class Offer:
    """One resource of a plugin's."""

    def __init__(self, socket: Path) -> None:
        self.socket = socket
        self.channel = grpc.insecure_channel(
            f"unix:{socket}", [("grpc.use_local_subchannel_pool", 1)]
        )
        self.has_preferences = values_of(self.call("GetDevicePluginOptions", b""), 2) == [1]
        self.lists = self.channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b"", PATIENCE)

    def call(self, method: str, request: bytes) -> bytes:
        return bytes(self.channel.unary_unary(f"/v1beta1.DevicePlugin/{method}")(request, PATIENCE))

    def next_list(self) -> dict[int, str]:
        return {int(text_of(unit, 1)): text_of(unit, 2) for unit in values_of(next(self.lists), 1)}

    def await_unhealthy(self, *ids: int) -> None:
        """The stream's deadline ends this, if need be."""
        while {unit for unit, health in self.next_list().items() if health != "Healthy"} != set(
            ids
        ):
            pass

    def prefer(
        self, available: Iterable[int], count: int, required: Iterable[int] = ()
    ) -> list[int]:
        choice = pack(*repeated(1, available), *repeated(2, required), (3, count))
        (selection,) = values_of(self.call("GetPreferredAllocation", pack((1, choice))), 1)
        return [int(unit) for unit in values_of(selection, 1)]

    def allocate(self, *ids: object) -> Grant:
        (grant,) = values_of(self.call("Allocate", pack((1, pack(*repeated(1, ids))))), 1)

        def pairs(entries: Iterable[bytes]) -> dict[str, str]:
            return {text_of(entry, 1): text_of(entry, 2) for entry in entries}

        mounts = values_of(grant, 2)
        return Grant(
            pairs(values_of(grant, 1)),
            pairs(mount for mount in mounts if values_of(mount, 3)),
            pairs(mount for mount in mounts if not values_of(mount, 3)),
            pairs(node for node in values_of(grant, 3) if text_of(node, 3) == "rw"),
        )


class Kubelet:
    """`pods` has each pod's resource and ids. `refusals` are statuses for the next listings."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pods: dict[str, tuple[str, Sequence[int]]] = {}
        self.refusals: list[grpc.StatusCode] = []
        # While it is clear, a listing hangs, though pings are answered.
        self.answers = threading.Event()
        self.answers.set()
        self.registered: queue.Queue[tuple[str, Offer]] = queue.Queue()

    def __enter__(self) -> "Kubelet":
        self.server = grpc.server(ThreadPoolExecutor(4))
        for name, service, method, handler in (
            ("device-plugins", "v1beta1.Registration", "Register", self.register),
            ("pod-resources", "v1.PodResourcesLister", "List", self.list_pods),
        ):
            (self.folder / name).mkdir(exist_ok=True)
            for socket in (self.folder / name).iterdir():
                socket.unlink()
            handlers = {method: grpc.unary_unary_rpc_method_handler(handler)}
            self.server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, handlers)]
            )
            self.server.add_insecure_port(f"unix:{self.folder}/{name}/kubelet.sock")
        self.server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.server.stop(None).wait()

    def register(self, request: bytes, context: Any) -> bytes:
        """Like the real one, it calls the plugin before it answers."""
        assert text_of(request, 1) == "v1beta1"
        offer = Offer(self.folder / "device-plugins" / text_of(request, 2))
        self.registered.put((text_of(request, 3), offer))
        return b""

    def list_pods(self, request: bytes, context: Any) -> bytes:
        self.answers.wait(PATIENCE)
        if self.refusals:
            context.abort(self.refusals.pop(), "not now")
        pods = []
        for name, (resource, ids) in self.pods.copy().items():
            shares = ((2, pack((1, resource), (2, str(unit)))) for unit in ids)
            pods.append((1, pack((1, name), (2, "team"), (3, pack((1, "main"), *shares)))))
        return pack(*pods)

    def offers(self) -> tuple[Offer, Offer]:
        """Of devices and of cores, once both have been registered anew."""
        found = dict(self.registered.get(timeout=PATIENCE) for _ in range(2))
        return found[DEVICES], found[CORES]


@contextmanager
def plugin(program: Path, kubelet: Kubelet, *options: str, **settings: Any) -> Iterator[Any]:
    """Unless it has been killed, it must end cleanly."""
    command = [str(program), f"--kubelet-dir={kubelet.folder}", *options]
    with subprocess.Popen(command, **settings) as process:
        try:
            yield process
        finally:
            killed = process.returncode is not None
            process.terminate()
    assert killed or process.returncode == 0
