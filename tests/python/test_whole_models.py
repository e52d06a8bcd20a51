# SPDX-License-Identifier: MIT
"""Speech synthesisers, detectors and a transcriber, through vneuron.Model, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from tokenizers import Tokenizer

import speech
from graphs import describe
from linked import python
from workloads import TOLERANCE, fetch, relative_error

pytestmark = pytest.mark.system

RANDOM = np.random.default_rng(0)


@pytest.fixture
def ours(tmp_path, package):
    def call(path, inputs):
        np.savez(tmp_path / "in.npz", **inputs)
        code = f'np.savez("out.npz", **vneuron.Model({str(path)!r}).run(np.load("in.npz")))'
        python(code, env=package, cwd=tmp_path)
        return dict(np.load(tmp_path / "out.npz"))

    return call


def theirs(path, inputs):
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def test_piper(ours):
    folder = fetch("piper")
    arguments = folder / "model.onnx", speech.piper_inputs(folder, speech.PHONEMES)
    assert relative_error(ours(*arguments), theirs(*arguments)) <= TOLERANCE


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "port", "shape"),
    [("detr", "pixel_values", (1, 3, 320, 416)), ("detector", "images", (1, 3, 240, 320))],
)
def test_detector(ours, name, port, shape):
    arguments = fetch(name) / "model.onnx", {port: RANDOM.random(shape, "f")}
    expected = theirs(*arguments)
    assert all(array.size for array in expected.values())
    assert relative_error(ours(*arguments), expected) <= TOLERANCE


@pytest.mark.full
def test_whisper_writes_down_what_piper_says(ours):
    piper, folder = fetch("piper"), fetch("transcriber")
    wave = ours(piper / "model.onnx", speech.piper_inputs(piper, speech.PHONEMES))["output"].ravel()
    times = np.arange(480000) * speech.RATE / 16000
    audio = np.interp(times, np.arange(len(wave)), wave, right=0).astype("f")[None]
    words = Tokenizer.from_file(str(folder / "words.json"))
    # The start of a transcript, English, transcribing, and no times; and the end of a text.
    prompt, end = [50258, 50259, 50359, 50363], 50257

    def transcribe(run):
        heard, tokens = run(folder / "model.onnx", {"audio": audio}), list(prompt)
        while tokens[-1] != end and len(tokens) < 30:
            (logits,) = run(
                folder / "decoder.onnx", {"tokens": np.array([tokens]), **heard}
            ).values()
            tokens.append(int(logits.argmax()))
        return tokens[len(prompt) : -1]

    tokens = transcribe(ours)
    assert tokens == transcribe(theirs)
    assert "the quick brown" in words.compile().decode(tokens).lower()


@pytest.mark.full
def test_kokoro(ours, tmp_path):
    """It takes the phases of a source, whose silent bins hold only rounding errors.

    No two runtimes agree on those. So it is compared up to the pitch, and from the phases on.
    """
    model = onnx.load(fetch("kokoro") / "model.onnx")
    nodes = {
        node.name.removeprefix("/decoder/decoder/generator/"): node for node in model.graph.node
    }
    pitch, phases = nodes["f0_upsamp/Resize"].output[0], nodes["noise_convs.0/Conv"].input[0]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, (pitch, phases)))
    onnx.save(model, tmp_path / "whole.onnx")
    inputs = {
        "input_ids": np.array([[0, *RANDOM.integers(16, 150, 20), 0]]),
        "style": RANDOM.normal(scale=0.1, size=(1, 256)).astype("f"),
        "speed": np.float32([1]),
    }
    actual, expected = (run(tmp_path / "whole.onnx", inputs) for run in (ours, theirs))
    assert relative_error({pitch: actual[pitch]}, {pitch: expected[pitch]}) <= TOLERANCE
    assert actual["waveform"].shape == expected["waveform"].shape
    assert np.isfinite(actual["waveform"]).all()

    for node in model.graph.node:
        node.input[:] = ["phases" if name == phases else name for name in node.input]
    model.graph.input.append(describe("phases", expected[phases]))
    del model.graph.output[1:]
    onnx.save(model, tmp_path / "rest.onnx")
    actual = ours(tmp_path / "rest.onnx", inputs | {"phases": expected[phases]})
    assert relative_error(actual, {"waveform": expected["waveform"]}) <= TOLERANCE
