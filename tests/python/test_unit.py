# SPDX-License-Identifier: MIT
"""The Check suites of tests/unit, as built for users and under ASan and UBSan."""

import pytest

from isas import BASIC, FEATURES, on
from support import PLAIN, SANITIZED, TOP, assert_suites_passed, run, slow

SOURCES = {path.stem: path.read_text() for path in sorted((TOP / "tests/unit").glob("test_*.c"))}
WITH_KERNELS = [name for name, text in SOURCES.items() if "tested_set()" in text]
WITH_DOT_PRODUCTS = ["test_attention", "test_bytes", "test_narrow", "test_product"]
builds = pytest.mark.parametrize("build", [PLAIN, slow(SANITIZED)], ids=["plain", "sanitized"])


def check(program, **settings):
    assert_suites_passed(run(program, env={"CK_VERBOSITY": "normal"} | settings).stdout)


@builds
@pytest.mark.parametrize("suite", [name for name in SOURCES if name not in WITH_KERNELS])
def test_suite(build, suite):
    check(build / "tests/unit" / suite)


@builds
@pytest.mark.parametrize(
    ("isa", "suite"),
    [
        on(isa, suite, marks=[pytest.mark.slow] * (suite == "test_worker" or isa not in BASIC))
        for isa in FEATURES
        for suite in (WITH_KERNELS if isa in BASIC else WITH_DOT_PRODUCTS)
    ],
)
def test_kernels(build, isa, suite):
    check(build / "tests/unit" / suite, TEST_ISA=isa)


def test_a_set_that_the_cpu_lacks_is_not_replaced_by_another():
    result = run(PLAIN / "tests/unit/test_pool", env={"TEST_ISA": "mmx"}, check=False)
    assert result.returncode == 1
    assert "this CPU has no mmx" in result.stdout
