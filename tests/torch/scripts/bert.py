# SPDX-License-Identifier: MIT
"""Classifying a pair of sentences, with a model on each core and a thread for each model."""

import os
from concurrent.futures import ThreadPoolExecutor

import torch
import transformers

import torch_neuronx
from tensor_error import error_of

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
tuples = {"torchscript": True} if transformers.__version__ < "5" else {"return_dict": False}
model = transformers.BertForSequenceClassification.from_pretrained(NAME, **tuples).eval()


def encode(*pair):
    tokens = tokenizer(*pair, max_length=128, padding="max_length", return_tensors="pt")
    return tokens["input_ids"], tokens["attention_mask"], tokens["token_type_ids"]


torch.jit.save(torch_neuronx.trace(model, encode("An example", "of no meaning")), "bert.pt")

os.environ["NEURON_RT_NUM_CORES"] = "2"
models = [torch.jit.load("bert.pt") for _ in range(2)]
answers = "Owls hunt at night, mostly for mice.", "The bridge was closed for a week."
pairs = [encode("When do owls hunt?", answer) for answer in answers]
with ThreadPoolExecutor() as pool:
    scores = list(pool.map(lambda traced, pair: traced(*pair)[0], models, pairs))
assert scores[0] > 0 > scores[1]
assert error_of(scores, [model(*pair)[0] for pair in pairs]) <= 1e-4
