# SPDX-License-Identifier: MIT
"""Usage: fuzz_archive.py SECONDS

Spoils the stored models, with a fixed seed, for so much CPU time. Loading one may raise only a
RuntimeError, and to call one that has loaded must not end the process.
"""

import contextlib
import copy
import io
import json
import random
import resource
import sys
import time
import warnings
import zipfile
from pathlib import Path

import torch

import torch_neuronx  # noqa: F401
from vneuron_torch.archive import MANIFEST

STORED = Path(__file__).parents[1] / "abi/torch-format-1"
ODD = [
    None,
    True,
    0,
    -1,
    1,
    7,
    2**31,
    2**64,
    0.5,
    float("nan"),
    float("inf"),
    "",
    "\0",
    [],
    [[]],
    {},
]
ODD += ["float64", "bool", "nn", "strided", "aten::add", "prim::x", "own::x", "../x", MANIFEST]
CALL_MEMORY = 4 << 30
chance = random.Random(1)


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def spoil_a_record(manifest):
    every = list(places(manifest))
    (parent, key), (other, other_key) = chance.choices(every, k=2)
    way = chance.randrange(5)
    if way == 0:
        del parent[key]
    elif way == 1 and isinstance(parent, list):
        parent.insert(key, copy.deepcopy(parent[key]))
    elif way == 2 and isinstance(parent[key], int):
        parent[key] += chance.choice([-2, -1, 1, 2, 1000])
    else:
        parent[key] = copy.deepcopy(other[other_key] if way == 3 else chance.choice(ODD))


def spoilt_bytes(data):
    """Mostly near an end, where a zip has its records."""
    at = chance.choice(
        [chance.randrange(len(data) + 1), chance.randrange(60), -chance.randrange(1, 400)]
    )
    return (
        data[:at] + chance.randbytes(chance.randrange(1, 3)) + data[at:][chance.randrange(1, 4) :]
    )


def spoilt(members):
    manifest, members, way = json.loads(members[MANIFEST]), dict(members), chance.randrange(8)
    for _ in range(chance.choice([1, 1, 2, 4]) if way > 1 else 0):
        spoil_a_record(manifest)
    members[MANIFEST] = json.dumps(manifest).encode()
    if way == 1:
        name = chance.choice(list(members))
        members[name] = spoilt_bytes(members[name])
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue() if way else spoilt_bytes(file.getvalue())


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@contextlib.contextmanager
def memory_limited():
    """A call takes what the model asks for. Loading gets no limit, since it must need none."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (CALL_MEMORY, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def main(seconds):
    warnings.simplefilter("ignore")
    calls = torch.load(STORED / "calls.pt").items()
    seeds = [(members_of(STORED / f"{name}.pt"), inputs) for name, (inputs, _) in calls]
    tried = loaded = ran = 0
    end = time.process_time() + seconds
    while time.process_time() < end:
        members, inputs = chance.choice(seeds)
        tried += 1
        # It stays behind if the process ends.
        Path("last.pt").write_bytes(spoilt(members))
        try:
            model = torch.jit.load("last.pt")
        except RuntimeError:
            continue
        loaded += 1
        with memory_limited(), contextlib.suppress(Exception):
            model(*inputs)
            ran += 1
        del model
    print(f"{tried} inputs, of which {loaded} loaded and {ran} ran")


if __name__ == "__main__":
    main(float(sys.argv[1]))
