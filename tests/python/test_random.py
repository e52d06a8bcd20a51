# SPDX-License-Identifier: MIT
"""Random operators: their distributions, and what a seed fixes."""

import numpy as np
import pytest

from advice import save
from linked import python
from support import SANITIZED_VNEURON, run

COUNT = 100_000
NOISE = "(float[4] x) => (float[] y) { y = RandomUniformLike%s(x) }"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(x, *options, model="m.onnx", env=None):
    np.save("x.npy", np.float32(x))
    run(SANITIZED_VNEURON, "run", model, "-i", "x.npy", "-o", "y.npy", *options, env=env)
    return np.load("y.npy")


def assert_independent(numbers):
    for distance in (1, 2, 3, 64, 1000):
        assert abs(np.corrcoef(numbers[:-distance], numbers[distance:])[0, 1]) < 0.015


def test_uniform():
    save("(float[N,M] x) => (float[] y) { y = RandomUniformLike<low=2.0, high=5.0>(x) }")
    numbers = drawn(np.zeros((100, COUNT // 100))).ravel()
    assert 2 <= numbers.min() < numbers.max() <= 5
    np.testing.assert_allclose(np.histogram(numbers, 10)[0], COUNT / 10, rtol=0.04)
    assert_independent(numbers)


def test_normal():
    save(
        f"(float[1] x) => (float[] y) {{ y = RandomNormal<mean=1., scale=2., shape=[{COUNT}]>() }}"
    )
    numbers = (drawn([0]) - 1) / 2
    shares = [np.mean(numbers < bound) for bound in (-2, -1, 0, 1, 2)]
    np.testing.assert_allclose(shares, [0.02275, 0.1587, 0.5, 0.8413, 0.97725], atol=0.005)
    assert_independent(numbers)


def test_bernoulli():
    save("(float[N,4] x) => (bool[] y) { y = Bernoulli<dtype=9>(x) }")
    shares = drawn(np.tile([0, 0.1, 0.7, 1], (COUNT, 1))).mean(0)
    assert (shares[0], shares[3]) == (0, 1)
    np.testing.assert_allclose(shares[1:3], [0.1, 0.7], atol=0.005)


def test_multinomial():
    save(f"(float[2,3] x) => (int32[] y) {{ y = Multinomial<sample_size={COUNT}>(x) }}")
    wanted = [[0.2, 0.5, 0.3], [0.9, 1e-30, 0.1]]
    shares = [np.bincount(row) / COUNT for row in drawn(np.log(wanted) + 3)]
    np.testing.assert_allclose(shares, wanted, atol=0.005)


def test_the_seed_decides_unless_the_node_has_its_own():
    save(NOISE % "")
    first = drawn([0] * 4)
    assert drawn([0] * 4, env={"VNEURON_THREADS": "2"}).tolist() == first.tolist()
    assert drawn([0] * 4, "--seed=1").tolist() != first.tolist()
    assert "every execution" in run(SANITIZED_VNEURON, "compile", "m.onnx", "-o", "m.vneff").stderr
    assert drawn([0] * 4, model="m.vneff").tolist() == first.tolist()
    save(NOISE % "<seed=3.0>")
    assert drawn([0] * 4).tolist() == drawn([0] * 4, "--seed=1").tolist() != first.tolist()


def test_each_node_and_each_turn_has_numbers_of_its_own():
    save("""(float[1] x) => (float[] y) <int64 n = {50}> {
        z, y = Loop<body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t, float[2] r) {
            d = Identity(c)  t = Identity(s)  p = RandomUniformLike(x)  q = RandomUniformLike(x)
            r = Concat<axis=0>(p, q) }>(n, , x) }""")
    assert len(set(drawn([0]).ravel())) == 100


def test_each_call_in_python_draws_anew(package):
    save(NOISE % "")
    code = """
def calls(**options):
    model = vneuron.Model("m.onnx", **options)
    return [tuple(model(np.zeros(4, "f"))) for _ in range(3)]

print(calls() == calls(), len({*calls(), *calls(seed=1)}))
"""
    assert python(code, env=package).stdout == "True 6\n"
