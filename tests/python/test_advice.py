# SPDX-License-Identifier: MIT
"""Each refusal of the compiler gives advice, and the model compiles once that is followed."""

import ast
import importlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import conformance
from advice import edit_model, file_of, pasted, refusal, save
from command import port, refused, save_model
from support import SANITIZED_VNEURON, VNEURON, run

COMPILE = ("compile", "m.onnx", "-o", "m.vneff")
X = np.arange(6, dtype=np.float32).reshape(2, 3)
RESHAPE = "(float[2,3] x, int64[2] s) => (float[] y) { y = Reshape(x, s) }"
ODD_NAMES = [
    *("a b", "it's", 'say "x"', "a=b", "a,b", "$HOME", "`id`", "a\\b", "*", "~", "-x", "größe"),
    *("a; b", "#", "a\nb", "\x1b[2J'\\x41é", "s=FILE.npy --const t", "a\u2028b", "onnx::Add_1"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def ones(*shape):
    return np.ones(shape, np.float32)


def compiled_shapes(*options):
    run(SANITIZED_VNEURON, *COMPILE, *options)
    ports = json.loads(run(SANITIZED_VNEURON, "inspect", "--interface", "m.vneff").stdout)
    return {each["name"]: tuple(each["shape"]) for each in ports["inputs"] + ports["outputs"]}


def inputs_from(arrays):
    return [f"--input={name}={file_of(arrays, name)}" for name in arrays]


def result_of(*arguments):
    run(SANITIZED_VNEURON, "run", "m.onnx", *arguments, "-o", "y.npy")
    return np.load("y.npy")


# Advice that is options


def one_input(shape, node="Neg(x)"):
    return f"(float{shape} x) => (float[] y) {{ y = {node} }}"


def two_inputs(first, second, node, result="[]"):
    return f"(float{first} x, float{second} z) => (float{result} y) {{ y = {node} }}"


JOIN = "Concat<axis=0>(x, z)"
# name: (model, its arrays, the advice)
OPTIONS = {
    "a name": (one_input("[rows,3]"), {"x": X}, "--dim rows=N"),
    "the name N": (one_input("[N,n]"), {"x": X}, "--dim N=SIZE --dim n=SIZE"),
    "the name SIZE": (one_input("[SIZE,3]"), {"x": X}, "--dim SIZE=N"),
    "no name": (one_input("[?,3]"), {"x": X}, "--shape x=Ax3"),
    "minus one": (one_input("[-1,-1]"), {"x": X}, "--shape x=AxB"),
    "all called None": (one_input("[None,None]"), {"x": X}, "--shape x=AxB"),
    "no rank": (one_input("[]"), {"x": X}, "--shape x=AxBx..."),
    "a name and none": (one_input("[rows,?]"), {"x": X}, "--shape x=AxB"),
    "names in one input and none in another": (
        two_inputs("[rows,columns]", "[?,columns]", JOIN),
        {"x": X, "z": ones(1, 3)},
        "--shape z=AxB --dim rows=N",
    ),
    "zero": (one_input("[0,3]"), {"x": X}, "--shape x=Ax3"),
    "zeroes": (one_input("[0,0]"), {"x": X}, "--shape x=AxB"),
    "zero and a name": (one_input("[rows,0]"), {"x": X}, "--shape x=AxB"),
    "zero in a sum": (one_input("[2,0]", "ReduceSum(x)"), {"x": X}, "--shape x=2xA"),
    "zero that is only measured": (one_input("[0,3]", "Size(x)"), {"x": X}, "--shape x=Ax3"),
    "zero that goes straight out": (one_input("[0,3]", "Identity(x)"), {"x": X}, "--shape x=Ax3"),
    "zero in a product's depth": (
        two_inputs("[2,0]", "[0,2]", "MatMul(x, z)"),
        {"x": X, "z": X.T},
        "--shape x=2xA --shape z=Ax2",
    ),
    "zero in an image": (
        one_input("[1,1,0,4]", "MaxPool<kernel_shape=[2,2]>(x)"),
        {"x": ones(1, 1, 4, 4)},
        "--shape x=1x1xAx4",
    ),
    "zeroes joined to each other": (
        two_inputs("[0,3]", "[0,3]", JOIN),
        {"x": X, "z": X},
        "--shape x=Ax3 --shape z=Ax3",
    ),
    "zero joined along another axis": (
        two_inputs("[2,0]", "[2,3]", JOIN),
        {"x": X, "z": X},
        "--shape x=2xA",
    ),
    "zero joined to a weight": (
        "(float[0] x) => (float[] y) <float[1] z = {1}> { y = Concat<axis=0>(z, x) }",
        {"x": ones(2)},
        "--shape x=A",
    ),
    "zero joined to a computed constant": (
        """(int64[0] x) => (int64[] y) <int64 k = {101}, int64[1] z = {0}>
           { c = Unsqueeze(k, z) y = Concat<axis=0>(c, x) }""",
        {"x": np.int64([1, 2])},
        "--shape x=A",
    ),
    "zero joined to a computed constant, beside data": (
        """(float[0] x, float[1] z) => (float[] y) <float[1] k = {1}>
           { n = Neg(k) c = Abs(n) j = Concat<axis=0>(c, x) y = Add(j, z) }""",
        {"x": ones(2), "z": ones(1)},
        "--shape x=A",
    ),
    "zero joined to a constant that comes later": (
        """(float[0,3] x) => (float[] y) <float[1,3] k = {1, 2, 3}>
           { y = Concat<axis=0>(c, x) c = Neg(k) }""",
        {"x": X},
        "--shape x=Ax3",
    ),
    "zero joined into an output of any size": (
        two_inputs("[0,3]", "[2,3]", JOIN, result="[0,3]"),
        {"x": X, "z": X},
        "--shape x=Ax3",
    ),
    "zero joined to a tensor of any size": (
        "(float[0,3] x, float[0,3] z) => (float[] y) { n = Neg(z) y = Concat<axis=0>(x, n) }",
        {"x": X, "z": X},
        "--shape x=Ax3 --shape z=Ax3",
    ),
    "zero beside a roi that is meant": (
        """(float[0,3] x, float[0] roi) => (float[] y) <float[2] s = {1, 2}>
           { y = Resize(x, roi, s) }""",
        {"x": X, "roi": ones(0)},
        "--shape x=Ax3",
    ),
    "a shape": (RESHAPE, {"x": X, "s": [3, 2]}, "--const s=FILE.npy"),
    "a computed shape": (
        """(float[2,3] x, float[1] gain, int64[1] n, int64[1] unused) => (float[] y)
           { a = Mul(x, gain) m = Shape<start=1>(a) s = Concat<axis=0>(m, n) y = Reshape(a, s) }""",
        {"x": X, "gain": ones(1), "n": [2], "unused": [0]},
        "--const n=FILE.npy",
    ),
    "several operands of one node": (
        "(float[2,3] x, int64[1] a, int64[1] b, int64[1] c) => (float[] y)"
        "{ y = Slice(x, a, b, c) }",
        {"x": X, "a": [0], "b": [2], "c": [1]},
        "--const a=FILE.npy --const b=FILE.npy --const c=FILE.npy",
    ),
    "several nodes": (
        """(float[2,3] x, int64[2] s, int64[2] r, float[1] gain) => (float[] y)
           { a = Reshape(x, s) b = Mul(a, gain) m = Shape(b) t = Add(m, r) y = Tile(b, t) }""",
        {"x": X, "s": [3, 2], "r": [1, 1], "gain": ones(1)},
        "--const s=FILE.npy --const r=FILE.npy",
    ),
    "a function, and a node after it": (
        """(float[2,3] x, int64[2] s, int64[2] r) => (float[] y) { a = own.F(x, s) y = Tile(a, r) }
           <domain: "own", opset_import: ["" : 18]> F (p, q) => (o) { o = Reshape(p, q) }""",
        {"x": X, "s": [3, 2], "r": [1, 2]},
        "--const s=FILE.npy --const r=FILE.npy",
    ),
    "a branch": (
        """(float[2,3] x, bool c) => (float[] y) { y = If<
           then_branch = t () => (float[] a) { a = Neg(x) },
           else_branch = e () => (float[] b) { b = Transpose(x) }>(c) }""",
        {"x": X, "c": True},
        "--const c=FILE.npy",
    ),
    "a length from a mask": (
        """(float[2,3] x, int64[1,3] mask) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1}>
           { n = ReduceSum<keepdims=0>(mask, one) y = Slice(x, zero, n, one) }""",
        {"x": X, "mask": [[1, 1, 0]]},
        "--const mask=FILE.npy",
    ),
    "scales, and not the roi or empty sizes": (
        "(float[2,3] x, float[4] roi, float[2] s, int64[0] n) => (float[] y)"
        "{ y = Resize(x, roi, s, n) }",
        {"x": X, "roi": ones(4), "s": np.float32([1, 2]), "n": np.int64([])},
        "--const s=FILE.npy",
    ),
    "nothing but settings": (
        "(float a, float b, float c) => (float[] y) { y = Range(a, b, c) }",
        {"a": ones(), "b": 5 * ones(), "c": ones()},
        "--const a=FILE.npy --const b=FILE.npy --const c=FILE.npy",
    ),
}


@pytest.mark.parametrize("case", OPTIONS)
@pytest.mark.slow
def test_the_advised_options_are_enough(case):
    text, arrays, advice = OPTIONS[case]
    save(text)
    message = refusal(*COMPILE)
    assert message.endswith(f" with {advice}")
    assert refusal("inspect", "m.onnx") == message
    options = pasted(message, arrays)
    shapes = compiled_shapes(*options)
    assert all(shapes[name] == np.shape(arrays[name]) for name in shapes.keys() & arrays.keys())

    # The arrays give every size, and --const can be added to a command as it stands.
    frozen = [option for option in options if option.startswith("--const")]
    result = result_of(*inputs_from(arrays), *frozen)
    if frozen:
        assert "'vneuron run' and vneuron.Model cut" in message
        np.testing.assert_array_equal(result_of(*inputs_from(arrays)), result, strict=True)
    assert result.shape == shapes["y"]
    assert result.size > 0


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.slow
def test_advice_can_be_pasted_for_any_name(name):
    text = (
        "(float[?,3] x, float[d] z, int64[2] s) => (float[] y) { a = Add(x, z) y = Reshape(a, s) }"
    )
    arrays = {f"{name}x": X, "z": ones(3), name: [3, 2]}
    save(text, names={"x": f"{name}x", "d": name, "s": name})
    sizes = pasted(refusal(*COMPILE), arrays)
    frozen = pasted(refusal(*COMPILE, *sizes), arrays)
    assert compiled_shapes(*sizes, *frozen)["y"] == (3, 2)
    inputs = pasted(refusal("run", "m.onnx", *frozen), arrays)
    np.testing.assert_array_equal(result_of(*frozen, *inputs), X.reshape(3, 2) + 1)


def test_advice_too_long_for_a_message_comes_in_whole_parts():
    arrays = {f"past key values, layer {i}": ones(2) for i in range(120)}
    nodes = [helper.make_node("Sum", arrays, "y")]
    save_model("m.onnx", nodes, [port(name, [None]) for name in arrays], "y")
    options = pasted(refusal(*COMPILE), arrays)
    options += pasted(refusal(*COMPILE, *options), arrays)
    assert compiled_shapes(*options)["y"] == (2,)


def test_a_dim_that_the_model_lacks():
    save(one_input("[?,3]"))
    message = refusal(*COMPILE, "--dim", "batch=2")
    assert "so drop --dim and pass --shape" in message
    assert compiled_shapes(*pasted(message, {"x": X}))["y"] == (2, 3)


def test_an_input_that_is_a_weight():
    save("(float[2,3] x, float[1] w) => (float[] y) <float[1] w = {1}> { y = Mul(x, w) }")
    arrays = {"x": X, "w": 2 * ones(1)}
    frozen = pasted(refusal("run", "m.onnx", *inputs_from(arrays)), arrays)
    np.testing.assert_array_equal(result_of(*inputs_from(arrays), *frozen), 2 * X)


def test_an_input_that_is_frozen_too():
    save(RESHAPE)
    np.savez("all.npz", x=X, s=[3, 2])
    assert result_of("-i", "all.npz", "--const", "s=all.npz").shape == (3, 2)
    np.save("s.npy", [6, 1])
    says = "'s' is one array in all.npz and another in s.npy; .* each as --input NAME=all.npz"
    refused("run", "m.onnx", "-i", "all.npz", "--const", "s=s.npy", says=says, status=2)
    assert result_of("--input", "x=all.npz", "--const", "s=s.npy").shape == (6, 1)
    says = "'s' is one array in s.npy and another in all.npz; drop its --input"
    refused("run", "m.onnx", "-i", "s=s.npy", "--const", "s=all.npz", says=says, status=2)


@pytest.mark.parametrize(("given", "frozen"), [("i4", "i8"), ("i8", "i4"), ("u1", "i2")])
def test_an_input_that_is_frozen_in_another_type(given, frozen):
    save(RESHAPE)
    np.savez("all.npz", x=X, s=np.array([3, 2], given))
    np.save("s.npy", np.array([3, 2], frozen))
    assert result_of("-i", "all.npz", "--const", "s=s.npy").shape == (3, 2)


def test_two_inputs_without_a_name():
    save(RESHAPE)
    np.save("x.npy", X)
    np.save("s.npy", [3, 2])
    message = refusal("run", "m.onnx", "-i", "x.npy", "-i", "s.npy", "--const", "s=s.npy")
    assert "2 arrays have no name" in message
    assert result_of(*pasted(message, {"x": X}), "--const", "s=s.npy").shape == (3, 2)


def test_a_frozen_input_is_no_data_for_a_cache():
    save(two_inputs("[0,3]", "[2,3]", JOIN))
    np.save("z.npy", X)
    assert refusal(*COMPILE, "--const", "z=z.npy").endswith(" with --shape x=Ax3")


def test_an_input_without_a_name_when_all_are_frozen():
    save("(int64[2] s) => (float[] y) { y = ConstantOfShape(s) }")
    np.save("s.npy", [3, 2])
    frozen = pasted(refusal(*COMPILE), {"s": [3, 2]})
    assert refusal("run", "m.onnx", "-i", "s.npy", *frozen).endswith("; drop --input")
    assert result_of(*frozen).shape == (3, 2)


def test_options_for_a_compiled_model():
    save(one_input("[2,3]"))
    run(SANITIZED_VNEURON, *COMPILE)
    np.save("x.npy", X)
    options = {"--shape": "2x3", "--const": "x=x.npy", "--precision": "bf16", "--dim": "n=1"}
    words = [f"{option}={value}" for option, value in options.items()]
    assert set(re.findall(r"--\w+", refusal("inspect", "m.vneff", *words))) == options.keys()
    assert refusal("compile", "m.vneff", "-o", "n.vneff", *words).endswith("; pass the .onnx")


def needless_and_missing(case):
    """The inputs that the first refusal should not have named, and those that it should."""
    weights = {weight.name for weight in case.model.graph.initializer}
    ports = [each.name for each in case.model.graph.input if each.name not in weights]
    arrays = dict(zip(ports, map(conformance.to_array, case.inputs), strict=False))
    Path(case.name).mkdir()
    onnx.save(case.model, f"{case.name}/m.onnx")
    for name, array in arrays.items():
        np.save(f"{case.name}/{name}.npy", array)
    shapes = [f"--shape={n}={'x'.join(map(str, x.shape)) or 'scalar'}" for n, x in arrays.items()]

    def asked_for(frozen):
        options = [f"--const={name}={name}.npy" for name in frozen]
        result = run(VNEURON, "inspect", "m.onnx", *shapes, *options, check=False, cwd=case.name)
        assert "depends on the data in" not in result.stderr
        return set(re.findall(r"--const (\S+)=FILE", result.stderr))

    named = asked_for([])
    return {name for name in named if not asked_for(named - {name})}, asked_for(named)


def is_plain_tensor(port):
    names = ("FLOAT", "UINT8", "INT8", "INT32", "INT64", "BOOL", "FLOAT16", "BFLOAT16")
    return TensorProto.DataType.Name(port.type.tensor_type.elem_type) in names


def test_one_refusal_names_just_what_each_operator_needs():
    """Each of ONNX's nodes comes after one that is refused, so that only looking ahead finds it."""
    cases = {}
    for case in conformance.debian_cases():
        graph = case.model.graph
        if len(graph.node) == 1 and all(map(is_plain_tensor, graph.input)):
            cases[graph.node[0].op_type, tuple(graph.node[0].input)] = case
    # A ratio matters only in training, which is refused, and a branch is known only once reached.
    # The others' sizes come of their data.
    apart = "training_dropout|if_seq|compress|nonmaxsuppression|nonzero|unique"
    cases = [case for case in cases.values() if not re.search(apart, case.name)]
    for case in cases:
        graph = case.model.graph
        graph.node.insert(0, helper.make_node("Expand", ["early", "early"], ["unused"]))
        graph.input.insert(0, port("early", [1], TensorProto.INT64))
        case.inputs.insert(0, np.int64([1]))
    with ThreadPoolExecutor(2) as pool:
        faults = dict(
            zip((c.name for c in cases), pool.map(needless_and_missing, cases), strict=True)
        )
    assert len(faults) > 150
    assert {name: fault for name, fault in faults.items() if any(fault)} == {}


# Where --const would not help

# name: (model, what it says)
OF_THE_DATA = {
    "a branch": (
        """(float[4] x) => (float[] y) <float zero = {0}>
           { s = ReduceSum<keepdims=0>(x) c = Greater(s, zero) y = If<
             then_branch = t () => (float[] a) { a = Neg(x) },
             else_branch = e () => (float[] b) { b = ReduceSum(x) }>(c) }""",
        "the shapes 4 and 1: its input 'c' .*; that depends on the data in 'x', which",
    ),
    "a duration": (
        """(float[1,5] tokens, float[1,5] style, float speed, float gain) => (float[] y)
           { a = Mul(tokens, style) b = ReduceSum<keepdims=0>(a) n = Div(b, speed)
             r = Range(speed, n, speed) y = Mul(r, gain) }""",
        ", as is 'n' in Range 'r'; that depends on the data in 'tokens', 'style', which",
    ),
    "a later node": (
        """(float[2,3] x, int64[2] s) => (float[] y) <float one = {1}>
           { a = Reshape(x, s) n = ReduceSum<keepdims=0>(a) y = Range(one, n, one) }""",
        "its input 's' .*, as is 'n' in Range 'y'; that depends on the data in 'x', which",
    ),
}


@pytest.mark.parametrize("case", OF_THE_DATA)
def test_freezing_all_of_the_data_is_no_advice(case):
    text, says = OF_THE_DATA[case]
    save(text)
    message = refusal(*COMPILE)
    assert re.search(says, message)
    assert "'vneuron run' and vneuron.Model cut" in message
    assert "--const" not in message


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        (two_inputs("[2]", "[3]", "Add(x, z)"), ["--shape=x=2"], "export the model again"),
        (
            two_inputs("[n]", "[3]", "Add(x, z)"),
            ["--dim=n=2"],
            "check the input shapes, or export the model again",
        ),
        (RESHAPE, ["--const=s=s.npy"], "check the frozen values, or export the model again"),
        (one_input("[n]", "Neg(z)"), ["--dim=n=2"], "export or download the model again"),
    ],
)
def test_a_contradiction_blames_only_what_could_be_otherwise(text, options, advice):
    save(text)
    np.save("s.npy", [5, 5])
    assert refusal(*COMPILE, *options).endswith(f"; {advice}")


