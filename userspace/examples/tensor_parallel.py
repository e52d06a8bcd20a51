# SPDX-License-Identifier: MIT
"""A transformer block, split over ranks by tensor parallelism, against the unsplit one.

    pip install onnx
    python tensor_parallel.py [RANKS]

Each rank has some of the heads and some of the inner columns. Twice, their parts are summed.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

TOKENS, HEADS, HEAD_WIDTH, INNER = 32, 8, 16, 512
WIDTH = HEADS * HEAD_WIDTH
# Each matrix, and the axis along which the ranks share it out.
MATRICES = dict.fromkeys(("wq", "wk", "wv"), ((WIDTH, WIDTH), 1))
MATRICES |= {"wo": ((WIDTH, WIDTH), 0), "up": ((WIDTH, INNER), 1), "down": ((INNER, WIDTH), 0)}
BLOCK = """
<ir_version: 10, opset_import: ["" : 23, "vneuron" : 1]>
block (float[1, {tokens}, {width}] x) => (float[1, {tokens}, {width}] y) {{
    normed = RMSNormalization(x, gain)
    q = MatMul(normed, wq)
    k = MatMul(normed, wk)
    v = MatMul(normed, wv)
    heads = Attention<is_causal = 1, q_num_heads = {heads}, kv_num_heads = {heads}>(q, k, v)
    our_attention = MatMul(heads, wo)
    attention = {summed}(our_attention)
    middle = Add(x, attention)

    renormed = RMSNormalization(middle, gain)
    inner = MatMul(renormed, up)
    activated = Gelu(inner)
    our_mlp = MatMul(activated, down)
    mlp = {summed}(our_mlp)
    y = Add(middle, mlp)
}}
"""


def save_block(path: Path, weights: dict[str, NDArray[np.float32]], rank: int, ranks: int) -> None:
    summed = "vneuron.AllReduce" if ranks > 1 else "Identity"
    text = BLOCK.format(tokens=TOKENS, width=WIDTH, heads=HEADS // ranks, summed=summed)
    model = onnx.parser.parse_model(text)
    own = {name: np.split(weights[name], ranks, axis)[rank] for name, (_, axis) in MATRICES.items()}
    own["gain"] = np.ones(WIDTH, np.float32)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in own.items())
    onnx.save(model, path)


def run_block(
    folder: Path, weights: dict[str, NDArray[np.float32]], ranks: int
) -> list[NDArray[np.float32]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        settings = os.environ | {"NEURON_RT_ROOT_COMM_ID": f"127.0.0.1:{probe.getsockname()[1]}"}
    processes = []
    for rank in range(ranks):
        save_block(folder / f"{rank}.onnx", weights, rank, ranks)
        command = ["vneuron", "run", f"{rank}.onnx", "--input=x.npy", f"--output={rank}.npy"]
        command += [f"--rank={rank}", f"--world-size={ranks}"]
        processes.append(subprocess.Popen(command, cwd=folder, env=settings))
    # One that fails before it has joined would leave the others waiting.
    for _ in processes:
        if os.wait()[1]:
            for process in processes:
                process.kill()
            sys.exit("a rank has failed")
    return [np.load(folder / f"{rank}.npy") for rank in range(ranks)]


def main() -> None:
    ranks = sys.argv[1] if len(sys.argv) > 1 else "4"
    if ranks not in ("2", "4", "8"):
        sys.exit(f"the {HEADS} heads can be shared among 2, 4 or 8 ranks")
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
        for name, (shape, _) in MATRICES.items()
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "x.npy", random.normal(size=(1, TOKENS, WIDTH)).astype(np.float32))
        (whole,), parts = (run_block(folder, weights, count) for count in (1, int(ranks)))
    error = np.abs(parts[0] - whole).max() / np.abs(whole).max()
    print("equal bytes on every rank:", all(x.tobytes() == parts[0].tobytes() for x in parts))
    print(f"error against the unsplit block: {error:.1e}")


if __name__ == "__main__":
    main()
