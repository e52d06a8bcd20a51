# SPDX-License-Identifier: MIT
"""ONNX's own test cases, through the vneuron command. Run it to rewrite docs/operators.md."""

import re
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from support import TOP, VNEURON, run

DEBIAN = Path("/usr/share/libonnx-testdata/data")
PAGE = TOP / "docs/operators.md"
# ONNX's runner widens a case's relative tolerance to this for bfloat16.
BFLOAT16_TOLERANCE = 2.0**-6

# Cases whose own data is wrong, or rests on a rounding that ONNX leaves open, by their names.
WRONG_DATA = {
    "test_castlike_*BFLOAT16*": (
        "In Debian's, the input `like` has another shape than the model declares."
    ),
    "test_resize_downsample_scales_*_align_corners": (
        "Debian's place the last corner at a fractional length. "
        "ONNX Runtime and the newest cases agree with vneuron."
    ),
    "test_maxunpool_export_with_output_shape": (
        "Debian's reads the indices in a smaller shape than `output_shape`. "
        "ONNX Runtime and the newest case agree with vneuron."
    ),
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "It counts as padding what `ceil_mode` lets a window overhang. "
        "ONNX Runtime agrees with vneuron."
    ),
    "test_logsoftmax_small_log_probability_*_expanded*": (
        "The expected values are exact, but before opset 29 the expanded graph takes the "
        "logarithm of a sum that its own type rounds to 1."
    ),
    "test_attention_4d_causal_fp16_expanded": (
        "Two float16 values are two units in the last place off, just over the tolerance. "
        "The reference rounds to float16 inside Softmax, and vneuron only after it."
    ),
}
REFUSAL = re.compile(
    r"vneuron: model.onnx: .*(unsupported|not supported|training|not a tensor|supported on).*; .*\n"
)


def has_wrong_data(case):
    return any(fnmatch(case.name, pattern) for pattern in WRONG_DATA)


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list
    relative: float = 1e-3
    absolute: float = 1e-7


def debian_cases():
    for path in sorted(DEBIAN.glob("[np]*/*/model.onnx")):
        data = [
            sorted(path.parent.glob(f"test_data_set_0/{kind}_*.pb"), key=number_in)
            for kind in ("input", "output")
        ]
        yield Case(path.parent.name, onnx.load(path), *data)


def number_in(path):
    return int(path.stem.split("_")[1])


def newest_cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = node.collect_testcases()
    return [Case(case.name, case.model, *case.data_sets[0], case.rtol, case.atol) for case in cases]


def to_array(value):
    if isinstance(value, Path):
        value = onnx.load_tensor(value)
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def is_plain_tensor(port):
    names = ("FLOAT", "UINT8", "INT8", "INT32", "INT64", "BOOL", "FLOAT16", "BFLOAT16")
    kind = onnx.TensorProto.DataType.Name(port.type.tensor_type.elem_type)
    return port.type.HasField("tensor_type") and kind in names


def difference(actual, expected, port, case):
    """Why an output is wrong, or None."""
    dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    if dtype.name == "bfloat16" and actual.dtype == np.uint16:
        actual, expected = actual.view(dtype), expected.view(dtype)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
    if dtype.kind in "biu":
        wrong = actual != expected
    else:
        relative = max(case.relative, BFLOAT16_TOLERANCE if dtype.name == "bfloat16" else 0)
        wrong = ~np.isclose(
            actual.astype("f"), expected.astype("f"), relative, case.absolute, equal_nan=True
        )
    return f"{actual[wrong][:3]} for {expected[wrong][:3]}" if wrong.any() else None


