# SPDX-License-Identifier: MIT
"""From a checkpoint to text: export_decoder(), and the chat example that calls it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

import vneuron
import vneuron_torch

CHAT = Path(__file__).parents[2] / "userspace/examples/chat.py"
WORDS = [f"w{number}" for number in range(50)]
SIZES = {"vocab_size": len(WORDS), "hidden_size": 32, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "bos_token_id": None, "eos_token_id": None}
LLAMA = SIZES | {"intermediate_size": 64, "num_key_value_heads": 2, "initializer_range": 0.3}
CONFIGS = {
    "gpt2": SIZES,
    "llama": LLAMA,
    "mistral": LLAMA | {"sliding_window": 7},
    "qwen3": LLAMA | {"head_dim": 16},
    "gemma2": LLAMA | {"head_dim": 8, "sliding_window": 7},
}


def network(kind):
    config = transformers.AutoConfig.for_model(kind, **CONFIGS[kind])
    # The only one that caps Gemma's scores.
    way = "eager" if kind == "gemma2" else None
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=way).eval()


def chat(*arguments, lines):
    command = [sys.executable, CHAT, "--temperature=0", *arguments]
    return subprocess.run(command, input=lines, capture_output=True, text=True, check=False)


@pytest.mark.full
@pytest.mark.parametrize("kind", CONFIGS)
def test_an_export_gives_the_models_logits(kind):
    model, ids = network(kind), torch.randint(len(WORDS), (1, 40))
    vneuron_torch.export_decoder(model, "m.onnx")
    assert sorted(os.listdir()) == ["m.onnx", "m.onnx.data"]
    expected = model(ids).logits[0].detach()
    with vneuron.Decoder("m.onnx", 40) as decoder:
        for end in (1, 19, 20, 40):
            logits = torch.from_numpy(decoder.step(ids[0, len(decoder.tokens) : end]))
            assert (logits - expected[end - 1]).abs().max() < 1e-4 * expected.abs().max()


def test_the_chat_exports_a_checkpoint_and_remembers_what_was_said():
    model = network("llama")
    model.save_pretrained("tiny")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("tiny/tokenizer.json")
    Path("tiny/chat_template.jinja").write_text("{% for m in messages %}{{m.content}} {% endfor %}")

    result = chat("tiny", "--max-new-tokens=5", lines="w7 w8\r\n\n w9 \n")
    text, answers = [], []
    for question in ([7, 8], [9]):
        text = model.generate(torch.tensor([text + question]), max_new_tokens=5)[0].tolist()
        answers += [WORDS[token] for token in text[-5:]]
    assert result.stdout.replace(">", "").split() == answers, result.stderr


def test_the_chat_says_what_a_folder_lacks():
    result = chat(".", lines="")
    assert result.returncode == 1
    assert "found no tokenizer.json in ." in result.stderr


@pytest.mark.full
def test_the_chat_answers_given_a_name_on_the_hub():
    result = chat("HuggingFaceTB/SmolLM2-135M-Instruct", lines="What is the capital of France?\n")
    assert "Paris" in result.stdout, result.stderr
