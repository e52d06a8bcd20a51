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
import onnxruntime
from onnx import numpy_helper

from support import TOP, VNEURON, run

DEBIAN = Path("/usr/share/libonnx-testdata/data")
PAGE = TOP / "docs/operators.md"
# ONNX's runner widens a case's relative tolerance to this for bfloat16.
BFLOAT16_TOLERANCE = 2.0**-6
BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
SAVED_TYPES = {"bool", "bfloat16", "float16", "float32", "float64"}
SAVED_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (4, 8, 16, 32, 64)}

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
    "test_bernoulli*": "The expected values are NumPy's draws, and ONNX leaves the generator open.",
    "test_dft_inverse": (
        "Where the result is exactly 0, as vneuron's is, the newest has a rounding error of 2e-7."
    ),
    "test_dft_inverse_opset19": "Likewise.",
    "test_log1p_near_negative_one_float64": "Its input is -1 once it has been rounded to float32.",
    "test_attention_4d_causal_fp16_expanded": (
        "Two float16 values are two units in the last place off, just over the tolerance. "
        "The reference rounds to float16 inside Softmax, and vneuron only after it."
    ),
}
COMPLAINT = re.compile(r"(vneuron: note: .*\n)*vneuron: (.*); .*\n")
CAUSE = re.compile(r"unsupported|not supported|training|not a tensor|supported on|would be lost")


def has_wrong_data(case):
    return any(fnmatch(case.name, pattern) for pattern in WRONG_DATA)


def is_unexplained(case, verdict):
    """Wrong data excuses another result, and nothing else."""
    return verdict == "failed" or (verdict == "differs" and not has_wrong_data(case))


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


def to_value(value, port):
    """An array, a list of them, or None."""
    kind = port.type.WhichOneof("value")
    if isinstance(value, Path) and kind == "sequence_type":
        return numpy_helper.to_list(onnx.SequenceProto.FromString(value.read_bytes()))
    if isinstance(value, Path) and kind == "optional_type":
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(value.read_bytes()))
    return value if value is None or isinstance(value, list) else to_array(value)


def in_bytes(array):
    """A file of NumPy's has no types of four bits."""
    return array.astype({"int4": "int8", "uint4": "uint8"}.get(array.dtype.name, array.dtype))


def expected_tensors(case):
    """Each with its name, and whether it is declared as bfloat16."""
    for port, stored in zip(case.model.graph.output, case.outputs, strict=True):
        value = to_value(stored, port)
        if isinstance(value, list):
            yield from ((f"{port.name}.{i}", to_array(x), False) for i, x in enumerate(value))
        elif value is not None:
            yield port.name, value, port.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16


def inputs_of(case):
    weights = {weight.name for weight in case.model.graph.initializer}
    ports = [port for port in case.model.graph.input if port.name not in weights]
    return {port.name: to_value(x, port) for port, x in zip(ports, case.inputs, strict=False)}


def difference(actual, expected, is_bfloat16, case):
    """Why an output is wrong, or None."""
    actual, expected = in_bytes(actual), in_bytes(expected)
    if is_bfloat16 and actual.dtype == np.uint16:
        actual, expected = actual.view(BFLOAT16), expected.view(BFLOAT16)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
    if expected.dtype.kind in "biuOU":
        wrong = actual != expected
    else:
        relative = max(case.relative, BFLOAT16_TOLERANCE if is_bfloat16 else 0)
        wrong = ~np.isclose(
            actual.astype("d"), expected.astype("d"), relative, case.absolute, equal_nan=True
        )
    return f"{actual[wrong][:3]} for {expected[wrong][:3]}" if wrong.any() else None


def first_difference(outputs, case):
    expected = list(expected_tensors(case))
    if set(outputs) != {name for name, *_ in expected}:
        return f"the outputs are {sorted(outputs)}"
    for name, value, is_bfloat16 in expected:
        if reason := difference(outputs[name], value, is_bfloat16, case):
            return f"{name}: {reason}"
    return None


def attempt(case, tool, folder):
    onnx.save(case.model, folder / "model.onnx")
    inputs = inputs_of(case)
    if not all(isinstance(x, np.ndarray) and x.dtype.name in SAVED_TYPES for x in inputs.values()):
        return run(tool, "inspect", "model.onnx", check=False, cwd=folder)
    command = [tool, "run", "model.onnx", "--output", "out.npz"]
    for i, (name, array) in enumerate(inputs.items()):
        np.save(folder / f"{i}.npy", in_bytes(array))
        command += ["--input", f"{name}={i}.npy"]
    settings = {"VNEURON_BACKEND": "embedded", "VNEURON_STATE_DIR": str(folder / "state")}
    return run(*command, check=False, cwd=folder, env=settings)


def judge(case, tool):
    """Gives "passed", "refused", "differs" or "failed", and the reason."""
    with tempfile.TemporaryDirectory() as scratch:
        result = attempt(case, tool, Path(scratch))
        if result.returncode:
            complaint = result.returncode == 1 and COMPLAINT.fullmatch(result.stderr)
            if complaint and CAUSE.search(complaint[2]):
                return "refused", result.stderr
            return "differs" if complaint else "failed", result.stderr
        if "run" not in result.args:
            return "refused", "its inputs cannot be saved"
        with np.load(f"{scratch}/out.npz") as outputs:
            reason = first_difference(dict(outputs), case)
    return ("differs", reason) if reason else ("passed", "")


def is_right_in_onnx_runtime(case):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        results = session.run(None, inputs_of(case))
    except Exception:  # It has no base class of its own for its refusals.
        return False
    outputs = {}
    for port, value in zip(case.model.graph.output, results, strict=True):
        if isinstance(value, list):
            outputs |= {f"{port.name}.{i}": item for i, item in enumerate(value)}
        elif value is not None:
            outputs[port.name] = value
    return not first_difference(outputs, case)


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
        "own tolerances, through `vneuron run`. A refusal names its cause: a type that the device",
        "lacks, an input that is a sequence, dropout in training, or an operator in the last list.",
        "",
        "| Cases | Passed | Refused | Differ |",
        "|---|---|---|---|",
    ]
    for title, results in (
        ("Debian's libonnx-testdata", debian),
        (f"onnx {onnx.__version__}", newest),
    ):
        total = Counter(verdict for _, (verdict, _) in results)
        figures = " | ".join(str(total[verdict]) for verdict in ("passed", "refused", "differs"))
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
            if is_unexplained(case, verdict):
                print(case.name, reason.strip())
    PAGE.write_text(page(*runs, tool))
