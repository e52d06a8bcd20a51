# SPDX-License-Identifier: MIT
"""Usage: fuzz_seeds.py FOLDER

Writes sound inputs for each of tests/fuzz's targets, whose first lines say what they take.
"""

import io
import json
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx import helper, load_from_string

import test_fusion
import test_layers
import test_layouts
import test_narrow_weights
import test_old_forms
import test_operators
import test_parts
import test_quantized
import test_sampling
import test_strips
import test_transformer_layers
import test_views
import test_winograd
from advice import parsed
from decoders import Style, decoder
from flows import Flow
from graphs import Graph, empty_shapes
from kubelet import CORES, DEVICES, pack, repeated
from pages import blocks
from support import TOP, VNEURON, run

LARGEST_SEED = 16384
NARROWINGS = [[], ["--weights=fp16", "--precision=bf16"], ["--weights=int8", "--precision=int8"]]
HEADER, SECTION, INSTRUCTION, OPERAND = 56, 24, 320, 40
INSTRUCTIONS = 6  # the kind of their section, which is also its place
FIRST_OPERAND = INSTRUCTION - 5 * OPERAND


def words():
    texts = ["0", "0-3", " 2 , 1,3 - 5 ", "1,4", "all", "3-1", "0,,1", "18446744073709551616"]
    yield from (struct.pack("<xH", total) + text.encode() for text in texts for total in (16, 600))
    lines = [
        "\1dbatch=1,16,1 sx=1x3x224x224 sscalar Rpast.*=present.* Pbf16 Wint4 N2 S7 w",
        "\1" + " ".join(f"dn{i}=1,2,3 sx{i}=2,3 Ra=b" for i in range(200)),
        "\2-r 8 -b 1K -e 1MiB -f 32 -d fp32 --check all_ones -t avg p99.9 max allr",
        "\2--nworkers=4 -N 2 --node-rank 1 -i 4kb -n 3 -w 0 --seed 5 -s a b -S barrier",
        "\2-r 2 --hosts-file \ufeffa\tslots=2\r\n#b\nc --report-to-json-file x permute",
    ]
    yield from (line.replace(" ", "\0").encode() for line in lines)
    yield b"\3cpu  1 2 3 4 5 6 7 8\ncpu0 1 2 3\nctxt 9\nMemTotal:  8 kB\nSwapFree:  1 kB\n"
    yield b"\x031 (a) b) S" + b" 7" * 30 + b"\0x\0"


def npy():
    block = np.arange(24).reshape(2, 3, 4)
    arrays = [block.astype(kind) for kind in ("<f4", ">f8", "?", "u1", "<c8", "V2", "U3")]
    for array in [*arrays, np.asfortranarray(block), np.float32(1), np.zeros((0, 3))]:
        file = io.BytesIO()
        np.save(file, array)
        yield file.getvalue()
        yield struct.pack("<H", array.nbytes) + file.getvalue()[10:].split(b"\n")[0].rstrip()


def ring():
    """The idle queue has handle 1, and the script's has 2."""
    queue, buffers, work = [2, 4], [1, 100, 1, 255, 1, 20], [9] * 6
    for program in range(3):
        for flags in range(4):
            job = [5, 6, 0, flags, 3, 0, 4, 2, 5, 0]
            for mishap in ([], [3, 4], [7], [3, 2, 0, 1, 3], [8, 0, 0], [8, 1, 1], [4, 0, 0, 0, 9]):
                yield bytes([*queue, *buffers, 2, program, 0, *job, 9, *mishap, *work, 6, *job, 9])


def framing():
    body = b"\x0a\x02\x08\x01"
    serve, read, reset = [6], [4], [3, 3, 0, 0, 4, 0, 0, 0, 8]
    whole = [1, 0, 1, len(body), *body]
    split = [2, 0, 0, 3, 0, 0, 0, *serve, 2, 0, 1, 2 + len(body), 0, len(body), *body]
    for method in range(32):
        call = [0, method, 0]
        yield bytes([*call, *whole, *serve, *read, *call, *split, *serve, *call, *reset, *serve])
    yield bytes([0, 1, 0, 1, 0, 0, 0, *serve] * 60 + [5, *serve, 5, *serve, *read])


