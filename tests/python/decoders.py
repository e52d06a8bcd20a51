# SPDX-License-Identifier: MIT
"""Tiny language models in the manner of each exporter, and ONNX Runtime reading them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from graphs import Graph, blockwise

VOCABULARY, HEADS, GROUPS, POSITIONS = 101, 4, 2, 300
LOWEST = np.finfo(np.float32).min


@dataclass
class Style:
    """`attention` is "spelt", "filled", "Attention", "GroupQuery" or "MultiHead".

    `positions` says how tokens learn theirs: "computed" angles, a "table" of those, rows of
    "learned" or "sliced" embeddings, or a "summed" mask. `inputs` are those beyond the tokens.
    """

    attention: str = "spelt"
    positions: str = "computed"
    inputs: tuple = ("attention_mask", "position_ids")
    width: int = 16
    inner: int = 96
    layers: int = 2
    window: int = 0
    bits: int = 0
    dynamic: bool = False
    merged: bool = False
    causal: bool = True
    # What no decoder can have.
    oddity: str = ""


class Builder:
    def __init__(self, style):
        self.style, self.g = style, Graph(23)
        g, self.hidden = self.g, HEADS * style.width
        self.past = g.Gather(g.Shape("past_key_values.0.key"), np.int64(2))
        self.total = g.Add(self.past, g.Gather(g.Shape("input_ids"), np.int64(1)))
        self.own = g.Range(self.past, self.total, np.int64(1))
        self.tokens = (
            "position_ids" if "position_ids" in style.inputs else g.Unsqueeze(self.own, [0])
        )
        self.presents = {}

    def weights(self, *shape):
        return self.g.w(*shape, low=-2 / shape[0] ** 0.5, high=2 / shape[0] ** 0.5)

    def linear(self, x, depth, columns):
        if self.style.bits:
            return blockwise(self.g, x, depth, columns, self.style.bits)
        if self.style.dynamic:
            g = self.g
            codes, scale, zero_point = g.DynamicQuantizeLinear(x, outputs=3)
            weights = g.values(depth, columns, dtype="int8", low=-63, high=63)
            sums = g.Cast(g.MatMulInteger(codes, weights, zero_point), to=TensorProto.FLOAT)
            return g.Mul(sums, g.Mul(scale, 1 / 32 / depth**0.5))
        return self.g.MatMul(x, self.weights(depth, columns))

    def norm(self, x):
        g = self.g
        mean = g.ReduceMean(g.Pow(x, 2.0), [-1])
        return g.Mul(g.w(self.hidden), g.Mul(x, g.Div(1.0, g.Sqrt(g.Add(mean, 1e-5)))))

    def allowed(self):
        g, style = self.g, self.style
        keys, own = g.Range(np.int64(0), self.total, np.int64(1)), g.Unsqueeze(self.own, [1])
        allowed = g.LessOrEqual(keys, own if style.causal else g.Add(own, self.total))
        if style.window:
            allowed = g.And(allowed, g.Greater(keys, g.Sub(own, np.int64(style.window))))
        if style.oddity == "blocks":
            allowed = g.And(allowed, g.Equal(g.Div(keys, np.int64(8)), g.Div(own, np.int64(8))))
        if style.oddity == "single":
            allowed = g.Reshape(allowed, g.Concat([1], g.Unsqueeze(self.total, [0]), axis=0))
        if "attention_mask" in style.inputs:
            allowed = g.And(allowed, g.Cast("attention_mask", to=TensorProto.BOOL))
        return g.Unsqueeze(allowed, [0, 1])

    def bias(self):
        g = self.g
        bias = g.Where(self.allowed(), 0.0, LOWEST)
        if self.style.oddity == "alibi":
            return g.Add(bias, g.Cast(g.Range(np.int64(0), self.total, np.int64(1)), to=1))
        return bias

    def angles(self):
        frequencies = 100 ** -np.linspace(0, 1, self.style.width // 2, dtype="f")
        return frequencies, np.arange(POSITIONS, dtype="f")[:, None] * frequencies

    def turned(self, x):
        g, half, (frequencies, table) = self.g, self.style.width // 2, self.angles()
        if self.style.positions == "computed":
            places = g.Cast(g.Unsqueeze(self.tokens, [1]), to=1)
            if self.style.oddity == "stretched":
                places = g.Div(places, g.Where(g.Greater(places, 20.0), 4.0, 1.0))
            angles = g.Transpose(g.MatMul(frequencies[None, :, None], places), perm=[0, 2, 1])
            angles = g.Concat(angles, angles, axis=2)
            cosines, sines = g.Cos(angles), g.Sin(angles)
        elif self.style.positions == "table":
            cut = [
                g.Slice(np.tile(f(table), 2), [0], g.Unsqueeze(self.total, [0]))
                for f in (np.cos, np.sin)
            ]
            cosines, sines = (g.Gather(rows, self.tokens) for rows in cut)
        else:
            return x
        quarter = g.Concat(
            g.Neg(g.Slice(x, [half], [999], [3])), g.Slice(x, [0], [half], [3]), axis=3
        )
        return g.Add(g.Mul(x, g.Unsqueeze(cosines, [1])), g.Mul(quarter, g.Unsqueeze(sines, [1])))

    def repeated(self, x):
        g, width = self.g, self.style.width
        if self.style.oddity == "tiled":
            return g.Concat(x, x, axis=1)
        axis = 1 if self.style.oddity == "dealt" else 2
        x = g.Expand(g.Unsqueeze(x, [axis]), [1, GROUPS, HEADS // GROUPS, 1, 1])
        return g.Reshape(x, [1, HEADS, -1, width])

    def attend(self, layer, q, k, v):
        g, style, width = self.g, self.style, self.style.width
        names = [f"{layer}.key", f"{layer}.value"]
        pasts = [f"past_key_values.{name}" for name in names]
        if style.attention == "GroupQuery":
            last = g.Cast(g.Sub(g.ReduceSum("attention_mask", [1], keepdims=0), np.int64(1)), to=6)
            total = g.Cast(g.Gather(g.Shape("attention_mask"), np.int64(1)), to=6)
            tables = [f(self.angles()[1]) for f in (np.cos, np.sin)]
            more = {
                "num_heads": HEADS,
                "kv_num_heads": GROUPS,
                "local_window_size": style.window or -1,
            }
            y, *presents = g.ms_GroupQueryAttention(
                q, k, v, *pasts, last, total, *tables, do_rotary=1, outputs=3, **more
            )
            self.presents |= zip(names, presents, strict=True)
            return y

        q, k, v = (
            g.Transpose(g.Reshape(x, [0, 0, -1, width]), perm=[0, 2, 1, 3]) for x in (q, k, v)
        )
        q, k = self.turned(q), self.turned(k)
        if style.attention == "Attention":
            mask = [self.allowed()] if style.window else [None]
            y, *presents = g.Attention(q, k, v, *mask, *pasts, is_causal=1, outputs=3)
        else:
            presents = [g.Concat(past, x, axis=2) for past, x in zip(pasts, (k, v), strict=True)]
            k, v = map(self.repeated, presents)
            if style.attention == "MultiHead":
                q = g.Reshape(g.Transpose(q, perm=[0, 2, 1, 3]), [0, 0, -1])
                self.presents |= zip(names, presents, strict=True)
                return g.ms_MultiHeadAttention(q, k, v, None, None, self.bias(), num_heads=HEADS)
            scores = g.MatMul(g.Mul(q, 0.5), g.Mul(g.Transpose(k, perm=[0, 1, 3, 2]), 0.5))
            if style.oddity == "counted":
                scores = g.Mul(scores, g.Cast(self.total, to=1))
            scores = (
                g.Where(self.allowed(), scores, -1e4)
                if style.attention == "filled"
                else g.Add(scores, self.bias())
            )
            weights = g.Softmax(scores)
            y = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), v)
        if style.oddity == "decaying":
            presents[1] = g.Mul(presents[1], 0.5)
        self.presents |= zip(names, presents, strict=True)
        return g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])

    def embedded(self, table):
        g, kind = self.g, self.style.positions
        x = g.Gather(table, "input_ids")
        if kind in ("computed", "table"):
            return x
        places, start, end = (
            g.w(POSITIONS, self.hidden),
            *(g.Unsqueeze(n, [0]) for n in (self.past, self.total)),
        )
        if kind == "sliced":
            return g.Add(x, g.Slice(places, start, end))
        if kind == "summed":
            counts = g.Sub(g.CumSum("attention_mask", np.int64(1)), np.int64(1))
            return g.Add(x, g.Gather(places, g.Slice(counts, start, end, [1])))
        rows = {
            "alternating": lambda: g.Mod(self.tokens, np.int64(2)),
            "first": lambda: g.Cast(g.Equal(self.tokens, np.int64(0)), to=TensorProto.INT64),
            "lagging": lambda: g.Max(g.Sub(self.tokens, np.int64(1)), np.int64(0)),
        }.get(self.style.oddity, lambda: self.tokens)
        return g.Add(x, g.Gather(places, rows()))

    def logits(self):
        g, hidden, narrow = self.g, self.hidden, GROUPS * self.style.width
        table, inner = g.w(VOCABULARY, hidden, low=-0.3, high=0.3), self.style.inner
        x = self.embedded(table)
        for layer in range(self.style.layers):
            y = self.norm(x)
            y = self.attend(layer, *(self.linear(y, hidden, n) for n in (hidden, narrow, narrow)))
            x = g.Add(x, self.linear(y, hidden, hidden))
            y = self.norm(x)
            gate, up = (self.linear(y, hidden, inner) for _ in range(2))
            x = g.Add(x, self.linear(g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), inner, hidden))
        if self.style.oddity == "peeking":
            x = g.Add(x, g.ReduceMax("past_key_values.0.value", keepdims=0))
        return g.MatMul(self.norm(x), g.Transpose(table))


def decoder(style):
    builder = Builder(style)
    g, logits = builder.g, builder.logits()
    results = {"logits": logits} | {f"present.{name}": x for name, x in builder.presents.items()}
    width = "width" if style.attention in ("GroupQuery", "MultiHead") else style.width
    cache = ["batch", GROUPS, 8 if style.oddity == "fixed" else "past", width]
    inputs = [(name, TensorProto.INT64, ["batch", None]) for name in ("input_ids", *style.inputs)]
    inputs += [(f"past_key_values.{name}", TensorProto.FLOAT, cache) for name in builder.presents]

    def ports(names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

    model = g.model(ports(results))
    if style.merged:
        inputs.append(("use_cache_branch", TensorProto.BOOL, [1]))
        never = [
            helper.make_node("Identity", ["past_key_values.0.key"], [f"no {x}"]) for x in results
        ]
        branches = {
            "then_branch": helper.make_graph(g.nodes, "cached", [], ports(results.values())),
            "else_branch": helper.make_graph(never, "first", [], ports(f"no {x}" for x in results)),
        }
        del model.graph.node[:]
        model.graph.node.append(helper.make_node("If", ["use_cache_branch"], results, **branches))
    else:
        model.graph.node.extend(helper.make_node("Identity", [x], [y]) for y, x in results.items())
    model.graph.input.extend(helper.make_tensor_value_info(*each) for each in inputs)
    return model


def save_decoder(path, **style):
    onnx.save(decoder(Style(**style)), path)
    return path


class Reference:
    """ONNX Runtime, with the cache going in and out."""

    def __init__(self, path, width=16):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        # The model builder's fp16 declares shapes that differ to be equal.
        options.enable_mem_reuse = False
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = {port.name: port for port in self.session.get_inputs()}
        self.length = 0
        self.cache = {
            name: np.zeros((1, port.shape[1], 0, width), "f2" if "16" in port.type else "f")
            for name, port in self.inputs.items()
            if name.startswith("past")
        }

    def step(self, ids):
        start, self.length = self.length, self.length + len(ids)
        feeds = {
            "input_ids": np.int64([ids]),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(start, self.length)[None],
            "use_cache_branch": np.array([True]),
        }
        feeds = {name: x for name, x in feeds.items() if name in self.inputs} | self.cache
        names = [name.replace("past_key_values", "present") for name in self.cache]
        logits, *presents = self.session.run(["logits", *names], feeds)
        self.cache = dict(zip(self.cache, presents, strict=True))
        return logits[0, -1].astype("f")

    def generate(self, ids, count):
        for _ in range(count):
            ids = [int(self.step(ids).argmax())]
            yield ids[0]
