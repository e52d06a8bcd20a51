# SPDX-License-Identifier: MIT
"""ONNX's own test cases: none is wrong, none crashes, and docs/operators.md tells the truth."""

import pytest

import conformance
from support import SANITIZED, VNEURON


def unexplained(results):
    return [
        (case.name, reason)
        for case, (verdict, reason) in results
        if verdict == "failed" and not conformance.has_wrong_data(case)
    ]


@pytest.fixture(scope="session")
def debian():
    return conformance.judge_all(
        list(conformance.debian_cases()), SANITIZED / "userspace/tools/vneuron"
    )


@pytest.fixture(scope="session")
def newest():
    return conformance.judge_all(conformance.newest_cases(), VNEURON)


def test_debians_cases(debian):
    assert unexplained(debian) == []
    assert sum(verdict == "passed" for _, (verdict, _) in debian) >= 780


def test_the_newest_cases(newest):
    assert unexplained(newest) == []


def test_the_table_of_operators_is_from_this_run(debian, newest):
    assert conformance.PAGE.read_text() == conformance.page(debian, newest, VNEURON)
