# SPDX-License-Identifier: MIT
"""Operators on integers keep every digit.

Python's own numbers are the reference, since ONNX Runtime goes through double.
"""

import math
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest

from graphs import Graph, check, check_against

PRECISE = Context(prec=60)
MAX = 2**63 - 1

pytestmark = pytest.mark.parametrize("constant", [False, True], ids=["run", "folded"])


def of_every_size(g, count, bits):
    """Positive, and with any number of bits up to `bits`."""
    return (g.random.integers(2 ** (bits - 1), 2**bits, count) >> np.arange(count) % bits).tolist()


def power(base, exponent):
    exact = PRECISE.power(base, Decimal(float(np.float32(exponent))))
    return int(Context(prec=40).plus(exact))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_whole_power(tmp_path, constant, dtype):
    g, expected = Graph(15, constant), {}
    for exponent in [0, 1, 4, 5, 11, 19, 39]:
        bases = [base for base in range(-200, 200) if abs(base) ** exponent <= np.iinfo(dtype).max]
        x, powers = g.input(np.array(bases, dtype)), np.array([b**exponent for b in bases], dtype)
        expected |= {g.Pow(x, y): powers for y in [float(exponent), g.input(float(exponent))]}
    x = g.input(np.array([-1, -1, -1, 1, 2, 0], dtype))
    expected[g.Pow(x, [1e30, np.inf, -3, -np.inf, -1, 1e30])] = np.array([1, 1, -1, 1, 0, 0], dtype)
    check_against(tmp_path, g, expected)


def test_fractional_power(tmp_path, constant):
    g = Graph(15, constant)
    pairs = [
        (base, exponent)
        for exponent in [0.5, 1 / 3, 0.2, 0.8, 1.5, 1.6, 2.5, 7.3, 1e-9, -1e-9, -0.5]
        for base in of_every_size(g, 200, int(min(36 / abs(exponent), 63)))
    ]
    # Whole results, their neighbours, and a whole exponent among the others.
    roots = of_every_size(g, 99, 23)
    pairs += [(root**2 + beside, 0.5) for root in roots for beside in [-1, 0, 1]]
    pairs += [(root**4, 1.25) for root in range(600)]
    pairs += [(9, 14.5), (2**40, 1.5), (4, 31 - 0.5), (MAX, 0.5), (-7, 21)]
    bases, exponents = zip(*pairs, strict=True)
    y = g.Pow(g.input(bases), g.input(np.float32(exponents)))
    check_against(tmp_path, g, {y: np.array([power(*pair) for pair in pairs])})


@pytest.mark.slow
def test_fractional_power_of_a_large_constant(tmp_path, constant):
    g = Graph(15, constant)
    r = g.Range(0, 1024, 1)
    y = g.Pow(g.Abs(g.Sub(g.Unsqueeze(r, [1]), r)), g.input(0.5))
    distances = np.abs(np.arange(1024)[:, None] - np.arange(1024))
    check_against(tmp_path, g, {y: np.int64(np.sqrt(distances))})


def test_fractional_power_that_is_no_integer(tmp_path, constant):
    g = Graph(15, constant)
    bases = g.input([-4, 0, 0, 1, 1, 2, 2, 2, MAX, MAX])
    exponents = g.input([0.5, 0.5, -0.5, -99.5, np.nan, np.nan, 63.5, -70.5, 1.5, -0.5])
    expected = np.array([0, 0, MAX, 1, 1, 0, MAX, 0, MAX, 0])
    check_against(tmp_path, g, {g.Pow(bases, exponents): expected})


def test_real_to_a_large_integer_power(tmp_path, constant):
    def build(g):
        return g.Pow(g.input([-1.0, -1.0, 1.0000001, -2.0]), g.input([2**24 + 1, 2**40, 2**25, 3]))

    check(tmp_path, build, constant=constant)


def towards_zero(number):
    return int(Fraction(number))


def log_sum_exp(row):
    return max(row) + Fraction(math.log(sum(math.exp(item - max(row)) for item in row)))


def signed_rows(g, bits):
    sizes = np.array(of_every_size(g, 600, bits)).reshape(-1, 3)
    return (sizes * g.random.choice([-1, 1], sizes.shape)).tolist()


