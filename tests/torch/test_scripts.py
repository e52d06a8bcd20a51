# SPDX-License-Identifier: MIT
"""Whole scripts of the kinds that Neuron's users write, on trained models. Each checks itself."""

import sys
from pathlib import Path

import pytest

from helpers import run

pytestmark = pytest.mark.full

SCRIPTS = sorted(Path(__file__).parent.glob("scripts/*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(script):
    run(sys.executable, script, PYTHONPATH=":".join(sys.path))
