# SPDX-License-Identifier: MIT
"""A traced model's file: a zip of a manifest, programs and raw tensors, as docs/pytorch.md says.

Nothing in it is unpickled or imported. A stage for the CPU only names operators.
"""

import contextlib
import dataclasses
import errno
import json
import math
import os
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import torch

import vneuron
from vneuron._files import replacing

from .compiled import CHUNK, Bucket, Program
from .compiler import bytes_of
from .graph import Graph, Step, TensorType, torch_constant, type_of
from .kernels import BucketKernel, is_harmless

VERSION = 1
MANIFEST = "vneuron-torch.json"
# The manifest comes first, so even a file that is cut short shows its name here.
NAME_OFFSET = 30


@dataclass
class Settings:
    dynamic_batch: bool = False
    lazy_load: bool = False
    async_load: bool = False


@dataclass
class Contents:
    name: str
    buckets: list[Bucket]
    residents: list[torch.Tensor]  # the states, and then the separate weights
    weight_names: list[str]
    bucket_kernel: BucketKernel | None = None
    settings: Settings = field(default_factory=Settings)


def check_operator(step: Step) -> None:
    """Another library's must take no text, which could be a path or code."""
    try:
        takes_text = any("str" in str(each.type) for each in step.operator._schema.arguments)
    except AttributeError:
        raise RuntimeError(
            f"the model runs {step.kind} on the CPU, and this process has no such operator; "
            "import the library that defines it first"
        ) from None
    is_pytorchs = step.kind.startswith(("aten::", "prim::"))
    if not (is_harmless(step.kind) if is_pytorchs else not takes_text):
        raise RuntimeError(
            f"the model runs {step.kind} on the CPU, which a saved model may not, since that could "
            "reach files or run code; call it outside the traced model"
        )


def type_record(tensor_type: TensorType) -> list[Any]:
    return [tensor_type.shape, str(tensor_type.dtype).removeprefix("torch.")]


def type_from(record: Any) -> TensorType:
    return TensorType(tuple(map(int, record[0])), torch_constant(record[1]))


class Writer:
    def __init__(self) -> None:
        self.members: dict[str, Iterable[Any]] = {}

    def member(self, suffix: str, chunks: Iterable[Any]) -> str:
        name = f"{len(self.members)}.{suffix}"
        self.members[name] = chunks
        return name

    def tensor(self, tensor: torch.Tensor) -> list[Any]:
        def chunks() -> Iterable[memoryview]:
            packed = tensor.contiguous()
            yield bytes_of(packed)

        return [self.member("tensor", chunks()), type_record(type_of(tensor))]

    def stage(self, stage: Program | Graph) -> dict[str, Any]:
        if isinstance(stage, Program):
            return {
                "program": self.member("vneff", stage.chunks()),
                "inputs": [[number, type_record(each)] for number, each in stage.input_ports],
                "outputs": [[number, type_record(each)] for number, each in stage.output_ports],
                "borrows": stage.borrows,
            }
        for step in stage.steps:
            check_operator(step)
        return {
            "inputs": stage.inputs,
            "outputs": stage.outputs,
            "steps": [dataclasses.asdict(step) for step in stage.steps],
            "constants": [[number, self.tensor(x)] for number, x in stage.constants.items()],
            "types": [[number, type_record(each)] for number, each in stage.types.items()],
            "guards": list(stage.guards.items()),
        }

    def bucket(self, bucket: Bucket) -> dict[str, Any]:
        return vars(bucket) | {
            "input_types": list(map(type_record, bucket.input_types)),
            "stages": list(map(self.stage, bucket.stages)),
        }

    def write(self, contents: Contents, extra_files: Mapping[str, Any], file: IO[bytes]) -> None:
        manifest = {
            "version": VERSION,
            "written_by": vneuron.__version__,
            "name": contents.name,
            "buckets": list(map(self.bucket, contents.buckets)),
            "residents": list(map(self.tensor, contents.residents)),
            "weight_names": contents.weight_names,
            "bucket_kernel": contents.bucket_kernel and contents.bucket_kernel.text,
            "settings": vars(contents.settings),
        }
        members = {MANIFEST: [json.dumps(manifest).encode()]} | self.members
        for name, data in extra_files.items():
            members[f"extra/{name}"] = [data.encode() if isinstance(data, str) else data]
        with zipfile.ZipFile(file, "w") as archive:
            for name, chunks in members.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    for chunk in chunks:
                        member.write(chunk)


def save(contents: Contents, target: Any, extra_files: Mapping[str, Any]) -> None:
    """To a path, whose old file stays until the new one is whole, or to an open file."""
    with contextlib.ExitStack() as cleanup:
        if isinstance(target, str | os.PathLike):
            target = cleanup.enter_context(opened_for_saving(Path(target)))
        Writer().write(contents, extra_files, target)


