# SPDX-License-Identifier: MIT
"""Each must compile whole, and be right for other inputs than its example."""

import pytest

import architectures
import torch_neuronx
from helpers import assert_agree
from tensor_error import error_of

pytestmark = [pytest.mark.full, pytest.mark.survey]

# With random weights, even eager PyTorch is nearly half of the tolerance from float64.
MAGNIFY_ROUNDING = {"inception_v3"}


@pytest.mark.parametrize("name", architectures.NAMES)
def test_architecture(name):
    model, inputs = architectures.build(name)
    traced = torch_neuronx.trace(model, inputs())
    first, second = inputs(), inputs()
    got, expected = traced(*first), model(*first)
    assert error_of(traced(*second), expected) > 1e-3
    if name in MAGNIFY_ROUNDING:
        exact = model.double()(*(each.double() for each in first)).float()
        assert error_of(got, exact) <= 3 * error_of(expected, exact)
    else:
        assert_agree(got, expected)
