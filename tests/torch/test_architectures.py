# SPDX-License-Identifier: MIT
"""Each must compile whole, and be right for other inputs than its example."""

import pytest
import timm

import architectures
import torch_neuronx
from helpers import assert_agree
from tensor_error import error_of

pytestmark = [pytest.mark.full, pytest.mark.survey]

# With random weights it magnifies rounding, until two of PyTorch's own kernels differ by 4e-5.
TRAINED = {"inception_v3": "inception_v3.tv_in1k"}


@pytest.mark.parametrize("name", architectures.NAMES)
def test_architecture(name):
    model, inputs = architectures.build(name)
    if name in TRAINED:
        model = timm.create_model(TRAINED[name], pretrained=True).eval()
    traced = torch_neuronx.trace(model, inputs())
    first, second = inputs(), inputs()
    assert_agree(traced(*first), model(*first))
    assert error_of(traced(*second), model(*first)) > 1e-3