def opened_for_saving(path: Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    if path.exists() and not stat.S_ISREG(path.stat().st_mode):
        return path.open("wb")
    if not path.resolve().parent.is_dir():
        raise RuntimeError(f"Parent directory {path.parent} does not exist; make it first")
    return replacing(path.resolve(), durable=True)


class Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        # So nothing that is read can be larger than the file.
        if any(each.compress_type != zipfile.ZIP_STORED for each in archive.infolist()):
            raise ValueError("it has been compressed")

    def tensor(self, record: Any) -> torch.Tensor:
        name, (shape, dtype) = record[0], type_from(record[1])
        if self.archive.getinfo(name).file_size != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{name} has the wrong size")
        with torch.inference_mode(False), self.archive.open(name) as member:
            tensor = torch.empty(shape, dtype=dtype, device="cpu")
            rest = bytes_of(tensor)
            while chunk := member.read(CHUNK):
                rest[: len(chunk)], rest = chunk, rest[len(chunk) :]
        return tensor

    def stage(self, record: Any) -> Program | Graph:
        if "program" in record:
            sides = (record["inputs"], record["outputs"])
            ports = [[(number, type_from(each)) for number, each in side] for side in sides]
            # A copy, since the model may be loaded on a core long after its file has changed.
            file: Any = tempfile.TemporaryFile()  # noqa: SIM115
            program = Program(file, ports[0], ports[1], record["borrows"])
            with self.archive.open(record["program"]) as member:
                shutil.copyfileobj(member, file, CHUNK)
            file.flush()
            return program
        steps = [Step(**step) for step in record["steps"]]
        for step in steps:
            check_operator(step)
        constants = {number: self.tensor(each) for number, each in record["constants"]}
        types = {number: type_from(each) for number, each in record["types"]}
        guards = dict(record["guards"])
        return Graph(record["inputs"], record["outputs"], steps, constants, types, guards)

    def bucket(self, record: Any) -> Bucket:
        types = list(map(type_from, record["input_types"]))
        stages = list(map(self.stage, record["stages"]))
        bucket = Bucket(**record | {"input_types": types, "stages": stages})
        check_flow(bucket)
        return bucket

    def read(self) -> Contents:
        manifest = json.loads(self.archive.read(MANIFEST))
        if manifest["version"] != VERSION:
            raise RuntimeError(
                f"the model was saved in format {manifest['version']!r}, by vneuron-torch "
                f"{manifest['written_by']!r}, and {vneuron.__version__} reads format {VERSION}; "
                "upgrade, or trace it again"
            )
        kernel, buckets = manifest["bucket_kernel"], list(map(self.bucket, manifest["buckets"]))
        programs = [x for bucket in buckets for x in bucket.stages if isinstance(x, Program)]
        if not buckets or (programs and programs[0].borrows):
            raise ValueError("its first bucket or program is missing")
        return Contents(
            manifest["name"],
            buckets,
            list(map(self.tensor, manifest["residents"])),
            manifest["weight_names"],
            BucketKernel(kernel) if kernel else None,
            Settings(**manifest["settings"]),
        )


def check_flow(bucket: Bucket) -> None:
    """A program's input is copied by its size, so what is handed to it must have that."""
    types = dict(enumerate(bucket.input_types))
    for stage in bucket.stages:
        if isinstance(stage, Program):
            if any(types.get(number) != wanted for number, wanted in stage.input_ports):
                raise ValueError("a program's input has another type than its source")
            types |= stage.output_ports
            continue
        fixed = {n: stage.is_fixed(step, n) for step in stage.steps for n in step.writes}
        for number in stage.outputs:
            types.pop(number, None)
            if fixed[number]:
                types[number] = stage.types[number]


def is_ours(file: IO[bytes]) -> bool:
    position = file.tell()
    start = file.read(NAME_OFFSET + len(MANIFEST))
    file.seek(position)
    return start[NAME_OFFSET:] == MANIFEST.encode()


@contextlib.contextmanager
def damage_named(file: IO[bytes]) -> Iterator[None]:
    """A record of the wrong form can make whatever uses it raise almost anything."""
    try:
        yield
    except (RuntimeError, MemoryError):
        raise
    except Exception as error:
        # zipfile seeks to wherever the file says.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        raise RuntimeError(
            f"{getattr(file, 'name', 'the saved model')} is damaged or cut short ({error}); "
            "copy it again, or trace and save the model again"
        ) from error


def load(file: IO[bytes], extra_files: MutableMapping[str, Any]) -> Contents:
    with zipfile.ZipFile(file) as archive:
        contents = Reader(archive).read()
        for name in extra_files:
            if f"extra/{name}" in archive.namelist():
                extra_files[name] = archive.read(f"extra/{name}")
        return contents