def attempt(case, tool, folder):
    """Freezes the inputs that the compiler asks for."""
    graph = case.model.graph
    weights = {weight.name for weight in graph.initializer}
    ports = [port for port in graph.input if port.name not in weights]
    onnx.save(case.model, folder / "model.onnx")
    if not all(map(is_plain_tensor, ports)):
        return run(tool, "inspect", "model.onnx", check=False, cwd=folder)

    for i, value in enumerate(case.inputs[: len(ports)]):
        np.save(folder / f"{i}.npy", to_array(value))
    frozen = set()
    while True:
        command = [tool, "run", "model.onnx", "--output", "out.npz"]
        for i, port in enumerate(ports):
            command += ["--const" if port.name in frozen else "--input", f"{port.name}={i}.npy"]
        settings = {"VNEURON_BACKEND": "embedded", "VNEURON_STATE_DIR": str(folder / "state")}
        result = run(*command, check=False, cwd=folder, env=settings)
        wanted = set(re.findall(r"--const (\S+)=FILE", result.stderr))
        if wanted <= frozen:
            return result
        frozen |= wanted


def judge(case, tool):
    """Gives "passed", "refused" or "failed", and the reason."""
    with tempfile.TemporaryDirectory() as scratch:
        result = attempt(case, tool, Path(scratch))
        if result.returncode:
            by_name = result.returncode == 1 and REFUSAL.fullmatch(result.stderr)
            return "refused" if by_name else "failed", result.stderr
        with np.load(f"{scratch}/out.npz") as outputs:
            for port, value in zip(case.model.graph.output, case.outputs, strict=True):
                if reason := difference(outputs[port.name], to_array(value), port, case):
                    return "failed", f"{port.name}: {reason}"
    return "passed", ""


def judge_all(cases, tool):
    with ThreadPoolExecutor(2) as pool:
        return list(zip(cases, pool.map(lambda case: judge(case, tool), cases), strict=True))


def operator_counts(results):
    """Passed and all cases, for each operator, among those that have one node."""
    counts = defaultdict(Counter)
    for case, (verdict, _) in results:
        if len(case.model.graph.node) == 1:
            counts[case.model.graph.node[0].op_type].update([verdict, "all"])
    return counts


def page(debian, newest, tool):
    supported = run(tool, "compile", "--operators").stdout.split()
    counts = [operator_counts(results) for results in (debian, newest)]
    lines = [
        "# Operators",
        "",
        "`tests/python/conformance.py` writes this page from a run of ONNX's test cases, at their",
        "own tolerances and with the inputs that decide a shape frozen. A refusal names its cause:",
        "a type that the device lacks, training mode, a shape that depends on a loop's turn, or an",
        "operator in the last list.",
        "",
        "| Cases | Passed | Refused | Differ |",
        "|---|---|---|---|",
    ]
    for title, results in (
        ("Debian's libonnx-testdata", debian),
        (f"onnx {onnx.__version__}", newest),
    ):
        total = Counter(verdict for _, (verdict, _) in results)
        figures = " | ".join(str(total[verdict]) for verdict in ("passed", "refused", "failed"))
        lines.append(f"| {title}: {len(results)} | {figures} |")
    lines += ["", "Of each set's cases whose model is that operator alone, this many passed:", ""]
    lines += ["| Operator | Debian's set | The newest set |", "|---|---|---|"]
    for name in supported:
        cells = [f"{c[name]['passed']}/{c[name]['all']}" if name in c else "" for c in counts]
        lines.append(f"| {name} | {cells[0]} | {cells[1]} |")
    lines += ["", "## Cases that differ", "", "| Case | Why |", "|---|---|"]
    lines += [f"| `{name}` | {reason} |" for name, reason in WRONG_DATA.items()]
    known = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    lines += [
        "",
        "## Refused",
        "",
        ", ".join(sorted(known - set(supported))) + ",",
        "and every other operator of another domain.",
        "",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    tool = sys.argv[1] if len(sys.argv) > 1 else VNEURON
    runs = [judge_all(list(cases), tool) for cases in (debian_cases(), newest_cases())]
    for results in runs:
        for case, (verdict, reason) in results:
            if verdict == "failed" and not has_wrong_data(case):
                print(case.name, reason.strip())
    PAGE.write_text(page(*runs, tool))
