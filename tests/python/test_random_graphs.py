# SPDX-License-Identifier: MIT
"""Seeded random graphs against ONNX Runtime: odd sizes, broadcasts, strides and shared values."""

import math
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

from graphs import check


def random_shape(choose, count):
    shape = []
    for _ in range(choose.randrange(4)):
        shape.append(choose.choice([size for size in range(1, 7) if count % size == 0]))
        count //= shape[-1]
    return [*shape, count]


def random_step(g, choose, x, shape):
    """Applies one operator, and gives its result and that result's shape."""
    return choose.choice([common_step, rarer_step])(g, choose, x, shape)


def rarer_step(g, choose, x, shape):
    axis = choose.randrange(len(shape))
    size, small = shape[axis], math.prod(shape) < 1000

    def resized(size):
        return [*shape[:axis], size, *shape[axis + 1 :]]

    def along(number, otherwise):
        return [number if other == axis else otherwise for other in range(len(shape))]

    match choose.randrange(15):
        case 0 if small:
            mode = choose.choice(["constant", "edge", "reflect" if size > 2 else "edge"])
            return g.Pad(x, along(2, 0) + along(1, 0), mode=mode), resized(size + 3)
        case 1:
            flags = {"exclusive": choose.randrange(2), "reverse": choose.randrange(2)}
            return g.Add(g.Div(g.CumSum(x, axis, **flags), float(size)), x), shape
        case 2:
            k = choose.randint(1, size)
            return g.TopK(x, [k], axis=axis, largest=choose.randrange(2), outputs=2)[0], resized(k)
        case 3:
            indices = g.x(*resized(3), dtype="int64", low=-size, high=size - 1)
            return g.GatherElements(x, indices, axis=axis), resized(3)
        case 4:
            indices = g.x(*resized(5), dtype="int32", low=-size, high=size - 1)
            return g.ScatterElements(
                x, indices, g.x(*resized(5)), axis=axis, reduction="add"
            ), shape
        case 5 if small:
            return g.Tile(x, along(3, 1)), resized(3 * size)
        case 6 if len(shape) > 1:
            return g.Add(g.Trilu(x, choose.randint(-2, 2), upper=choose.randrange(2)), x), shape
        case 7 if small and len(shape) in (3, 4, 5):
            axes, stride = len(shape) - 2, choose.choice([1, 2])
            weights = g.w(shape[1], 3, *[3] * axes, low=-0.2, high=0.2)
            y = g.ConvTranspose(x, weights, g.w(3), strides=[stride] * axes, pads=[1] * 2 * axes)
            return y, [shape[0], 3, *((each - 1) * stride + 1 for each in shape[2:])]
        case 8 if len(shape) in (3, 4, 5):
            axes = len(shape) - 2
            weights = g.w(5, shape[1], *[3] * axes, low=-0.2, high=0.2)
            y = g.Conv(x, weights, g.w(5), strides=[2] * axes, pads=[1] * 2 * axes)
            return y, [shape[0], 5, *((each + 1) // 2 for each in shape[2:])]
        case 9 if small and len(shape) == 4:
            sizes = [*shape[:2], choose.randint(2, 9), choose.randint(2, 9)]
            return g.Resize(x, None, None, sizes, mode=choose.choice(["linear", "cubic"])), sizes
        case 10:
            letters = "abcdefg"[: len(shape)]
            equation = f"{letters},z{letters[axis]}->{letters.replace(letters[axis], 'z')}"
            return g.Einsum(x, g.w(7, size, low=-0.5, high=0.5), equation=equation), resized(7)
        case 11:
            return g.Where(g.x(*resized(1), dtype="bool"), x, g.Add(x, g.w(shape[-1]))), shape
        case 12:
            return g.Max(x, g.Slice(x, [-1], [-(10**6)], [axis], [-1])), shape
        case 13:
            return g.Sub(
                x,
                choose.choice([g.ReduceLogSumExp, g.ReduceMin])(g.Add(x, g.x(*shape)), axes=[axis]),
            ), shape
        case _:
            return g.Add(choose.choice([g.Elu, g.Softplus, g.LeakyRelu, g.HardSwish])(x), x), shape


def common_step(g, choose, x, shape):
    axis = choose.randrange(len(shape))

    def resized(size):
        return [*shape[:axis], size, *shape[axis + 1 :]]

    small = math.prod(shape) < 1000
    match choose.randrange(22):
        case 0 | 1:
            perm = choose.sample(range(len(shape)), len(shape))
            return g.Transpose(x, perm=perm), [shape[index] for index in perm]
        case 2 | 3:
            shape = random_shape(choose, math.prod(shape))
            return g.Reshape(x, shape), shape
        case 4:
            step = choose.choice([1, 2, -1, -2])
            start = min(1, shape[axis] - 1) if step > 0 else -1
            size = len(range(shape[axis])[start::step])
            return g.Slice(x, [start], [step * 10**6], [axis], [step]), resized(size)
        case 5 if small and len(shape) < 5:
            shape = [*shape[:axis], 3, *shape[axis:]]
            return g.Expand(g.Unsqueeze(x, [axis]), shape), shape
        case 6 if small:
            return g.Concat(g.Neg(x), x, axis=axis), resized(2 * shape[axis])
        case 7:
            # Not all of it, or a row of equal values would give nothing but rounding errors.
            return g.Sub(x, g.Mul(g.ReduceMax(x, axes=[axis]), 0.3)), shape
        case 8:
            return g.Add(g.Softmax(x, axis=axis), x), shape
        case 9 | 10 if len(shape) > 1:
            return g.MatMul(x, g.w(shape[-1], 6, low=-0.5, high=0.5)), [*shape[:-1], 6]
        case 11 | 12 if len(shape) in (3, 4):
            size, axes = choose.choice([1, 3]), len(shape) - 2
            weights = g.w(4, shape[1], *[size] * axes, low=-0.2, high=0.2)
            return g.Conv(x, weights, pads=[size // 2] * 2 * axes), [shape[0], 4, *shape[2:]]
        case 13 if len(shape) == 4:
            pool = choose.choice([g.MaxPool, g.AveragePool])
            return pool(x, kernel_shape=[2, 3], pads=[1, 1, 0, 1]), shape
        case 14:
            indices = g.x(3, dtype="int64", low=-shape[axis], high=shape[axis] - 1)
            return g.Gather(x, indices, axis=axis), resized(3)
        case 15 if len(shape) > 1:
            return g.MatMul(g.x(2, shape[-2], low=-0.5, high=0.5), x), [*shape[:-2], 2, shape[-1]]
        case 16:
            # Without a bias, a broadcast row would give nothing but rounding errors.
            gain, bias = g.w(*shape[axis:]), g.w(*shape[axis:])
            return g.LayerNormalization(x, gain, bias, axis=axis, epsilon=0.5), shape
        case 17:
            return g.Clip(x, -1.0, 1.5), shape
        case 18 | 19:
            vector = g.w(shape[axis], *[1] * (len(shape) - axis - 1))
            return choose.choice([g.Add, g.Mul])(x, vector), shape
        case _:
            return g.Add(x, g.x(*resized(1))), shape


@pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])
@pytest.mark.parametrize("seed", range(40))
def test_random_graph(tmp_path, seed, constant):
    check_random_graph(tmp_path, seed, constant)


@pytest.mark.full
def test_many_random_graphs(tmp_path):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        failures = pool.map(failure_of, [tmp_path] * 5000, range(40, 5040), chunksize=50)
        assert [failure for failure in failures if failure] == []


def failure_of(parent, seed):
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        try:
            check_random_graph(Path(folder), seed, constant=seed % 4 == 0)
        except AssertionError as error:
            return f"seed {seed}: {error}"
    return None


def check_random_graph(folder, seed, constant):
    """Branches keep values alive across one another, which tries the memory plan too."""

    def build(g):
        choose = random.Random(seed)
        shape = [choose.choice([1, 2, 3, 4, 5, 7, 11, 17][: 3 + 2 * axis]) for axis in range(4)]
        values = [(g.x(*shape), shape)]
        for _ in range(16):
            values.append(random_step(g, choose, *choose.choice(values[-2:])))
        return [name for name, _ in [*choose.sample(values[:-2], 2), *values[-2:]]]

    check(folder, build, constant=constant)
