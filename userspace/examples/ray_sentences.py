# SPDX-License-Identifier: MIT
"""Turns sentences into MiniLM's embeddings, spread over Ray actors with a NeuronCore each."""

import argparse
import os
from pathlib import Path

import numpy as np
import ray
from numpy.typing import NDArray
from tokenizers import Tokenizer

import vneuron

BATCH = 4


class Embedder:
    def __init__(self, folder: Path) -> None:
        # It pads or cuts each sentence to 128 tokens, so the model is compiled for one shape.
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.model = vneuron.Model(folder / "model.onnx")

    def embed(self, sentences: list[str]) -> NDArray[np.float32]:
        tokens = self.tokenizer.encode_batch(sentences + [""] * (BATCH - len(sentences)))
        ids = np.array([sentence.ids for sentence in tokens])
        mask = np.array([sentence.attention_mask for sentence in tokens])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self.model.run(inputs)["last_hidden_state"]
        means = (states * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
        return np.asarray(means[: len(sentences)], np.float32)

    def place(self) -> str:
        here = ray.get_runtime_context().get_node_id()
        (node,) = (node["NodeName"] for node in ray.nodes() if node["NodeID"] == here)
        return f"core {os.environ['NEURON_RT_VISIBLE_CORES']} of {node}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the folder from 'scripts/fetch-models minilm'")
    parser.add_argument("sentences", type=Path, help="a UTF-8 file, with one to a line")
    parser.add_argument("output", type=Path, help="a .npy file, which gets a row for each")
    parser.add_argument("--actors", type=int, default=4)
    options = parser.parse_args()
    try:
        with options.sentences.open(encoding="utf-8-sig") as file:
            sentences = [line.rstrip("\n") for line in file]
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.sentences} as UTF-8: {error}")
    if not sentences:
        parser.error(f"{options.sentences} is empty")

    # Joins a cluster, and never starts one with Ray's defaults.
    ray.init("auto")
    cores = int(ray.cluster_resources().get("neuron_cores", 0))
    if not 0 < options.actors <= cores:
        parser.error(f"--actors is {options.actors}, and the cluster has {cores} neuron_cores")
    remote = ray.remote(num_cpus=0, resources={"neuron_cores": 1})(Embedder)
    actors = [remote.remote(options.model.resolve()) for _ in range(options.actors)]
    batches = [sentences[start : start + BATCH] for start in range(0, len(sentences), BATCH)]
    rows = [actors[i % len(actors)].embed.remote(batch) for i, batch in enumerate(batches)]
    np.save(options.output, np.concatenate(ray.get(rows)))
    for i, actor in enumerate(actors):
        count = sum(map(len, batches[i :: len(actors)]))
        print(f"{count} sentences on {ray.get(actor.place.remote())}")


if __name__ == "__main__":
    main()
