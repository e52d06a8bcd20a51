# SPDX-License-Identifier: MIT
"""Real language models, as each publisher's tool writes them, against ONNX Runtime."""

import numpy as np
import pytest

from decoders import Reference
from graphs import assert_matches
from support import fetch_model
from test_python import vneuron  # noqa: F401

pytestmark = pytest.mark.full

HEAD_WIDTH = 64
# "The capital of France is Paris, and the capital of", as each tokenizer has it.
PROMPTS = {
    "smollm2": [504, 3575, 282, 4649, 314, 7042, 28, 284, 260, 3575, 282],
    "gpt2": [464, 3139, 286, 4881, 318, 6342, 11, 290, 262, 3139, 286],
}


def file_of(name):
    return fetch_model(name) / "model.onnx"


@pytest.mark.parametrize(
    "name", ["smollm2-optimum", "smollm2-merged", "smollm2-fp32", "gpt2-optimum", "gpt2-merged"]
)
def test_float32_gives_the_same_logits_and_tokens(vneuron, name):  # noqa: F811
    prompt, path = PROMPTS[name.split("-")[0]], file_of(name)
    tokens = list(Reference(path, HEAD_WIDTH).generate(prompt, 64))
    with vneuron.Decoder(path, 128) as model:
        assert list(model.generate(prompt, 64)) == tokens
        model.reset()
        text = prompt + tokens
        assert_matches(model.step(text), Reference(path, HEAD_WIDTH).step(text), name)


def log_chances(model, text):
    logits = np.float64([model.step([token]) for token in text])
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize(
    "name",
    [f"smollm2-{form}" for form in ("fp16", "nbits8", "int4", "dynamic")]
    + [f"gpt2-{form}" for form in ("nbits8", "nbits4", "dynamic")],
)
@pytest.mark.filterwarnings("ignore:.*takes one token at a time")
def test_narrow_files_stray_no_further_than_in_onnx_runtime(vneuron, name):  # noqa: F811
    family = name.split("-")[0]
    prompt, whole = PROMPTS[family], file_of(f"{family}-optimum")
    # A greedy text repeats itself, and then a few uncertain tokens would decide the mean.
    with vneuron.Decoder(whole, 256) as model:
        text = prompt + list(model.generate(prompt, temperature=1, seed=0))
        model.reset()
        exact = log_chances(model, text)
    with vneuron.Decoder(file_of(name), len(text)) as model:
        ours, theirs = (
            (np.exp(exact) * (exact - log_chances(each, text))).sum(axis=1).mean()
            for each in (model, Reference(file_of(name), HEAD_WIDTH))
        )
    assert ours <= 1.1 * theirs
