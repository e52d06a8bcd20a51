# SPDX-License-Identifier: MIT
"""Each must compile whole, and be right for other inputs than its example."""

import pytest

import architectures
import torch_neuronx
from tensor_error import error_of
from helpers import assert_agree

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", architectures.NAMES)
def test_architecture(name):
    model, inputs = architectures.build(name)
    traced = torch_neuronx.trace(model, inputs())
    first, second = inputs(), inputs()
    assert_agree(traced(*first), model(*first))
    assert error_of(traced(*second), model(*first)) > 1e-3