# Advice to change the model


def typed(kind, node, shape="[1,1,2,2]", weights=""):
    return f"({kind}{shape} x) => (float[] y) {weights} {{ {node} }}"


TYPES = ["complex64", "complex128"]
TYPES += ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float4e2m1"]
# name: (model, opset). The message says enough for a program to correct these.
EDITABLE = {
    **{kind: (typed(kind, "y = Identity(x)"), 18) for kind in TYPES},
    "a function of integers": (typed("int32", "y = Sqrt(x)"), 18),
    "a softmax of integers": (typed("int32", "y = Softmax(x)"), 18),
    "bits of reals": (typed("float", "y = BitwiseAnd(x, x)"), 18),
    "a pool of integers": (typed("int32", "y = MaxPool<kernel_shape=[2,2]>(x)"), 18),
    "a scaled product of integers": (typed("int32", "y = Gemm<alpha=0.5>(x, x)", "[2,2]"), 18),
    "an attribute": (typed("float", "y = Relu<slope=0.5>(x)"), 18),
    "an output": (typed("float", "y, z = Relu(x)"), 18),
    "an opset": (typed("float", "y = Relu(x)"), 99),
}


@pytest.mark.parametrize("case", EDITABLE)
def test_the_advised_edit_is_enough(case):
    save(*EDITABLE[case])
    edit_model(refusal(*COMPILE))
    assert "y" in compiled_shapes()


