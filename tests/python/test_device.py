# SPDX-License-Identifier: MIT
"""The device suite on the embedded backend. test_guest.py runs it on the module."""

import pytest

from support import PLAIN, SANITIZED, run


@pytest.mark.parametrize("build", [PLAIN, SANITIZED], ids=["plain", "sanitized"])
@pytest.mark.parametrize("threads", ["1", "3"])
def test_device_suite(build, threads):
    result = run(build / "tests/device/device-suite", env={"VNEURON_THREADS": threads})
    assert "Failures: 0, Errors: 0" in result.stdout
