# SPDX-License-Identifier: MIT
"""ONNX's own test cases: none is wrong, none crashes, and docs/operators.md tells the truth."""

import copy
import random
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import onnx
import pytest

import conformance
from graphs import empty_shapes
from support import SANITIZED_VNEURON, VNEURON, run


def unexplained(results):
    return [
        (case.name, reason)
        for case, (verdict, reason) in results
        if conformance.is_unexplained(case, verdict)
    ]


def count_passed(results):
    return sum(verdict == "passed" for _, (verdict, _) in results)


@pytest.fixture(scope="session")
def debian():
    return conformance.judge_all(list(conformance.debian_cases()), SANITIZED_VNEURON)


@pytest.fixture(scope="session")
def newest():
    return conformance.judge_all(conformance.newest_cases(), VNEURON)


@pytest.mark.system
def test_debians_cases(debian):
    assert unexplained(debian) == []
    assert count_passed(debian) >= 982


@pytest.mark.slow
def test_the_newest_cases(newest):
    assert unexplained(newest) == []
    assert count_passed(newest) >= 1889


@pytest.mark.slow
def test_more_are_right_than_in_onnx_runtime(newest):
    theirs = sum(conformance.is_right_in_onnx_runtime(case) for case, _ in newest)
    print(f"ONNX Runtime has {theirs} right")
    assert count_passed(newest) > theirs > len(newest) // 2


@pytest.mark.system
def test_the_table_of_operators_is_from_this_run(debian, newest):
    assert conformance.PAGE.read_text() == conformance.page(debian, newest, VNEURON)


ODD_NUMBERS = [0, 1, 2, 3, -1, -2, 7, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, -(2**63)]


def spoil(model, choose):
    """Changes one size, type, attribute, operand or constant, or the opset."""
    node, port = choose.choice(model.graph.node), choose.choice(model.graph.input)
    dims = port.type.tensor_type.shape.dim
    numbers = [each for each in node.attribute if each.type in (each.INT, each.INTS)]
    match choose.randrange(9):
        case 0 | 1 if dims:
            choose.choice(dims).dim_value = choose.choice([0, 1, 2, 3, 5])
        case 2 if dims:
            del dims[choose.randrange(len(dims)) :]
        case 3:
            for _ in range(choose.choice([1, 1, 4])):
                dims.add().dim_value = choose.choice([1, 2])
        case 4:
            port.type.tensor_type.elem_type = choose.choice([1, 2, 6, 7, 9, 10])
        case 5 | 6 if numbers:
            attribute, number = choose.choice(numbers), choose.choice(ODD_NUMBERS)
            attribute.i = number
            if attribute.ints:
                attribute.ints[choose.randrange(len(attribute.ints))] = number
        case 7 if node.input:
            node.input[choose.randrange(len(node.input))] = choose.choice(["", port.name])
        case _:
            model.opset_import[0].version = choose.choice([6, 9, 10, 11, 13, 18, 23])


def outcome_of_spoiling(case, seed):
    choose, model = random.Random(seed), copy.deepcopy(case.model)
    # Small integer inputs are the ones that decide shapes.
    for port, value in zip(model.graph.input, map(conformance.to_array, case.inputs), strict=False):
        if value.size <= 8 and choose.random() < 0.8:
            array = value.copy()
            if array.dtype == np.int64 and array.size and choose.random() < 0.4:
                array.flat[choose.randrange(array.size)] = choose.choice(ODD_NUMBERS)
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
    for _ in range(choose.randrange(3)):
        spoil(model, choose)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        result = run(
            SANITIZED_VNEURON, "inspect", file.name, *empty_shapes(model.graph), check=False
        )
    form = r"(vneuron: note: .+\n)*(vneuron: .+; .+\n)?"
    clean = result.returncode in (0, 1) and re.fullmatch(form, result.stderr)
    return (
        None if clean and "faulty" not in result.stderr else (case.name, seed, result.stderr[:600])
    )


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, pytest.param(6, marks=pytest.mark.full)])
def test_no_spoilt_case_crashes_the_compiler(newest, rounds):
    cases = [
        case
        for case, (verdict, _) in newest
        if verdict == "passed" and len(case.model.graph.node) == 1 and case.model.graph.input
    ] * rounds
    with ThreadPoolExecutor(2) as pool:
        failures = [
            each for each in pool.map(outcome_of_spoiling, cases, count(rounds * 10**5)) if each
        ]
    assert not failures, "\n".join(map(str, failures))