def test_no_size_is_asked_for_an_input_whose_type_is_refused():
    save(typed("string", "y = Identity(x)", "[n]"))
    assert refusal(*COMPILE).endswith("; turn the text into numbers outside the model")


def either(text, wrong, right):
    return text.replace("@", str(wrong)), text.replace("@", str(right))


def sizes(count):
    return f"<int64[{count}] s = {{{', '.join('1' * count)}}}>"


def summing(count):
    names = [f"x{i}" for i in range(count)]
    return (
        f"({', '.join(f'float {n}' for n in names)}) => (float y) {{ y = Sum({', '.join(names)}) }}"
    )


SMALLER = "use smaller dimensions"
# name: (the advice, the model before, and after it is followed)
REWRITTEN = {
    "an operator": (
        "rewrite those with the operators that 'vneuron compile --operators' lists",
        *either(one_input("[1,1]", "@(x)"), "StringSplit", "ReduceSum"),
    ),
    "a sequence": (
        "export with tensors as inputs",
        *either("(@ x) => (float[] y) { y = Identity(x) }", "seq(float[2])", "float[1,2]"),
    ),
    "text": (
        "turn the text into numbers outside the model",
        *either(typed("@", "y = Identity(x)"), "string", "int64"),
    ),
    "a constant of text": (
        "make it a tensor of numbers",
        *either(one_input("[1]", "Constant<@>()"), 'value_string="a"', "value=uint8[1] {97}"),
    ),
    "training": (
        "export the model in eval mode",
        *either(typed("float", "y = Dropout(x, , t)", weights="<bool t = {@}>"), 1, 0),
    ),
    "axes of an input": ("merge some", *either(one_input("[@1,1,1,1,1,1,1,4]"), "1,", "")),
    "axes of a result": (
        "merge some",
        *either(typed("float", "y = Expand(x, s)", weights="@"), sizes(9), sizes(8)),
    ),
    "a list of sizes": (
        "merge some",
        *either(typed("float", "y = Expand(x, s)", weights="@"), sizes(17), sizes(8)),
    ),
    "axes of a window": (
        "use one to three",
        one_input("[1,1,2,2,2,2]", "MaxPool<kernel_shape=[1,1,1,1]>(x)"),
        one_input("[1,1,2,2,4]", "MaxPool<kernel_shape=[1,1,1]>(x)"),
    ),
    "no channels": (
        "give it some",
        *either(
            typed("float", "e = Slice(x, z, n, a) y = Conv(e, w)", weights="@"),
            "<int64[1] z = {0}, int64[1] n = {0}, int64[1] a = {1}, float[1,0,1,1] w = {}>",
            "<int64[1] z = {0}, int64[1] n = {1}, int64[1] a = {1}, float[1,1,1,1] w = {1}>",
        ),
    ),
    "inputs": ("join some", summing(1022), summing(1021)),
    "a tensor": (SMALLER, *either(one_input("[1000000,@]"), 10**6, 10)),
    "a stride": (SMALLER, *either(one_input("[2,@,65536]", "Transpose(x)"), 65536, 16)),
    "a product": (SMALLER, *either(one_input("[@]", "MatMul(x, x)"), 5 * 10**6, 4 * 10**6)),
    "a folded constant": (
        SMALLER,
        *either(
            typed("float", "c = ConstantOfShape(s) y = Neg(c)", weights="<int64[2] s = {@, @}>"),
            10**5,
            10,
        ),
    ),
}


