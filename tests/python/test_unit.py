# SPDX-License-Identifier: MIT
"""The Check suites of tests/unit, as built for users and under ASan and UBSan."""

import pytest

from support import PLAIN, SANITIZED, TOP, assert_suites_passed, run, slow

SUITES = sorted(source.stem for source in (TOP / "tests/unit").glob("test_*.c"))


@pytest.mark.parametrize("suite", [slow(s) if s == "test_worker" else s for s in SUITES])
@pytest.mark.parametrize("build", [PLAIN, slow(SANITIZED)], ids=["plain", "sanitized"])
def test_suite(build, suite):
    result = run(build / "tests/unit" / suite, env={"CK_VERBOSITY": "normal"})
    assert_suites_passed(result.stdout)
