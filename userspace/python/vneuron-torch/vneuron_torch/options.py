# SPDX-License-Identifier: MIT
"""compiler_args: the flags of AWS's two compilers, of which precision and cores have an effect."""

import difflib
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator

Arguments = str | Iterable[object] | None

MAX_CORES = 64
SWITCH, ANY_VALUE, OPTIONAL_VALUE, VALUES = "switch", "any value", "optional value", "values"
FAST_MATH = (
    *("all", "none", "fast-relayout", "no-fast-relayout", "fp32-cast-all", "fp32-cast-all-fp16"),
    *("fp32-cast-matmult", "fp32-cast-matmult-bf16", "fp32-cast-matmult-fp16"),
)
FLAGS: dict[str, str | tuple[str, ...]] = {
    "--auto-cast": ("none", "matmult", "all"),
    "--auto-cast-type": ("bf16", "fp16", "tf32", "fp8_e4m3"),
    "--target": ("inf1", "inf2", "trn1", "trn1n", "trn2", "trn2n", "trn3"),
    "--model-type": ("generic", "transformer", "transformer-inference", "unet-inference", "cnn"),
    "--optlevel": ("0", "1", "2", "3"),
    "--fp32-cast": ("all", "matmult", "matmult-bf16", "matmult-fp16", "matmult-no-fast-relayout"),
    "--fast-math": VALUES,
    "--verbose": OPTIONAL_VALUE,
    **dict.fromkeys(
        (
            *("--tensorizer-options", "--logfile", "--framework", "--distribution-strategy"),
            *("--logical-nc-config", "--lnc", "--jobs", "--neuroncore-pipeline-cores"),
            *("--num-neuroncores", "--sb_size"),
        ),
        ANY_VALUE,
    ),
    **dict.fromkeys(
        (
            *("--enable-saturate-infinity", "--enable-fast-loading-neuron-binaries"),
            *("--enable-fast-context-switch", "--enable-mixed-precision-accumulation"),
            *("--disable-mixed-precision-accumulation", "--retry_failed_compilation"),
            *("--dynamic-batch-size", "--static-weights", "--extract-weights", "--batching_en"),
            *("--rematerialization_en", "--spill_dis"),
        ),
        SWITCH,
    ),
}


def failure(cause: str) -> RuntimeError:
    """As scripts expect it from AWS's compiler."""
    return RuntimeError(f"neuronx-cc failed with 70: {cause}")


def words_of(arguments: Arguments) -> list[str]:
    items = [arguments] if isinstance(arguments, str) else list(map(str, arguments or ()))
    words: list[str] = []
    for item in items:
        is_a_value = bool(words) and FLAGS.get(words[-1]) == ANY_VALUE
        is_one_word = not isinstance(arguments, str) and FLAGS.get(item.split("=")[0]) == ANY_VALUE
        try:
            words += [item] if is_a_value or is_one_word else shlex.split(item)
        except ValueError as error:
            raise failure(f"compiler_args has {item!r}: {error}") from None
    return words


def flags_in(arguments: Arguments) -> Iterator[tuple[str, list[str]]]:
    words = words_of(arguments)
    while words:
        word = re.sub(r"^-O(?=\d)=?", "--optlevel=", words.pop(0))
        flag, has_value, value = word.partition("=")
        flag = "--optlevel" if flag == "-O" else flag
        kind = OPTIONAL_VALUE if flag.startswith("--internal-") else FLAGS.get(flag)
        if kind is None:
            close = difflib.get_close_matches(flag, FLAGS, 1)
            advice = f"did you mean {close[0]}?" if close else "remove it"
            raise failure(f"compiler_args has the unknown flag {flag!r}; {advice}")
        values = [value] if has_value else []
        if kind in (VALUES, OPTIONAL_VALUE):
            while words and not words[0].startswith("-"):
                values.append(words.pop(0))
        elif kind != SWITCH and not values:
            if not words:
                raise failure(f"compiler_args ends in {flag}, which needs a value")
            values.append(words.pop(0))
        choices = FAST_MATH if kind == VALUES else kind
        for each in values if isinstance(choices, tuple) else ():
            if each not in choices:
                raise failure(f"{flag} is {each!r}; choose one of {', '.join(choices)}")
        yield flag, values


def precision_of(arguments: Arguments, default: str) -> str:
    """For `vneuron compile --precision`."""
    is_cast, dtype = default != "fp32", "bf16"
    for flag, values in flags_in(arguments):
        if flag == "--auto-cast":
            is_cast = values != ["none"]
        elif flag == "--auto-cast-type":
            (dtype,) = values
        elif flag in ("--fast-math", "--fp32-cast"):
            casts = [value for value in values if "cast" in value or flag == "--fp32-cast"]
            is_cast = "all" in values or bool(casts)
            dtype = "fp16" if any(value.endswith("fp16") for value in casts) else "bf16"
    if is_cast and dtype in ("tf32", "fp8_e4m3"):
        nearest = "fp32" if dtype == "tf32" else "bf16"
        warnings.warn(f"vneuron has no {dtype}, and computes in {nearest}", stacklevel=2)
        return nearest
    return dtype if is_cast else "fp32"


def cores_of(arguments: Arguments) -> int:
    """For `vneuron compile --cores`."""
    cores = "1"
    for flag, values in flags_in(arguments):
        if flag in ("--neuroncore-pipeline-cores", "--num-neuroncores"):
            (cores,) = values
            if not (cores.isdecimal() and 1 <= int(cores) <= MAX_CORES):
                raise failure(f"{flag} is {cores!r}; give a count from 1 to {MAX_CORES}")
    return int(cores)