@pytest.mark.parametrize("case", REWRITTEN)
def test_the_advised_rewrite_is_enough(case):
    advice, before, after = REWRITTEN[case]
    save(before)
    assert refusal(*COMPILE).endswith(f"; {advice}")
    save(after)
    assert "y" in compiled_shapes()


@pytest.mark.system
def test_external_data_that_may_not_be_read():
    weight = numpy_helper.from_array(X, "w")
    save_model("m.onnx", [helper.make_node("Neg", "w", "y")], [], "y", [weight])
    options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(onnx.load("m.onnx"), "m.onnx", **options)
    as_a_user = ("setpriv", "--bounding-set=-dac_override,-dac_read_search", VNEURON, *COMPILE)
    Path("m.data").chmod(0)
    assert run(*as_a_user, check=False).stderr.endswith("; make that file readable\n")
    Path("m.data").chmod(0o400)
    run(*as_a_user)


def test_an_opset_of_0_is_damage_and_not_news():
    save(one_input("[2]"), opset=0)
    assert refusal(*COMPILE).endswith("; export or download the model again")


# A size of 0 that is meant

# name: (model, the shape of its result)
EMPTY = {
    "roi": (
        "(float[2,3] x, float[0] e) => (float[] y) <float[2] s = {1, 2}> { y = Resize(x, e, s) }",
        (2, 6),
    ),
    "roi and scales": (
        "(float[2,3] x, float[0] e) => (float[0,0] y) <int64[2] n = {4, 3}>"
        "{ y = Resize(x, e, e, n) }",
        (4, 3),
    ),
    "a type": ("(float[2,3] x, int32[0] e) => (int32[] y) { y = CastLike(x, e) }", (2, 3)),
    "axes": ("(float[2,3] x, int64[0] e) => (float[] y) { y = ReduceSum(x, e) }", (1, 1)),
    "a cache": (
        "(float[2,3] x, float[0,3] e) => (float[] y) { y = Concat<axis=-2>(e, x) }",
        (2, 3),
    ),
    "a cache that is measured, cast and transposed": (
        """(float[2,3] x, float16[3,0] e) => (float[] y) { n = Size(e) c = CastLike(n, x)
           a = Add(x, c) f = Cast<to=1>(e) t = Transpose(f) y = Concat<axis=0>(t, a) }""",
        (2, 3),
    ),
    "Attention's cache": (
        "(float[1,1,2,3] x, float[1,1,0,3] e) => (float[] y)"
        "{ y, k, v = Attention(x, x, x, , e, e) }",
        (1, 1, 2, 3),
    ),
}


