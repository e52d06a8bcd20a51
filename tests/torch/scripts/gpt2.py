# SPDX-License-Identifier: MIT
"""Greedy text from a window of fixed length."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import torch_neuronx
from tensor_error import error_of

NAME, WINDOW = "openai-community/gpt2", 16
model = AutoModelForCausalLM.from_pretrained(NAME).eval()
prompt = AutoTokenizer.from_pretrained(NAME)("The lighthouse keeper", return_tensors="pt")


class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False)[0]


ids, mask = torch.zeros(1, WINDOW, dtype=torch.long), torch.ones(1, WINDOW, dtype=torch.long)
traced = torch_neuronx.trace(Logits().eval(), (ids, mask))

start = prompt["input_ids"].shape[1]
ids[:, :start] = prompt["input_ids"]
for length in range(start, WINDOW):
    logits = traced(ids, (torch.arange(WINDOW) < length).long()[None])[:, :length]
    ids[0, length] = logits[0, -1].argmax()
assert torch.equal(ids, model.generate(**prompt, max_length=WINDOW, do_sample=False))
assert error_of(logits, model(ids[:, :-1]).logits) <= 1e-4
