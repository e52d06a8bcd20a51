# SPDX-License-Identifier: MIT
"""vneuron.Decoder, and `vneuron compile --max-tokens` beneath it, on tiny models."""

import pickle
import re
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from command import refused
from decoders import VOCABULARY, Reference, Style, decoder, save_decoder
from graphs import assert_matches
from support import DEMO_MODEL, PREFIX, SANITIZED_VNEURON, TOP, VNEURON, run
from test_python import held, vneuron  # noqa: F401

TEXT = np.random.default_rng(0).integers(0, VOCABULARY, 300).tolist()
STYLES = {
    "optimum": {},
    "no-positions": {"inputs": ("attention_mask",)},
    "tokens-alone": {"inputs": (), "width": 6},
    "table": {"positions": "table", "window": 20},
    "stretched": {"oddity": "stretched"},
    "learned": {"attention": "filled", "positions": "learned", "inputs": (), "width": 20},
    "sliced": {"attention": "filled", "positions": "sliced", "inputs": (), "window": 1},
    "summed": {"positions": "summed", "inputs": ("attention_mask",)},
    **{x: {"positions": "learned", "oddity": x} for x in ("alternating", "first", "lagging")},
    "merged": {"merged": True},
    "traced-with-one-token": {"merged": True, "causal": False},
    "operator": {"attention": "Attention"},
    "operator-window": {"attention": "Attention", "window": 5},
    "builder": {"attention": "GroupQuery", "inputs": ("attention_mask",), "bits": 4},
    "builder-window": {"attention": "GroupQuery", "inputs": ("attention_mask",), "window": 9},
    "multi-head": {"attention": "MultiHead", "bits": 8},
}


@pytest.fixture
def model(vneuron):  # noqa: F811
    with vneuron.Decoder(save_decoder("tiny.onnx"), max_tokens=40) as model:
        yield model


@pytest.mark.parametrize("name", STYLES)
def test_any_chunks_give_what_single_tokens_do(vneuron, name):  # noqa: F811
    path = save_decoder("tiny.onnx", **STYLES[name])
    reference = Reference(path, STYLES[name].get("width", 16))
    expected = [reference.step([token]) for token in TEXT]
    with vneuron.Decoder(path, max_tokens=len(TEXT)) as model:
        for end in (1, 2, 5, 36, 37, 292, 300):
            assert_matches(model.step(TEXT[len(model.tokens) : end]), expected[end - 1], str(end))
    run(SANITIZED_VNEURON, "compile", path, "-o", "m.vneff", "--max-tokens=9")


def test_a_layer_is_few_instructions_and_copies_no_cache(tmp_path):
    path = save_decoder(tmp_path / "tiny.onnx")
    code = run(VNEURON, "compile", path, "--max-tokens=300", "--print-after=placing").stdout
    for bucket in code.split("\n\n"):
        opcodes = Counter(re.findall(r"^([a-z]+) ", bucket, re.M))
        assert (opcodes["attention"], opcodes["scatter"], opcodes["normalize"]) == (2, 4, 5)
        assert not re.search(r"^copy .*past_key", bucket, re.M)
        # Only one token's logits.
        assert re.search(rf"matmul \[1,1,1,{VOCABULARY},64\] 'logits'", bucket)


def test_rounding_after_attention_does_not_keep_it_from_fusing(vneuron):  # noqa: F811
    path = save_decoder("tiny.onnx", dynamic=True)
    with vneuron.Decoder(path, 128) as model:
        assert_matches(model.step(TEXT[:2]), Reference(path).step(TEXT[:2]), "logits")


def test_an_export_for_single_tokens_reads_a_prompt_so(vneuron):  # noqa: F811
    reference = Reference(save_decoder("tiny.onnx", oddity="single"))
    with pytest.warns(UserWarning, match="one token at a time"):
        model = vneuron.Decoder("tiny.onnx", 16)
    with model:
        assert_matches(model.step(TEXT[:9]), [reference.step([x]) for x in TEXT[:9]][-1], "logits")


def test_a_decoder_that_fails_holds_no_core(vneuron):  # noqa: F811
    with pytest.raises(vneuron.CompileError) as failure:
        vneuron.Decoder(save_decoder("tiny.onnx", oddity="alibi"), 16)
    assert failure.traceback
    assert held(vneuron) == []


def as_float16(model):
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor).clip(-65504).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for port in (*model.graph.input, *model.graph.output):
        if port.type.tensor_type.elem_type == TensorProto.FLOAT:
            port.type.tensor_type.elem_type = TensorProto.FLOAT16
    return model