@pytest.mark.parametrize("case", EMPTY)
def test_an_input_that_is_meant_to_be_empty_needs_no_option(case):
    text, shape = EMPTY[case]
    save(text, opset=23)
    shapes = compiled_shapes()
    assert 0 in shapes["e"]
    assert shapes["y"] == shape


def test_a_cache_of_0_takes_any_length():
    save(EMPTY["a cache"][0])
    assert compiled_shapes("--shape=e=5x3")["y"] == (7, 3)
    np.testing.assert_array_equal(result_of(*inputs_from({"x": X, "e": -X})), np.vstack([-X, X]))


@pytest.mark.parametrize(("shape", "option"), [("[0,3]", "--shape=0x3"), ("[n,3]", "--dim=n=0")])
def test_the_user_may_ask_for_an_empty_input(shape, option):
    save(one_input(shape))
    assert compiled_shapes(option)["y"] == (0, 3)
    assert result_of(*inputs_from({"x": ones(0, 3)})).shape == (0, 3)


def test_zeroes_declared_for_results_are_not_believed():
    save("(float[2,3] x) => (float[0,3] y) <float[0,0] a> { a = Neg(x) y = Abs(a) }")
    assert onnx.load("m.onnx").graph.value_info
    assert compiled_shapes()["y"] == (2, 3)


