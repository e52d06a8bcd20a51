# SPDX-License-Identifier: MIT
"""Usage: decoders.py MODEL-FORM FOLDER [CHECKPOINT | FLOAT32]

Makes one form of a language model, with the tools that publishers use. scripts/fetch-models lists
the names, and gives the folder of the form that this one is made from.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HUB_NAMES = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "distilbert/distilgpt2"}
TASK = "text-generation-with-past"
BILLION = {
    "vocab_size": 32768,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}


def checkpoint(model: str, folder: Path) -> None:
    import torch
    import transformers

    # The model builder wants a tokenizer, even one that does not fit.
    name = HUB_NAMES.get(model, HUB_NAMES["smollm2"])
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    torch.manual_seed(0)
    if model in HUB_NAMES:
        network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    else:
        network = transformers.LlamaForCausalLM(transformers.LlamaConfig(**BILLION))
    network.save_pretrained(folder)


def run_module(*words: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, words)], check=True)


def optimum(model: str, folder: Path) -> None:
    run_module("optimum.exporters.onnx", f"--model={HUB_NAMES[model]}", f"--task={TASK}", folder)


def merged(model: str, folder: Path) -> None:
    """As the exporter made them until 2023: a graph for the prompt and one for the rest."""
    import transformers
    from optimum.exporters.onnx import export, model_configs  # noqa: F401, fills the registry
    from optimum.exporters.tasks import TasksManager
    from optimum.onnx import merge_decoders

    transformers.AutoTokenizer.from_pretrained(HUB_NAMES[model]).save_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(HUB_NAMES[model])
    configure = TasksManager.get_exporter_config_constructor(
        "onnx", network, TASK, library_name="transformers"
    )
    with tempfile.TemporaryDirectory() as scratch:
        first, rest = Path(scratch, "first.onnx"), Path(scratch, "rest.onnx")
        for path in (first, rest):
            export(network, configure(network.config, use_past_in_inputs=path == rest), path)
        merge_decoders(first, rest, save_path=folder / "model.onnx")


def builder(source: Path, folder: Path, precision: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        options = ("-i", source, "-o", folder, "-p", precision, "-e", "cpu", "-c", cache)
        run_module(
            "onnxruntime_genai.models.builder", *options, "--extra_options", "hf_token=false"
        )


def quantized(source: Path, folder: Path, form: str) -> None:
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits
    from onnxruntime.quantization import quantize_dynamic

    given, made = source / "model.onnx", folder / "model.onnx"
    shutil.copy(source / "tokenizer.json", folder)
    if form == "dynamic":
        quantize_dynamic(given, made, per_channel=True, reduce_range=True)
        return
    settings: dict[str, Any] = {"block_size": 32, "is_symmetric": True, "accuracy_level": 4}
    settings["bits"] = int(form.removeprefix("nbits"))
    quantizer = nbits.MatMulNBitsQuantizer(
        str(given), algo_config=nbits.DefaultWeightOnlyQuantConfig(**settings), **settings
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(made), use_external_data_format=True)


def make(model: str, form: str, folder: Path, source: Path) -> None:
    if form == "checkpoint":
        checkpoint(model, folder)
    elif form == "optimum":
        optimum(model, folder)
    elif form == "merged":
        merged(model, folder)
    elif form in ("fp32", "fp16", "int4"):
        builder(source, folder, form)
    elif form == "gguf":
        import gguf_files

        gguf_files.write_all(source, folder)
    else:
        quantized(source, folder, form)


if __name__ == "__main__":
    model, form = sys.argv[1].split("-")
    make(model, form, Path(sys.argv[2]), Path(*sys.argv[3:]))