def test_a_float16_model_keeps_its_weights_and_cache_so(vneuron):  # noqa: F811
    onnx.save(as_float16(decoder(Style(positions="table"))), "half.onnx")
    exact = Reference(save_decoder("tiny.onnx", positions="table")).step(TEXT[:50])
    theirs = Reference("half.onnx").step(TEXT[:50])
    with vneuron.Decoder("half.onnx", 64) as model:
        ours = model.step(TEXT[:50])
    assert ours.dtype == np.float32
    assert np.linalg.norm(ours - exact) < 1.1 * np.linalg.norm(theirs - exact)
    code = run(VNEURON, "compile", "half.onnx", "--max-tokens=4", "--print-after=placing").stdout
    assert set(re.findall(r":(\w+)\([\d,]*,panels", code)) == {"float16"}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"weights": "fp16"}, 2**-10),
        ({"precision": "bf16"}, 2**-6),
        ({"weights": "int8"}, 2**-6),
        ({"weights": "int8", "precision": "int8"}, 2**-5),
        ({"weights": "int4"}, 2**-2),
    ],
    ids=str,
)
def test_fewer_bits_cost_what_they_should(vneuron, options, error):  # noqa: F811
    exact = Reference(save_decoder("tiny.onnx")).step(TEXT)
    with vneuron.Decoder("tiny.onnx", len(TEXT), **options) as model:
        found = np.linalg.norm(model.step(TEXT) - exact) / np.linalg.norm(exact)
    assert error / 8 < found < 2 * error


REFUSED = {
    "alibi": "adds a bias such as ALiBi",
    "blocks": "nor of a sliding window",
    "tiled": "keys and values are not a past",
    "dealt": "keys and values are not a past",
    "decaying": "keys and values are not a past",
    "peeking": "ReduceMax.* reads a cache",
    "counted": "changes with the length of the cache",
    "fixed": "length is fixed at 8; .* --state",
}


@pytest.mark.parametrize("oddity", REFUSED)
def test_what_would_be_wrong_is_refused(oddity, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_decoder("m.onnx", oddity=oddity)
    refused("compile", "m.onnx", "-o", "m.vneff", "--max-tokens=64", says=REFUSED[oddity])


def test_the_command_says_what_a_decoder_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("compile", save_decoder("m.onnx", positions="learned"), "-o", "m.vneff")
    refused(*command, "--max-tokens=301", says="size 300; lower --max-tokens")
    refused(*command, "--max-tokens=3", says="--max-tokens", status=2)
    refused(*command, "--max-tokens=9", "--dim=batch=2", says="drop --dim")
    refused("compile", DEMO_MODEL, "-o", "m", "--max-tokens=9", says="no decoder.* text-generation")
    save_decoder("m.onnx", inputs=("token_type_ids",))
    refused(*command, "--max-tokens=9", says="input 'token_type_ids': .* freeze it with --const")
    np.save("types", np.zeros((1, 1), np.int64))
    run(SANITIZED_VNEURON, *command, "--max-tokens=9", "--const=token_type_ids=types.npy")


@pytest.mark.parametrize("start", [-1, -9, 8, 2**32, 2**63 - 1])
def test_the_device_checks_the_length(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(VNEURON, "compile", save_decoder("m.onnx"), "-o", "m.vneff", "--max-tokens=9")
    np.savez("x", input_ids=[[1, 2]], past_length=[start])
    refused("run", "m.vneff", "-i", "x.npz", says="past_length and the new tokens fit the cache")


def test_it_generates_greedily_and_remembers_all_of_it(model):
    reference = Reference("tiny.onnx")
    first = list(model.generate(TEXT[:7], max_new_tokens=10))
    assert first == list(reference.generate(TEXT[:7], 10))
    assert model.tokens == (*TEXT[:7], *first)
    assert_matches(model.step([3]), reference.step([first[-1], 3]), "next")
    model.reset()
    assert list(model.generate(np.int32([TEXT[:7]]), 10)) == first
    model.reset(keep=9)
    assert list(model.generate(iter(first[2:3]), 7)) == first[3:]


def test_it_stops_at_an_end_token_or_when_it_is_full(model):
    tokens = list(model.generate(TEXT[:7]))
    assert len(tokens) == 40 - 7
    for ends in (tokens[5], [999, tokens[5]]):
        model.reset()
        assert (
            list(model.generate(TEXT[:7], eos_token_id=ends))
            == tokens[: tokens.index(tokens[5]) + 1]
        )
    assert list(model.generate([1], 0)) == []


@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        (TEXT[:36], ValueError, "36 tokens after the 5 so far are past max_tokens, which is 40"),
        ([], ValueError, "empty"),
        ([1, VOCABULARY], ValueError, "101 is no token"),
        ([-1], ValueError, "-1 is no token"),
        ([[1], [2]], ValueError, "one text"),
        ([1.5], TypeError, "integers"),
        ("hello", TypeError, "tokenizer"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_tokens_leave_the_cache_as_it_was(model, ids, error, message):
    model.step(TEXT[:5])
    # With no tokens, generate() goes on from the text.
    for call in [model.step] if message == "empty" else [model.step, model.generate]:
        with pytest.raises(error, match=message):
            call(ids)
    assert_matches(model.step(TEXT[5:40]), Reference("tiny.onnx").step(TEXT[:40]), "after")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"temperature": 1}, 101),
        ({"temperature": 0.3}, 101),
        ({"top_k": 3}, 3),
        ({"top_k": 999, "top_p": 1}, 101),
        ({"top_p": 0.4, "temperature": 0.7}, None),
        ({"top_p": 1e-9}, 1),
        ({"temperature": 0, "top_k": 5}, 1),
    ],
    ids=str,
)
def test_samples_follow_the_distribution(model, options, kept):
    logits = model.step([1]).astype(float)
    odds = np.exp((logits - logits.max()) / (options.get("temperature") or 1))
    order = np.argsort(-odds)
    odds[order[kept or 1 + (odds[order].cumsum() < 0.4 * odds.sum()).sum() :]] = 0
    odds /= odds.sum()

    counts = np.zeros(VOCABULARY)
    for seed in range(1000):
        model.reset()
        counts[next(model.generate([1], seed=seed, **options))] += 1
    assert not counts[odds == 0].any()
    assert np.all(abs(counts - 1000 * odds) <= 5 * np.sqrt(1000 * odds) + 1)


