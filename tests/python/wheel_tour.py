# SPDX-License-Identifier: MIT
"""Each part of the package, where there is no pytest. test_portable.py makes the files."""

import pickle
import unittest

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import vneuron

refused = unittest.TestCase().assertRaisesRegex


class Foreign:
    """Another library's tensor, which speaks only DLPack."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


def models():
    x, expected = np.load("x.npy"), np.load("expected.npy")
    with vneuron.Model("fashion.onnx", cores=[0, 1]) as model:
        for rows in (50, 7, 50):
            assert_allclose(model(x[:rows]), expected[:rows], atol=1e-4)
        answer = model.run({"image": x.astype(np.float64)})["probabilities"]
        assert_allclose(answer, expected, atol=1e-4)
        assert vneuron.devices()[0].holders[0].cores == (0, 1)
        with refused(ValueError, "is given the shape"):
            model(x[0])
    with vneuron.Model("fashion.onnx", constants={"image": x}) as model:
        assert_allclose(model(), expected, atol=1e-4)


def state_and_tensors():
    with vneuron.Model("sum.onnx", state={"past": "new"}) as model:
        model.state["past"] = [10, 20]
        assert_array_equal(model(np.float16([1, 2])), [-11, -22])
        y = model.run_on_device({"x": model.to_device(np.float32([1, 2]))})["y"]
        model.detach()
        assert_array_equal(model.state["past"], [12, 24])
        assert_array_equal(pickle.loads(pickle.dumps(y)), [-12, -24])
        if hasattr(np, "from_dlpack"):
            assert_array_equal(model(Foreign(y)), [0, 0])
            return
        for use in (y.__dlpack__, lambda: model(Foreign(y))):
            with refused(BufferError, "DLPack needs NumPy 1.23"):
                use()


def decoders():
    with vneuron.Decoder("tiny.onnx", max_tokens=40) as decoder:
        assert_allclose(decoder.step(iter([1, 2, 3])), np.load("logits.npy"), atol=1e-4)
        assert len(list(decoder.generate([4], 5))) == 5
        assert len(list(decoder.generate([], 5, top_k=9, top_p=0.9, eos_token_id=set()))) == 5
        with refused(TypeError, "not text"):
            decoder.step("text")


models()
state_and_tensors()
decoders()
