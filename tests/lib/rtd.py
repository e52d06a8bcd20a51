# SPDX-License-Identifier: MIT
"""A neuron-rtd of our own, and a stock grpcio client of it, for the benchmark and the tests."""

import functools
import mmap
import os
import queue
import re
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory

CHUNK_SIZE = 1 << 20
PROTOS = ("neuron_rtd.proto", "vneuron_models.proto")
CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    # Or all channels of a process would share one connection.
    ("grpc.use_local_subchannel_pool", 1),
)


@functools.cache
def methods(prefix: Path) -> dict[str, Any]:
    """The descriptor of each method, from the files that an installation has for its clients."""
    with tempfile.NamedTemporaryFile() as output:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{prefix}/share/vneuron/proto"]
        subprocess.check_call([*protoc, f"-o{output.name}", *PROTOS])
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
    classes = message_factory.GetMessages(files).values()
    services = {s for c in classes for s in c.DESCRIPTOR.file.services_by_name.values()}
    return {method.name: method for service in services for method in service.methods}


class Daemon(subprocess.Popen[str]):
    """Ready once it is made. Its log so far is in `log`."""

    def __init__(self, *command: str | Path, **options: Any) -> None:
        super().__init__(command, stderr=subprocess.PIPE, text=True, **options)
        assert self.stderr
        self.log = ""
        for line in self.stderr:
            self.log += line
            if ready := re.search(r"serving .* at (.*)", line):
                self.address = ready[1]
                return
        self.communicate()
        raise RuntimeError(f"exit {self.returncode}: {self.log}")

    def __exit__(self, *exception: object) -> None:
        """Unless it has been waited for, it must still be running, and must end cleanly."""
        if self.returncode is not None:
            self.communicate()
            return
        self.terminate()
        self.log += self.communicate(timeout=120)[1]
        if self.returncode:
            raise RuntimeError(f"exit {self.returncode}: {self.log}")


class Client:
    def __init__(self, prefix: Path, address: str) -> None:
        self.methods = methods(prefix)
        self.channel = grpc.insecure_channel(address, options=CHANNEL_OPTIONS)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.channel.close()

    def request(self, method: str, /, **fields: object) -> Any:
        return message_factory.GetMessageClass(self.methods[method].input_type)(**fields)

    def stub(self, name: str) -> Any:
        method = self.methods[name]
        ends = (
            "stream" if s else "unary" for s in (method.client_streaming, method.server_streaming)
        )
        return getattr(self.channel, "_".join(ends))(
            f"/{method.containing_service.full_name}/{name}",
            request_serializer=message_factory.GetMessageClass(method.input_type).SerializeToString,
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )

    def call(self, method: str, /, **fields: object) -> Any:
        return self.stub(method)(self.request(method, **fields), timeout=120)

    def must(self, method: str, /, **fields: object) -> Any:
        return checked(self.call(method, **fields))

    def load_items(self, *items: Mapping[str, object]) -> Any:
        return self.stub("load")((self.request("load", **item) for item in items), timeout=120)

    def try_load(self, vneff: bytes, **first: object) -> Any:
        starts = range(0, len(vneff), CHUNK_SIZE)
        return self.load_items(
            *({name: value} for name, value in first.items()),
            {"neff_size": len(vneff)},
            *({"neff_chunk": {"chunk": vneff[at : at + CHUNK_SIZE]}} for at in starts),
        )

    def load(self, vneff: bytes, **first: object) -> Any:
        return checked(self.try_load(vneff, **first)).h_nn

    @contextmanager
    def session(self) -> Iterator[int]:
        """As TensorFlow-Neuron has it: introduces itself, and at the end waits for the daemon's."""
        requests: queue.Queue[object] = queue.Queue()
        requests.put(self.request("session_monitor", framework_name="TENSORFLOW"))
        responses = self.stub("session_monitor")(iter(requests.get, None))
        try:
            yield next(responses).session_id
        finally:
            requests.put(None)
        if list(responses):
            raise RuntimeError("the session got a second id")

    def share(self, size: int, mode: int = 0o666, **fields: object) -> tuple[str, mmap.mmap]:
        """Maps a new object on both sides, and unlinks it at once."""
        with shared_object(size, mode) as (name, memory):
            self.must("shm_map", **{"path": name, "mmap_prot": 3, **fields})
        return name, memory


@contextmanager
def shared_object(size: int, mode: int = 0o666) -> Iterator[tuple[str, mmap.mmap]]:
    name = f"/aws_neuron_runtime_{uuid.uuid4().hex}"
    descriptor = os.open(f"/dev/shm{name}", os.O_RDWR | os.O_CREAT | os.O_EXCL)
    try:
        os.fchmod(descriptor, mode)
        os.ftruncate(descriptor, size)
        yield name, mmap.mmap(descriptor, size)
    finally:
        os.close(descriptor)
        os.unlink(f"/dev/shm{name}")


def checked(response: Any) -> Any:
    status = getattr(response, "status", response)
    if status.code:
        raise RuntimeError(f"status {status.code}: {status.details.decode()}")
    return response


def inline(name: str, data: bytes) -> dict[str, object]:
    return {"name": name, "buf": data}


def shared(name: str, path: str) -> dict[str, object]:
    return {"name": name, "buf_shm": {"path": path}}