def test_it_goes_on_from_a_text(model):
    with pytest.raises(ValueError, match="empty"):
        model.generate([])
    tokens = list(model.generate(TEXT[:5], 6))
    model.reset(5)
    assert list(model.generate([], eos_token_id=np.array(tokens[0]))) == tokens[:1]
    assert list(model.generate([], 5)) == tokens[1:]


def test_a_seed_repeats_a_text(model):
    def sample(seed):
        model.reset()
        return list(model.generate([1], 30, temperature=2, seed=seed))

    assert sample(1) == sample(1) != sample(2)


@pytest.mark.parametrize("option", ["temperature", "top_k", "top_p", "max_new_tokens"])
def test_bad_settings_are_refused_at_once(model, option):
    with pytest.raises(ValueError, match=f"{option} is -1; give"):
        model.generate([1], **{option: -1})
    assert model.tokens == ()


def test_it_compiles_once_and_needs_no_file_after(vneuron, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("VNEURON_CACHE_MB", "0")
    with vneuron.Decoder(save_decoder("tiny.onnx"), 300) as model:
        (tmp_path / "tiny.onnx").unlink()
        assert len(list(model.generate(TEXT[:255]))) == 45


def test_a_lost_cache_is_computed_again(model, vneuron):  # noqa: F811
    expected = Reference("tiny.onnx").step(TEXT[:30])
    model.step(TEXT[:10])
    model.detach()
    model.step(TEXT[10:20])
    run(VNEURON, "reset", "--core", "0")
    with pytest.raises(vneuron.Error, match="reset"):
        model.step(TEXT[20:25])
    assert_matches(model.step(TEXT[20:30]), expected, "after a reset")


def test_a_compiled_decoder_has_its_own_room(vneuron):  # noqa: F811
    run(VNEURON, "compile", save_decoder("tiny.onnx"), "-o", "tiny.vneff", "--max-tokens=50")
    with vneuron.Decoder("tiny.vneff") as model:
        assert model.max_tokens == 50
        assert_matches(model.step(TEXT[:50]), Reference("tiny.onnx").step(TEXT[:50]), "full")
        with pytest.raises(TypeError, match="belongs to its process"):
            pickle.dumps(model)
    with pytest.raises(ValueError, match="room for 50; compile it again with --max-tokens 51"):
        vneuron.Decoder("tiny.vneff", 51)
    with pytest.raises(ValueError, match="compiled already; drop weights"):
        vneuron.Decoder("tiny.vneff", weights="int4")
    run(VNEURON, "compile", "m.onnx", "-o", "m.vneff", "--dim=rows=1")
    with pytest.raises(ValueError, match="no decoder"):
        vneuron.Decoder("m.vneff")
    with pytest.raises(vneuron.CompileError, match="no decoder"):
        vneuron.Decoder("m.onnx")


@pytest.mark.parametrize("length", [1, 35, 290])
def test_the_example_in_c_built_as_its_comment_says(length, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = shutil.copy(TOP / "userspace/examples/generate.c", ".")
    with open(source) as file:
        build = re.search(r"\t(cc .*?) \*\t\./", file.read(), re.S)[1]
    run("sh", "-c", build.replace(" *", ""), env={"PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig"})
    run(VNEURON, "compile", save_decoder("m.onnx"), "-o", "m.vneff", "--max-tokens", length + 10)
    printed = run("./generate", "m.vneff", 10, *TEXT[:length]).stdout
    assert [*map(int, printed.split())] == [*Reference("m.onnx").generate(TEXT[:length], 10)]
