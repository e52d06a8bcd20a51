# SPDX-License-Identifier: MIT
"""Translation, with the decoder's cache as aliases that stay on the device."""

import torch
from transformers import AutoTokenizer, T5ForConditionalGeneration

import torch_neuronx

NAME, LENGTH = "google-t5/t5-small", 24
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = T5ForConditionalGeneration.from_pretrained(NAME).eval()
config, blocks = model.config, model.decoder.block


def heads(x):
    return x.view(1, -1, config.num_heads, config.d_kv).transpose(1, 2)


def attend(attention, x, keys, values, bias):
    weights = (heads(attention.q(x)) @ keys.transpose(2, 3) + bias).softmax(-1)
    return attention.o((weights @ values).transpose(1, 2).flatten(2))


def encode(input_ids, attention_mask):
    """Gives the cache's first contents: for each block, its own keys and values, and the text's."""
    text = model.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]
    empty = torch.zeros_like(heads(text))
    crossing = (block.layer[1].EncDecAttention for block in blocks)
    return [
        x for each in crossing for x in (empty, empty, heads(each.k(text)), heads(each.v(text)))
    ]


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        shape = 1, config.num_heads, LENGTH, config.d_kv
        self.cache = torch.nn.ParameterList(torch.zeros(shape) for _ in range(4 * len(blocks)))

    def forward(self, token, position, text_mask):
        bias = blocks[0].layer[0].SelfAttention.compute_bias(LENGTH, LENGTH)[:, :, position]
        bias = bias.masked_fill(torch.arange(LENGTH) > position, -1e9)
        x, cache = model.shared(token), list(self.cache)
        for index, (own, cross, feed) in enumerate(block.layer for block in blocks):
            y, at = own.layer_norm(x), 4 * index
            for part, layer in enumerate((own.SelfAttention.k, own.SelfAttention.v), at):
                cache[part] = cache[part].index_copy(2, position, heads(layer(y)))
            x = x + attend(own.SelfAttention, y, *cache[at : at + 2], bias)
            y, padding = cross.layer_norm(x), (1.0 - text_mask) * -1e9
            x = feed(x + attend(cross.EncDecAttention, y, *cache[at + 2 : at + 4], padding))
        logits = model.lm_head(model.decoder.final_layer_norm(x) * config.d_model**-0.5)
        return [logits.argmax(-1), *cache]


def tokens_of(text):
    tokens = tokenizer(text, max_length=LENGTH, padding="max_length", return_tensors="pt")
    return tokens["input_ids"], tokens["attention_mask"]


example, step = tokens_of(""), Decoder()
encoder = torch_neuronx.trace(encode, example)
torch_neuronx.trace(
    step,
    (torch.tensor([[0]]), torch.tensor([0]), example[1]),
    input_output_aliases={state: index for index, state in enumerate(step.cache, 1)},
).save("decoder.pt")
decoder = torch.jit.load("decoder.pt")
torch_neuronx.move_trace_to_device(decoder, 0)

for sentence in ("The garden is full of bees.", "Where is my key?"):
    ids, mask = tokens_of(f"translate English to German: {sentence}")
    for state, contents in zip(decoder.parameters(), encoder(ids, mask), strict=True):
        state.copy_(contents)
    output = [config.decoder_start_token_id]
    while output[-1] != config.eos_token_id:
        token, position = torch.tensor([output[-1:]]), torch.tensor([len(output) - 1])
        output.append(int(decoder(token, position, mask)[0]))
    assert [output] == model.generate(ids, attention_mask=mask, max_length=LENGTH).tolist()