def test_bench_asks_for_the_size_of_a_zero():
    save(one_input("[0,3]"))
    options = pasted(refusal("bench", "m.onnx", "--runs=1"), {"x": X})
    assert "runs: 1," in run(SANITIZED_VNEURON, "bench", "m.onnx", "--runs=1", *options).stdout


# Python


@pytest.fixture
def vneuron(site, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("VNEURON_CACHE", str(tmp_path / "cache"))
    return importlib.import_module("vneuron")


def python_refusal(vneuron, arrays, state=None, **constants):
    with vneuron.Model("m.onnx", constants=constants, state=state) as model:
        with pytest.raises(vneuron.CompileError) as caught:
            model.run({name: x for name, x in arrays.items() if name not in constants})
        return str(caught.value)


def advised_constants(message):
    return ast.literal_eval(re.search(r"constants=(\{.*\}) in Model\(\)", message)[1])


def python_result(vneuron, arrays, frozen=(), state=None):
    constants = {name: arrays[name] for name in frozen}
    with vneuron.Model("m.onnx", constants=constants, state=state) as model:
        return model.run({name: x for name, x in arrays.items() if name not in frozen})["y"]


@pytest.mark.parametrize("case", OPTIONS)
def test_python_needs_neither_sizes_nor_constants(vneuron, case):
    text, arrays, advice = OPTIONS[case]
    save(text)
    names = re.findall(r"--const (\w+)", advice)
    frozen = [f"--const={name}={file_of(arrays, name)}" for name in names]
    expected = result_of(*inputs_from(arrays), *frozen)
    for constants in ((), names):
        result = python_result(vneuron, arrays, constants)
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_pythons_advice_is_python_for_any_name(vneuron, name):
    """A model with state is not cut into parts, and so does need its constants."""
    text = """(float[2,3] x, int64[1] a, int64[1] b, int64[1] c, float[1] old)
              => (float[] y, float[] new) { y = Slice(x, a, b, c) new = Neg(old) }"""
    save(text, names={"b": name})
    arrays, state = {"x": X, "a": [0], name: [2], "c": [1]}, {"old": "new"}
    frozen = advised_constants(python_refusal(vneuron, arrays, state, a=arrays["a"]))
    assert list(frozen) == ["a", name, "c"]
    np.testing.assert_array_equal(python_result(vneuron, arrays, frozen, state), X[:, :2])


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (np.float32([3, 2]), r"constants\['s'\] holds float32, .*; pass array.astype\(numpy.int64"),
        ([0.5, 2], r"constants\['s'\] holds 0.5, which would be lost"),
        (["3", "2"], r"constants\['s'\]: it holds strings.*; pass an array of numbers"),
    ],
)
def test_python_is_told_of_its_constants_and_not_of_files(vneuron, value, says):
    save(RESHAPE)
    assert re.search(says, python_refusal(vneuron, {"x": X}, s=value))


def test_python_is_told_of_no_option(vneuron):
    save(one_input("[]"))
    assert python_refusal(vneuron, {"x": ones(*[1] * 9)}).endswith("has over 8 axes; merge some")
