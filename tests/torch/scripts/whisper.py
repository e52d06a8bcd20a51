# SPDX-License-Identifier: MIT
"""The encoder and the decoder, each traced by itself."""

import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

import torch_neuronx
from tensor_error import error_of

NAME = "openai/whisper-tiny"
model = WhisperForConditionalGeneration.from_pretrained(NAME).eval()
sweep = torch.sin(torch.arange(48000.0) ** 2 / 1e5).numpy()
extractor = WhisperFeatureExtractor.from_pretrained(NAME)
features = extractor(sweep, sampling_rate=16000, return_tensors="pt").input_features


def decode(ids, sound):
    output = model.model.decoder(input_ids=ids, encoder_hidden_states=sound, use_cache=False)
    return model.proj_out(output.last_hidden_state)


arguments = "--model-type=transformer --auto-cast=none"
ids = torch.tensor([[50258, 50259, 50359, 50363, 440, 1025, 307, 257]])
encoder = torch_neuronx.trace(model.model.encoder, features * 0, compiler_args=arguments)
sound = encoder(features)["last_hidden_state"]
decoder = torch_neuronx.trace(decode, (ids * 0, sound * 0), compiler_args=arguments)
assert error_of(decoder(ids, sound), model(features, decoder_input_ids=ids).logits) <= 1e-4
