# SPDX-License-Identifier: MIT
"""A plain function of a dict, with pooling, for any number of sentences."""

import torch
from transformers import AutoModel, AutoTokenizer

import torch_neuronx
from tensor_error import error_of

NAME = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME).eval()


def encode(*sentences):
    return dict(tokenizer(sentences, max_length=32, padding="max_length", return_tensors="pt"))


def embed(tokens):
    mask = tokens["attention_mask"].unsqueeze(-1).float()
    mean = (model(**tokens)[0] * mask).sum(1) / mask.sum(1).clamp(min=1e-9)
    return torch.nn.functional.normalize(mean, dim=1)


traced = torch_neuronx.dynamic_batch(torch_neuronx.trace(embed, (encode("one", "two"),)))
torch_neuronx.async_load(traced)
torch.jit.save(traced, "embedder.pt")

tokens = encode("A cat sleeps.", "The kitten is having a nap.", "Rates rose again in May.")
assert error_of(torch.jit.load("embedder.pt")(tokens), embed(tokens)) <= 1e-4
