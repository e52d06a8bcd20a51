# SPDX-License-Identifier: MIT
"""Chat with a language model in the terminal. Ctrl-C stops an answer, and Ctrl-D ends the chat.

    pip install "$(scripts/wheel)" "$(scripts/wheel --torch)" transformers
    python chat.py HuggingFaceTB/SmolLM2-135M-Instruct

A model that has an ONNX file needs only vneuron, tokenizers, jinja2 and huggingface_hub.
"""

from __future__ import annotations

import argparse
import contextlib
import datetime
import hashlib
import itertools
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import huggingface_hub
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

import vneuron

ONNX_FILES = (
    "model.onnx",
    "onnx/model.onnx",
    "decoder_model_merged.onnx",
    "onnx/decoder_model_merged.onnx",
)
# For a model that was never taught to chat.
PLAIN_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def find(model: str, name: str) -> Path | None:
    """A file of a folder, or of a model on the Hub."""
    if os.path.isdir(model):
        return Path(model, name) if Path(model, name).is_file() else None
    try:
        return Path(huggingface_hub.hf_hub_download(model, name))
    except huggingface_hub.errors.EntryNotFoundError:
        return None


def settings_of(model: str, name: str) -> Any:
    path = find(model, name)
    return json.loads(path.read_bytes()) if path else {}


def onnx_file(model: str) -> Path:
    for name in ONNX_FILES:
        if path := find(model, name):
            find(model, f"{name}_data") or find(model, f"{name}.data")
            return path
    # Another checkpoint in the same folder is another model.
    files = sorted(Path(model).resolve().iterdir()) if os.path.isdir(model) else []
    key = repr([find(model, "config.json"), *((x, x.stat().st_mtime_ns) for x in files)])
    cache = Path(os.environ.get("VNEURON_CACHE") or Path.home() / ".cache/vneuron")
    path = cache / "exported" / hashlib.sha256(key.encode()).hexdigest()[:16] / "model.onnx"
    if not path.exists():
        import vneuron_torch

        print(f"Exporting {model} to {path}, once. This takes a minute or more.", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        vneuron_torch.export_decoder(model, path)
    return path


class Chat:
    def __init__(self, options: argparse.Namespace) -> None:
        model, self.options = options.model, options
        vocabulary = find(model, "tokenizer.json")
        if not vocabulary:
            raise FileNotFoundError(f"found no tokenizer.json in {model}; save the tokenizer there")
        # From version 1.0 on, it takes a further step. transformers installs an older one.
        tokenizer: Any = Tokenizer.from_file(str(vocabulary))
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

        settings, template = (
            settings_of(model, "tokenizer_config.json"),
            find(model, "chat_template.jinja"),
        )
        text = template.read_text("utf-8") if template else settings.get("chat_template")
        if isinstance(text, list):
            text = {each["name"]: each["template"] for each in text}.get("default")
        self.names = {
            name: token["content"] if isinstance(token, dict) else token
            for name in ("bos_token", "eos_token")
            if (token := settings.get(name))
        }
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self.template = jinja.from_string(
            text or PLAIN_TEMPLATE, {"strftime_now": datetime.datetime.now().strftime}
        )

        ends = settings_of(model, "generation_config.json").get("eos_token_id")
        ends = [
            *(ends if isinstance(ends, list) else [ends]),
            self.tokenizer.token_to_id(self.names.get("eos_token", "")),
        ]
        self.ends = [token for token in ends if token is not None]
        self.messages: list[dict[str, str]] = []
        self.decoder = vneuron.Decoder(
            onnx_file(model),
            options.max_tokens,
            weights=options.weights,
            precision=options.precision,
        )

    def answer(self, question: str) -> None:
        messages = [*self.messages, {"role": "user", "content": question}]
        text = self.template.render(messages=messages, add_generation_prompt=True, **self.names)
        ids = self.tokenizer.encode(text, add_special_tokens=False).ids
        if len(ids) >= self.decoder.max_tokens:
            self.messages = []
            print("That is past --max-tokens, so the chat starts afresh.", file=sys.stderr)
            return

        # The cache has most of the chat already.
        pairs = zip(self.decoder.tokens, ids[:-1])
        known = sum(itertools.takewhile(bool, (old == new for old, new in pairs)))
        self.decoder.reset(known)
        said, answer = [], ""
        tokens = self.decoder.generate(
            ids[known:],
            self.options.max_new_tokens,
            temperature=self.options.temperature,
            top_p=0.9,
            seed=self.options.seed,
            eos_token_id=self.ends,
        )
        with contextlib.suppress(KeyboardInterrupt):
            for token in tokens:
                said.append(token)
                # A character may take several tokens.
                piece = self.tokenizer.decode(said).rstrip("\N{REPLACEMENT CHARACTER}")[
                    len(answer) :
                ]
                answer += piece
                print(CONTROL_CHARACTERS.sub("", piece), end="", flush=True)
        print()
        self.messages = [*messages, {"role": "assistant", "content": answer}]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("--weights", choices=["fp16", "bf16", "int8", "int4"])
    parser.add_argument("--precision", choices=["fp32", "int8"], default="fp32")
    parser.add_argument("--max-tokens", type=int, default=1024, help="of the whole chat")
    parser.add_argument("--max-new-tokens", type=int, default=256, help="of one answer")
    parser.add_argument("--temperature", type=float, default=0.2, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int)
    try:
        chat = Chat(parser.parse_args())
        with contextlib.suppress(EOFError, KeyboardInterrupt):
            while True:
                if question := input("> ").strip():
                    chat.answer(question)
        print()
    except ImportError as error:
        sys.exit(
            f"chat.py: {error}; to export a checkpoint, install vneuron-torch and transformers"
        )
    except TemplateError as error:
        sys.exit(f"chat.py: cannot use the model's chat template: {error}")
    except (OSError, ValueError, vneuron.Error) as error:
        sys.exit(f"chat.py: {error}")


if __name__ == "__main__":
    main()