REDUCTIONS = {
    "ReduceL2": (
        lambda row: math.isqrt(sum(item * item for item in row)),
        lambda g, bits: [
            *signed_rows(g, bits - 1),
            *([3 * n, 4 * n - less, 0] for n in of_every_size(g, 99, bits - 3) for less in [0, 1]),
            *([n, 1, 0] for n in of_every_size(g, 99, bits)),
            [2**bits - 1, 0, 0],
            [0, 0, 0],
        ],
    ),
    "ReduceMean": (
        lambda row: Fraction(sum(row), len(row)),
        lambda g, bits: [*signed_rows(g, bits), [2**bits - 1] * 3, [-(2**bits)] * 3, [3, -1, 0]],
    ),
    "ReduceLogSum": (
        lambda row: PRECISE.ln(sum(row)),
        lambda g, bits: [
            *([int(PRECISE.exp(n)), more, 0] for n in range(bits // 2) for more in [0, 1]),
            [2**bits - 1, 31 - 2**bits, 0],
            [2**bits - 1] * 3,
        ],
    ),
    "ReduceLogSumExp": (
        log_sum_exp,
        lambda g, bits: [
            *([n, n - gap, n - gap] for n, _, _ in signed_rows(g, bits - 1) for gap in [0, 1, 900]),
            [2**bits - 1, -(2**bits), 0],
        ],
    ),
}


@pytest.mark.parametrize("operator", REDUCTIONS)
def test_reduction(tmp_path, constant, operator):
    reduce, make_rows = REDUCTIONS[operator]
    g, expected = Graph(18, constant), {}
    for dtype, bits in [("int32", 31), ("int64", 63)]:
        rows = make_rows(g, bits)
        y = g.node(operator, g.input(np.array(rows, dtype)), [1], keepdims=0)
        expected[y] = np.array([towards_zero(reduce(row)) for row in rows], dtype)
    check_against(tmp_path, g, expected)


def test_shrink(tmp_path, constant):
    g, expected = Graph(18, constant), {}
    items = [*range(-4, 5), 2**24, 2**24 + 1, -(2**24) - 1, 2**55 + 1, -(2**55) - 1]
    for lambd, bias in [(0.5, 0.0), (1.5, 1.5), (1.0, 2.5), (2.0**24, -0.25)]:
        shrunk = [(n - Fraction(bias) * (1 if n > 0 else -1)) * (abs(n) > lambd) for n in items]
        y = g.Shrink(g.input(items), lambd=lambd, bias=bias)
        expected[y] = np.array([towards_zero(item) for item in shrunk])
    check_against(tmp_path, g, expected)


def test_dequantize_subtracts_before_it_rounds(tmp_path, constant):
    def build(g):
        return g.DequantizeLinear(g.input(np.int32([2**30 + 1, 2**30 - 3])), 0.5, np.int32(2**30))

    check(tmp_path, build, constant=constant)


def test_the_rest_never_meet_a_float(tmp_path, constant):
    g = Graph(19, constant)
    a, b = 2**56 + g.values(4, 4, dtype="int64", low=1, high=99), g.values(4, 4, dtype="int64")
    x, small, low = g.input(a), g.input(b), 2**56 + 41
    medium = (a[:, :2] >> 27) + a[:, 2:] % 100
    expected = {
        g.MatMul(x, small): a @ b,
        g.Gemm(x, small, x): a @ b + a,
        g.Einsum(x, small, equation="ij,ij->i"): (a * b).sum(1),
        g.Sum(x, x, small): a + a + b,
        g.Div(x, 3): a // 3,
        g.Mod(g.Neg(x), 1000): -a % 1000,
        g.Clip(x, low, low + 20): a.clip(low, low + 20),
        g.PRelu(g.Neg(x), [3]): -3 * a,
        g.CumSum(x, 1): a.cumsum(1),
        g.ReduceL1(g.Neg(x), [1], keepdims=0): a.sum(1),
        g.ReduceProd(g.input(medium), [1], keepdims=0): medium.prod(1),
        g.ReduceSumSquare(g.input(medium), [1], keepdims=0): (medium**2).sum(1),
        g.ArgMax(x, axis=1, keepdims=0): a.argmax(1),
        g.TopK(x, [4], outputs=2)[0]: -np.sort(-a),
        g.Pad(x, [1, 1, 1, 1], low): np.pad(a, 1, constant_values=low),
        g.Resize(x, None, [1.0, 2.0]): a.repeat(2, 1),
        g.ScatterElements(x, np.zeros((1, 4), int), a[:1], reduction="add"): a
        * [[2], [1], [1], [1]],
    }
    check_against(tmp_path, g, expected)