def rendezvous():
    """A message is its type, rank, difference in the world's size, error and text."""
    hello, card, ask, leaving, welcome, later, refused, table, missing, _, lost, failed = range(12)

    def message(kind, rank=0, text=b""):
        return [0, kind, rank, 0, 0, len(text), *text]

    for start in range(0, 12, 2):
        ranks = range(2 + start // 4)
        joining = [
            *ranks[1:],
            *(x for rank in ranks for x in [rank, *message(hello, rank, b"job")]),
        ]
        cards = [x for rank in ranks for x in [rank, *message(ask), rank, *message(card)]]
        for end in (message(leaving), message(failed, 0, b"why"), [7]):
            yield bytes([start, *joining, *cards, 1, *end, 9, 9, *message(hello, 1)])
        met = [*message(welcome), *message(missing, 0, b"rank 0"), *message(table), 6]
        for end in (message(lost), message(failed, 0, b"why"), [7]):
            yield bytes([start + 1, 5, 0, *met, *end, 6])
        yield bytes([start + 1, 5, 0, *message(later), 5, 0, 5, 0, *message(refused), 6])
    yield bytes([0, *range(1, 72)])


def transport():
    for kind in range(6):
        for dtype, count in ((1, 3), (2, 6000), (66, 0)):
            for group in ([0], [3, 3, 0, 1]):
                for letters in ([], [6, 9], [0, 0, 7, 1, 0]):
                    head = struct.pack("<3BH2B", kind, dtype, 64, count, 3, 1)
                    yield head + bytes(group + letters)


def kubelet():
    ids = repeated(1, range(4))
    for number, resource in enumerate((DEVICES, CORES)):
        share = pack((1, resource), *repeated(2, [1, 2]))
        pod = pack((1, "pod"), (2, "team"), (3, pack((1, "main"), (2, share))))
        entry = {"ResourceName": resource, "DeviceIDs": {"-1": ["0", "5"]}}
        yield b"\0" + pack((1, pod))
        yield bytes([1 + 6 * number]) + pack((1, pack(*ids, (2, "1"), (3, 2))))
        yield bytes([2 + 6 * number]) + pack((1, pack(*ids)))
        yield b"\4" + json.dumps({"Data": {"PodDeviceEntries": [entry]}}).encode()
    trailers = b"\x88\0\x0bgrpc-status\x012\0\x0cgrpc-message\x05a%20b"
    yield bytes([3, 0, 0, len(trailers), 1, 5, 0, 0, 0, 1]) + trailers
    yield bytes([3, 0, 0, 11, 7, *[0] * 13]) + b"bye"
    yield b"\x051 3 team pod main\n"


def files():
    texts = [
        *([(TOP / "system" / name).read_text()] for name in ("vneuron.conf", "neuron-rtd.config")),
        *([] for _ in range(5)),
    ]
    texts[0] += ['# a note\nprofile = inf1.xlarge\r\nstate_dir = "/run/a b"\n']
    texts[1] += blocks("daemon.md", "json")
    texts[1] += [
        '{"devices": [1, 2, 3], "num_hugepages_per_device": 8, "drop_all_capabilities": false,'
        ' "a": {"infer_timeout": 5, "infer_queue_size": 4}}'
    ]
    texts[2] += blocks("tools.md", "json")
    texts[3] += ['{"a": [18446744073709551615, -9223372036854775809, 1.5e3, "\\"7\\u0000"]}']
    texts[5] += [
        "\r150000 100000\0049999\00299\x0finactive_file 5\00250\003100" + member
        for member in ("0::/\n", "1:cpu,cpuacct:/\n")
    ]
    texts[6] += ["unix:/run/a.sock", "127.0.0.1:80", "[::1]:80", "80", "caf\xe9\u202e\x1b"]
    yield from (bytes([kind]) + text.encode() for kind, some in enumerate(texts) for text in some)
    for save in (np.savez, np.savez_compressed):
        for dtype in ("<f8", ">i8", "?", "<f2", "u1"):
            save(file := io.BytesIO(), np.arange(3).astype(dtype), café=np.ones((2, 1)))
            yield b"\4" + file.getvalue()


def models():
    """Every graph that the compiler's tests have a name for."""
    tables = [test_operators.cases, test_layers.cases, test_views.cases, test_fusion.misses]
    tables += [test_winograd.CASES, test_narrow_weights.cases, test_strips.cut]
    tables += [test_transformer_layers.cases, test_transformer_layers.fused]
    tables += [test_layouts.cases, test_quantized.fused, test_quantized.others]
    tables += [test_sampling.cases, test_old_forms.fused]
    return serialized(tables)


def serialized(tables):
    for build, opset in (case for table in tables for case in table.values()):
        graph = Graph(opset)
        outputs = build(graph)
        names = [outputs] if isinstance(outputs, str) else outputs
        yield graph.model(map(helper.make_empty_tensor_value_info, names)).SerializeToString()


def cut_models():
    """The fuzzer compiles those of odd length in parts, and so each comes with a padded twin."""
    bodies = (test_parts.STATIC | test_parts.DYNAMIC).values()
    texts = [parsed(test_parts.model_text(body)).SerializeToString() for body in bodies]
    models = [*serialized([test_parts.cases]), *texts]
    return [*models, *(model + b"\x32\x01x" for model in models)]


def flows():
    """Branches, loops and state. The fuzzer often passes --state '*=*_next' too."""
    return [Flow(seed).model.SerializeToString() for seed in range(40)]


def beyond_one_program():
    """With the options that the fuzzer infers from "stage" and "bucket". A world has one rank."""
    layers = "t = Transpose(x)  a = MatMul(t, x)  b = MatMul(x, a)  c = Tanh(b)  d = MatMul(c, a)"
    ranks = """a = vneuron.AllReduce<reduction="max">(x)  b = vneuron.AllGather<group_size=1>(a)
        c = vneuron.ReduceScatter<group_size=1, ranks=[1, 0], axis=1>(b)
        y = vneuron.AllToAll<group_size=1, split_axis=1>(c)"""
    for shape, body, options in (
        ("4, 8", f"{layers}  stage = Add(d, x)  y = Relu(stage)", ["--cores=3"]),
        ("bucket, 8", f"{layers}  y = Add(d, x)", ["--dim=bucket=1,4"]),
        ("4, 8", ranks, []),
        ("4, 8", "a = Relu(x)  b = vneuron.AllReduce(a)  y = Add(a, b)", []),
    ):
        model = parsed(f"(float[{shape}] x) => (float[{shape}] y) {{ {body} }}")
        yield model.SerializeToString(), options


def external_models():
    """The fuzzer has a file of that name."""
    for location in ("weights", "../weights"):
        place = f'["location": "{location}", "offset": "64", "length": "32"]'
        text = f"(float[8] x) => (float[8] y) <float[8] w = {place}> {{ y = Add(x, w) }}"
        yield parsed(text).SerializeToString()


def decoders(**sizes):
    """The fuzzer passes --max-tokens where there is a cache."""
    styles = [{"window": 3}, {"attention": "Attention"}, {"attention": "GroupQuery", "bits": 4}]
    return [decoder(Style(layers=1, **style, **sizes)).SerializeToString() for style in styles]


def compiled(model, *options, is_decoder=False):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.onnx").write_bytes(model)
        shapes = ["--max-tokens=16"] if is_decoder else empty_shapes(load_from_string(model).graph)
        run(VNEURON, "compile", "m.onnx", "-o", "m.vneff", *shapes, *options, cwd=folder)
        return Path(folder, "m.vneff").read_bytes()


def instructions_of(vneff):
    """With a slot of its own for each operand."""
    start, size = struct.unpack_from("<8x2Q", vneff, HEADER + INSTRUCTIONS * SECTION)
    for at in range(start, start + size, INSTRUCTION):
        instruction = bytearray(vneff[at : at + INSTRUCTION])
        types = instruction[FIRST_OPERAND + 10 :: OPERAND]
        layouts = instruction[FIRST_OPERAND + 11 :: OPERAND]
        bits = instruction[FIRST_OPERAND + 14 :: OPERAND]
        for slot in (slot for slot, dtype in enumerate(types) if dtype):
            struct.pack_into("<QH", instruction, FIRST_OPERAND + slot * OPERAND, 0, slot)
        yield bytes(instruction[:8] + types + layouts + bits), bytes(instruction)


def write_seeds(folder):
    onnx = list(models())
    vneffs = [compiled(model) for model in onnx]
    plans = [compiled(model, "--state=*=*_next") for model in flows()]
    wider = list(beyond_one_program())
    plans += [compiled(model, *options) for model, options in wider]
    narrow = [compiled(model, *x, is_decoder=True) for model in decoders() for x in NARROWINGS]
    kinds = dict(pair for vneff in vneffs + narrow for pair in instructions_of(vneff))
    seeds = {
        "files": files(),
        "framing": framing(),
        "instruction": [kind + bytes([isa, 128, 0]) for kind in kinds.values() for isa in range(3)],
        "kubelet": kubelet(),
        "npy": npy(),
        "onnx": [
            *onnx,
            *cut_models(),
            *flows(),
            *decoders(width=2, inner=4),
            *(model for model, _ in wider),
            *external_models(),
        ],
        "rendezvous": rendezvous(),
        "ring": ring(),
        "transport": transport(),
        "vneff": [
            *vneffs[::4],
            *plans,
            *(file.read_bytes() for file in TOP.glob("tests/abi/*.vneff")),
        ],
        "words": words(),
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(data for data in inputs if len(data) <= LARGEST_SEED):
            (folder / target / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
