# SPDX-License-Identifier: MIT
"""A Llama or GPT-2 checkpoint for llama.cpp: every matrix at 16, 8 or 4 bits, and no tokenizer."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

KINDS = {
    "fp16": gguf.GGMLQuantizationType.F16,
    "int8": gguf.GGMLQuantizationType.Q8_0,
    "int4": gguf.GGMLQuantizationType.Q4_0,
}


def describe(writer: Any, config: dict[str, Any]) -> None:
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    if config["model_type"] == "gpt2":
        writer.add_block_count(config["n_layer"])
        writer.add_context_length(config["n_positions"])
        writer.add_embedding_length(config["n_embd"])
        writer.add_feed_forward_length(4 * config["n_embd"])
        writer.add_head_count(config["n_head"])
        writer.add_layer_norm_eps(config["layer_norm_epsilon"])
        return
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])


def tensors_of(checkpoint: Path, config: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    is_gpt2 = config["model_type"] == "gpt2"
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2 if is_gpt2 else gguf.MODEL_ARCH.LLAMA, 99)
    with safe_open(checkpoint / "model.safetensors", "numpy") as file:
        for key in sorted(file.keys()):
            values = file.get_tensor(key)
            if is_gpt2 and ".c_" in key:
                values = values.T
            # llama.cpp turns neighbours, where transformers turns the halves of a head.
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                halves = values.reshape(-1, 2, config["head_dim"] // 2, values.shape[1])
                values = halves.swapaxes(1, 2).reshape(values.shape)
            yield names.get_name(key, (".weight", ".bias")), np.ascontiguousarray(values)


def write_all(checkpoint: Path, folder: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    for form, kind in KINDS.items():
        writer = gguf.GGUFWriter(folder / f"{form}.gguf", config["model_type"])
        describe(writer, config)
        for name, values in tensors_of(checkpoint, config):
            if values.ndim == 2 and "position" not in name:
                writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
            else:
                writer.add_tensor(name, values)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
